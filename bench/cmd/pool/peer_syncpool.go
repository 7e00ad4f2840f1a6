//go:build peer && peer_syncpool

package main

import "sync"

const freesChildren = false

var recycled sync.Pool

func open[T any](bool)        { recycled = sync.Pool{New: func() any { return new(T) }} }
func (*pool[T]) Close() error { return nil }
func (*pool[T]) New() ref[T]  { return ref[T]{recycled.Get().(*T)} }

// Release clears the value, which leaves both it and New small enough to inline.
func (r ref[T]) Release() {
	var zero T
	*r.pointer = zero
	recycled.Put(r.pointer)
}
