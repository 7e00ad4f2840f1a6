//go:build peer && !peer_gopool

package main

// These peers hand out plain pointers to zeroed values, and keep no count. Their
// state is global, since a process uses one pool at a time.
type (
	pool[T any] struct{}
	ref[T any]  struct{ pointer *T }
)

func newPool[T any](shared bool) *pool[T] {
	open[T](shared)
	return &pool[T]{}
}

// Cap is 0: they have no capacity to report.
func (*pool[T]) Cap() int { return 0 }

func (r ref[T]) Get() *T     { return r.pointer }
func (r ref[T]) IsNil() bool { return r.pointer == nil }
