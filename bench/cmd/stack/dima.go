//go:build !peer

package main

import (
	"github.com/dima/dima"
	"github.com/dima/dima/bench/internal/harness"
)

const runsDrops = true

type stack = dima.Stack

func newStack(capacity int) *stack  { return harness.Must(dima.NewStack(capacity, nil)) }
func alloc[T any](s *stack, v T) *T { return dima.Alloc(s, v) }
