//go:build peer && peer_gopool

package main

import (
	"github.com/dima/dima/bench/internal/harness"
	"github.com/dima/dima/internal/gopool"
)

type (
	pool[T any] = gopool.Pool[T]
	ref[T any]  = gopool.Ref[T]
)

func newPool[T any](shared bool) *pool[T] {
	harness.Require(!shared, "gopool cannot be shared")
	return harness.Must(gopool.NewPool[T](nil))
}
