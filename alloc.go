package dima

import (
	"fmt"
	"unsafe"

	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
	"github.com/dima/dima/internal/typeinfo"
)

// Alloc copies v onto the stack. The result is valid until a roll-back passes
// it, and is not checked. Alloc panics with the error that [TryAlloc] would return.
func Alloc[T any](s *Stack, v T) (p *T) {
	hot.Inlined(func() {
		if c := s.c; !instrument.Race && c != nil && typeinfo.Assignable.Has((*T)(nil)) {
			if address := c.Next(unsafe.Alignof(v), 0); c.Fits(address + unsafe.Sizeof(v)) {
				c.Top = address + unsafe.Sizeof(v)
				p = (*T)(hot.PointerAt(address))
				assign(p, v)
				return
			}
		}
		address, info := s.mustPlace("Alloc", (*T)(nil), 1)
		p = (*T)(address)
		*p = v
		info.ClearGaps(address, 1)
	})
	return p
}

// assign stores a value of an Assignable type. Go may skip a small value's padding, so that is cleared first.
func assign[T any](p *T, v T) {
	if unsafe.Sizeof(v) <= typeinfo.MostAssignedByField {
		clear(hot.BytesAt(unsafe.Pointer(p), unsafe.Sizeof(v)))
	}
	*p = v
}

// TryAlloc is [Alloc], but returns [ErrStackFull], [ErrLimit], [ErrOutOfMemory],
// [ErrGoPointer], [ErrNeedsDrop], [ErrReentrant] or [ErrClosed]. Then v is not
// dropped: it is still the caller's.
func TryAlloc[T any](s *Stack, v T) (*T, error) {
	p, info, err := s.place("Alloc", (*T)(nil), 1)
	if err != nil {
		return nil, err
	}
	*(*T)(p) = v
	info.ClearGaps(p, 1)
	return (*T)(p), nil
}

// AllocFunc is [Alloc] of what init returns. init runs first and may allocate.
// If its value does not fit, AllocFunc drops it before it panics.
func AllocFunc[T any](s *Stack, init func() T) *T {
	s.mustBeIdle("AllocFunc")
	info := typeinfo.Of((*T)(nil))
	if info.StackErr != nil {
		panic(s.failed("AllocFunc", info.StackErr))
	}
	v := init()
	p, err := TryAlloc(s, v)
	if err != nil {
		defer panic(err) // the first panic, whatever Drop does
		if info.Drop != nil {
			homeless := v // only this copy escapes
			info.Drop(unsafe.Pointer(&homeless))
		}
	}
	return p
}

// MakeSlice puts n zeroed values on the stack, with cap equal to len. If *T is a
// [Dropper], they drop last to first. It panics as [Alloc] does, and with
// [ErrInvalidSize].
func MakeSlice[T any](s *Stack, n int) []T {
	p := bumpArray[T](s, n)
	if p == nil {
		p, _ = s.mustPlace("MakeSlice", (*T)(nil), n)
	}
	clear(hot.BytesAt(p, uintptr(n)*unsafe.Sizeof(*new(T))))
	return unsafe.Slice((*T)(p), n)
}

// Defer runs f when a roll-back passes this point, in order with the Drops. It
// takes 24 bytes, and panics as [Alloc] does; then f is not run.
func (s *Stack) Defer(f func()) {
	p, _ := s.mustPlace("Defer", (*deferred)(nil), 1)
	*(*deferred)(p) = deferred{NewHandle(f)}
}

type deferred struct{ f Handle[func()] }

func (d *deferred) Drop() {
	f := d.f.Get()
	d.f.Delete()
	f()
}

// bumpArray is place for a short array with no Drop or padding. It returns nil
// if there is more to do.
func bumpArray[T any](s *Stack, n int) unsafe.Pointer {
	if instrument.Race || s.c == nil || uint(n) > typeinfo.ShortArray || !typeinfo.Unpadded.Has((*T)(nil)) {
		return nil
	}
	return hot.PointerAt(s.c.Bump(uintptr(n)*unsafe.Sizeof(*new(T)), unsafe.Alignof(*new(T)), 0))
}

func (s *Stack) mustPlace(op string, witness any, n int) (unsafe.Pointer, *typeinfo.Info) {
	p, info, err := s.place(op, witness, n)
	if err != nil {
		panic(err)
	}
	return p, info
}

// place makes room for n values of the witness's type, and records their Drop.
// The caller fills the room before anything can roll it back.
func (s *Stack) place(op string, witness any, n int) (unsafe.Pointer, *typeinfo.Info, error) {
	info := typeinfo.Of(witness)
	size, ok := info.ArraySize(n)
	align, lead := info.Align, uintptr(0)
	if info.Drop != nil && n != 0 {
		align, lead = hot.RecordAlign, hot.RecordSize
	}

	s.race.Write()
	var address uintptr
	if s.c != nil && ok && info.StackErr == nil {
		address = s.c.Bump(size, align, lead)
	}
	if address == 0 {
		var err error
		if address, err = s.placeSlowly(info, n, align, lead); err != nil {
			return nil, nil, s.failed(op, err)
		}
	}
	if lead != 0 {
		s.c.PushRecord(address, info.DropIndex, uintptr(n))
	}
	return hot.PointerAt(address), info, nil
}

func (s *Stack) placeSlowly(info *typeinfo.Info, n int, align, lead uintptr) (uintptr, error) {
	if err := s.refusal(); err != nil {
		return 0, err
	}
	if info.StackErr != nil {
		return 0, info.StackErr
	}
	size, ok := info.ArraySize(n)
	if !ok {
		return 0, lengthError(info, n)
	}
	before := s.c.Used()
	address := cStackTake(s.c, size, align, lead)
	if address < hot.LeastToken {
		return 0, fmt.Errorf("%w: %d bytes for %s, with %d of %d in use", errorOf(hot.Status(address)), lead+size, info.Name, before, s.Cap())
	}
	s.profile.Add(before, s.c.Used())
	return address, nil
}

func lengthError(info *typeinfo.Info, n int) error {
	return fmt.Errorf("%w: %d values of %s", ErrInvalidSize, n, info.Name)
}
