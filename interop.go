package dima

import (
	"fmt"
	"unsafe"

	"github.com/dima/dima/internal/handles"
	"github.com/dima/dima/internal/hot"
)

// CHead returns the pool as a dima_head_t **, in C memory, for dima_allocate,
// dima_release and the rest of dima.h; only Close may destroy it. After Close
// the head that it points to reads as NULL, so a late dima_release does nothing,
// until a much later pool takes over that address.
//
// A last release in C runs the Go Drop on the releasing thread, with the
// guarantees of [Ref.Release]. If the Drop panics, the pool is made whole, and
// then the panic unwinds through the C frames to the Go code that called them.
// On a thread that C started there is none, so a panic or Goexit ends the program.
func (p *Pool[T]) CHead() unsafe.Pointer {
	p.mustBeOpen("CHead")
	return unsafe.Pointer(&p.head.Block(0).Head)
}

// RefOf returns the Ref of a value that C allocated, or that Get returned. The
// count is unchanged, and nil gives the nil Ref. It panics with
// [ErrForeignPointer] unless v points to the start of one of the pool's values;
// if that value is dead, the error is [ErrStaleRef] too.
func (p *Pool[T]) RefOf(v *T) Ref[T] {
	if v == nil {
		return Ref[T]{}
	}
	return Ref[T]{ref: p.refAt(uintptr(unsafe.Pointer(v)))}
}

func (o *owner) refAt(value uintptr) hot.Ref {
	o.raceUse()
	if o.head == nil {
		panic(o.closedError("RefOf"))
	}
	address := value - unsafe.Sizeof(hot.Slot{})
	b, header := cAccountFindSlot(o.account, address)
	switch {
	case b == nil:
		panic(failed("RefOf", o.subject, fmt.Errorf("%w: not the start of a live value of this pool", ErrForeignPointer)))
	case header.IsFree():
		panic(failed("RefOf", o.subject, fmt.Errorf("%w: %w: the value is dead", ErrForeignPointer, ErrStaleRef)))
	}
	return b.RefAt(address, header)
}

// CStack returns the stack as a dima_stack_t *, valid until Close; only Close
// may destroy it. Markers from either side are checked as one series, and C and
// Go drops run in one order, whichever side resets. A Go Drop that panics under
// a C reset is handled as [Pool.CHead] describes.
func (s *Stack) CStack() unsafe.Pointer { return unsafe.Pointer(s.mustBeOpen("CStack")) }

// A callee is an allocator that C can hand work to.
type callee interface{ calledFromC(subject unsafe.Pointer) }

// trampoline is C's only way into Go.
func trampoline(index uint32, subject unsafe.Pointer) {
	handles.At(index).(callee).calledFromC(subject)
}
