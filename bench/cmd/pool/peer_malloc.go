//go:build peer && peer_malloc

package main

import (
	"errors"
	"unsafe"

	"github.com/dima/dima/bench/internal/cmalloc"
)

const freesChildren = false

func open[T any](bool)        {}
func (*pool[T]) Close() error { return errors.ErrUnsupported }

func (*pool[T]) New() ref[T] {
	var zero T
	return ref[T]{(*T)(cmalloc.Zeroed(int(unsafe.Sizeof(zero))))}
}

func (r ref[T]) Release() { cmalloc.Free(unsafe.Pointer(r.pointer)) }
