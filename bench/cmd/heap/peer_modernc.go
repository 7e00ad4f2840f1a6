//go:build peer && peer_modernc

package main

import "modernc.org/memory"

type slice []byte

var allocator memory.Allocator

func newSlice(n int) (slice, error) { return allocator.Calloc(n) }
func (s slice) Get() []byte         { return s }
func (s slice) Release()            { _ = allocator.Free(s) }
