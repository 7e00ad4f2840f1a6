//go:build peer && peer_gopool

package main

import (
	_ "sync/atomic" // without it, the compiler does not inline the atomic load in Alloc

	"github.com/dima/dima/bench/internal/harness"
	"github.com/dima/dima/internal/gopool"
)

const runsDrops = true

type stack = gopool.Stack

func newStack(capacity int) *stack  { return harness.Must(gopool.NewStack(capacity)) }
func alloc[T any](s *stack, v T) *T { return gopool.Alloc(s, v) }
