//go:build peer && peer_z

package main

import (
	"unsafe"

	"github.com/dgraph-io/ristretto/v2/z"
)

const runsDrops = false

type stack struct{ *z.Allocator }

func newStack(capacity int) *stack { return &stack{z.NewAllocator(capacity, "")} }

func (s *stack) Close() error {
	s.Release()
	return nil
}

// alloc keeps values aligned by rounding their sizes, which is faster than AllocateAligned.
func alloc[T any](s *stack, v T) *T {
	p := (*T)(unsafe.Pointer(unsafe.SliceData(s.Allocate(int(unsafe.Sizeof(v)+7) &^ 7))))
	*p = v
	return p
}
