//go:build cgo && !dima_dynamic

package ctest

// #include "ctest.h"
// #include <stdlib.h>
import "C"

import "unsafe"

// A Backing is a backing allocator that counts, fails on demand, and hands out
// dirty memory. Use its methods while no allocator on it is working.
type Backing struct{ c *C.ctest_backing_t }

// NewBacking returns one that does not fail. The caller frees it.
func NewBacking() Backing { return Backing{C.ctest_backing_create()} }

func (b Backing) Free() { C.free(unsafe.Pointer(b.c)) }

// Pointer returns the dima_backing_t *.
func (b Backing) Pointer() unsafe.Pointer { return unsafe.Pointer(&b.c.backing) }

// Fail makes count allocations fail, after skipped more have succeeded.
func (b Backing) Fail(skipped, count int) {
	b.c.fail_first = b.c.calls + C.size_t(skipped) + 1
	b.c.fail_last = b.c.calls + C.size_t(skipped) + C.size_t(count)
}

// Failures counts the allocations that were refused.
func (b Backing) Failures() int { return int(b.c.failures) }

// HeldBytes is what has been allocated and not deallocated.
func (b Backing) HeldBytes() int { return int(b.c.held_bytes) }

// WrongSizes counts the deallocations whose size was not the allocation's.
func (b Backing) WrongSizes() int { return int(b.c.wrong_sizes) }
