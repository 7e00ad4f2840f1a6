//go:build peer && peer_malloc

package main

import (
	"unsafe"

	"github.com/dima/dima/bench/internal/cmalloc"
)

type slice []byte

func newSlice(n int) (slice, error) { return unsafe.Slice((*byte)(cmalloc.Zeroed(n)), n), nil }
func (s slice) Get() []byte         { return s }
func (s slice) Release()            { cmalloc.Free(unsafe.Pointer(unsafe.SliceData(s))) }
