package dima

import (
	"fmt"
	"sync"
	"unsafe"
)

// An Allocator serves a heap's memory as plain byte slices, zeroed and aligned to 64.
// It is a memory.Allocator for Apache Arrow. That interface has no errors, so its
// methods panic with those of [NewSlice]. It is as shared as its heap.
type Allocator struct {
	heap   *Heap
	mu     sync.Mutex
	arrays map[uintptr]Slice[byte] // by the address handed out, so that Free never reads foreign memory
}

const (
	allocatorAlign = 64
	allocatorSlack = allocatorAlign - 16 // an array is aligned to 16
)

// Allocator returns the heap's one Allocator.
func (h *Heap) Allocator() *Allocator {
	h.mustBeOpen("Allocator")
	return &h.allocator
}

// Allocate returns n bytes, with cap equal to len. They are valid until Free or Reallocate.
func (a *Allocator) Allocate(n int) []byte { return a.reallocate("Allocate", n, nil) }

// Reallocate consumes b and returns n bytes that begin as b did, and go on with zeros.
// It panics as [Allocator.Free] does too. After a panic b is unchanged.
func (a *Allocator) Reallocate(n int, b []byte) []byte { return a.reallocate("Reallocate", n, b) }

// Free gives b back. It does nothing if b has no capacity or the heap is closed. It panics
// with [ErrForeignPointer] unless b starts where a live result of this Allocator does.
func (a *Allocator) Free(b []byte) {
	if a.heap.account != nil && !a.heap.closing {
		a.forget("Free", b).Release()
	}
}

func addressOf(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

func alignedPart(array []byte) []byte { return array[-addressOf(array)%allocatorAlign:] }

func (a *Allocator) reallocate(op string, n int, b []byte) []byte {
	if a.heap.mustBeOpen(op); n < 0 || n+allocatorSlack < 0 {
		panic(failed(op, a.heap.subject, fmt.Errorf("%w: %d bytes", ErrInvalidSize, n)))
	}
	old := a.forget(op, b)
	if n == 0 {
		old.Release()
		return []byte{}
	}
	oldLen, oldOffset := old.Len(), int(addressOf(b)-addressOf(old.Get()))
	array, err := old.Resize(a.heap, n+allocatorSlack)
	if err != nil {
		a.remember(old)
		panic(failed(op, a.heap.subject, err))
	}
	whole := array.Get()
	bytes := alignedPart(whole)[:n:n]
	if !old.IsNil() {
		kept := min(n, len(b))
		if addressOf(bytes) != addressOf(whole[oldOffset:]) { // the array has moved to another alignment
			copy(bytes, whole[oldOffset:][:kept])
		}
		clear(bytes[kept:min(n, oldLen)])
	}
	a.remember(array)
	return bytes
}

// remember does nothing for nil.
func (a *Allocator) remember(array Slice[byte]) {
	if array.IsNil() {
		return
	}
	address := addressOf(alignedPart(array.Get()))
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.arrays == nil {
		a.arrays = map[uintptr]Slice[byte]{}
	}
	a.arrays[address] = array
}

// forget returns b's array, which is nil if b has no capacity.
func (a *Allocator) forget(op string, b []byte) Slice[byte] {
	if cap(b) == 0 {
		return Slice[byte]{}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	array, ok := a.arrays[addressOf(b)]
	if !ok {
		panic(failed(op, a.heap.subject, fmt.Errorf("%w: these bytes are not this allocator's, or were freed", ErrForeignPointer)))
	}
	delete(a.arrays, addressOf(b))
	return array
}
