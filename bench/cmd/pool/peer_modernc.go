//go:build peer && peer_modernc

package main

import (
	"unsafe"

	"modernc.org/memory"

	"github.com/dima/dima/bench/internal/harness"
)

const freesChildren = false

var allocator memory.Allocator

func open[T any](shared bool) { harness.Require(!shared, "a memory.Allocator cannot be shared") }

func (*pool[T]) Close() error { return allocator.Close() }

// New clears the value itself, which is faster than UnsafeCalloc.
func (*pool[T]) New() ref[T] {
	var zero T
	address, err := allocator.UnsafeMalloc(int(unsafe.Sizeof(zero)))
	if err != nil {
		panic(err)
	}
	clear(unsafe.Slice((*byte)(address), unsafe.Sizeof(zero)))
	return ref[T]{(*T)(address)}
}

func (r ref[T]) Release() { _ = allocator.UnsafeFree(unsafe.Pointer(r.pointer)) }
