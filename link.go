package dima

import (
	"fmt"
	"unsafe"

	"github.com/dima/dima/internal/hot"
)

// A Ptr is a link to a stack value that other values in C memory can hold. It is
// uncounted and unchecked, and valid until a roll-back passes its value. The
// zero Ptr is nil.
type Ptr[T any] struct {
	_   [0]*T
	ptr uintptr
}

// PtrTo returns a link to *p. It panics with [ErrForeignPointer] unless p is nil
// or live in s; append, for one, may have moved it to the Go heap.
func PtrTo[T any](s *Stack, p *T) Ptr[T] {
	return Ptr[T]{ptr: s.mustHold("PtrTo", unsafe.Pointer(p), unsafe.Sizeof(*p), (*T)(nil))}
}

// Get returns the value, or nil if p is nil.
func (p Ptr[T]) Get() *T { return (*T)(hot.PointerAt(p.ptr)) }

// IsNil reports whether p is the zero Ptr.
func (p Ptr[T]) IsNil() bool { return p.ptr == 0 }

// mustHold returns p's address, which is 0 or that of size live bytes.
func (s *Stack) mustHold(op string, p unsafe.Pointer, size uintptr, witness any) uintptr {
	s.race.Read()
	if s.c == nil || !s.c.HoldsOnTop(uintptr(p), size) {
		s.mustHoldBelow(op, uintptr(p), size, witness)
	}
	return uintptr(p)
}

// mustHoldBelow looks in the segments under the top one as well.
func (s *Stack) mustHoldBelow(op string, address, size uintptr, witness any) {
	if address != 0 && !cStackHolds(s.mustBeOpen(op), address, size) {
		panic(s.failed(op, fmt.Errorf("%w: this %T is not live in the stack", ErrForeignPointer, witness)))
	}
}

// A Span is an array on a stack that other values in C memory can hold. Like a
// [Ptr], it is uncounted, unchecked and valid until the roll-back. The zero Span
// is empty.
type Span[T any] struct {
	_     [0]*T
	first uintptr
	len   int
}

// Copy copies src onto the stack. If *T is a [Dropper], the stack drops the
// copies, last to first. It panics as [Alloc] does.
func Copy[T any](s *Stack, src []T) Span[T] {
	if p := bumpArray[T](s, len(src)); p != nil {
		copy(unsafe.Slice((*T)(p), len(src)), src)
		return Span[T]{first: uintptr(p), len: len(src)}
	}
	p, info := s.mustPlace("Copy", (*T)(nil), len(src))
	copy(unsafe.Slice((*T)(p), len(src)), src)
	info.ClearGaps(p, len(src))
	return Span[T]{first: uintptr(p), len: len(src)}
}

// Get returns the elements, with cap equal to len.
func (v Span[T]) Get() []T { return unsafe.Slice((*T)(hot.PointerAt(v.first)), v.len) }

// Len returns the number of elements.
func (v Span[T]) Len() int { return v.len }
