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
		if c := s.c; !instrument.Race && c != nil {
			if address := c.Next(unsafe.Alignof(v), 0); c.Fits(address + unsafe.Sizeof(v)) {
				if typeinfo.Assignable.Has((*T)(nil)) {
					c.Top = address + unsafe.Sizeof(v)
					p = (*T)(clearForAssignment[T](address))
					*p = v
					return
				}
			}
		}
		address, padded := s.placeOne((*T)(nil))
		p = (*T)(address)
		if *p = v; padded != nil {
			padded.ClearGaps(address, 1)
		}
	})
	return p
}

// clearForAssignment readies the room for a value of an Assignable type, since Go may
// skip a small value's padding. It clears the two ends, which overlap or meet.
func clearForAssignment[T any](address uintptr) (p unsafe.Pointer) {
	inlinedStep(func() {
		p = hot.PointerAt(address)
		switch size := unsafe.Sizeof(*new(T)); {
		case size > typeinfo.MostAssignedByField:
		case size >= 16:
			*(*[16]byte)(p), *(*[16]byte)(unsafe.Add(p, size-16)) = [16]byte{}, [16]byte{}
		case size >= 8:
			*(*[8]byte)(p), *(*[8]byte)(unsafe.Add(p, size-8)) = [8]byte{}, [8]byte{}
		case size >= 4:
			*(*[4]byte)(p), *(*[4]byte)(unsafe.Add(p, size-4)) = [4]byte{}, [4]byte{}
		}
	})
	return p
}

// placeOne is mustPlace for one value, with a short cut for a type that has a Drop. It
// returns the type too, if that has padding.
func (s *Stack) placeOne(witness any) (p unsafe.Pointer, padded *typeinfo.Info) {
	info := typeinfo.Cached(witness)
	if c := s.c; !instrument.Race && c != nil && info != nil && info.Drop != nil && info.StackErr == nil {
		if address := c.Bump(info.Size, hot.RecordAlign, hot.RecordSize); address != 0 {
			c.PushRecord(address, info.DropIndex, 1)
			p = hot.PointerAt(address)
		}
	}
	if p == nil {
		p, info = s.mustPlace("Alloc", witness, 1)
	}
	if info.HasGaps() {
		return p, info
	}
	return p, nil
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

	err := s.refusal()
	if err == nil {
		err = info.StackErr
	}
	if err == nil && !ok {
		err = lengthError(info, n)
	}
	var address uintptr
	if err == nil {
		address, err = s.bump(info, size, align, lead)
	}
	if err != nil {
		return nil, nil, s.failed(op, err)
	}
	if lead != 0 {
		s.c.PushRecord(address, info.DropIndex, uintptr(n))
	}
	return hot.PointerAt(address), info, nil
}

// bump returns the address of size new bytes on a stack that is open and idle.
func (s *Stack) bump(info *typeinfo.Info, size, align, lead uintptr) (uintptr, error) {
	if address := s.c.Bump(size, align, lead); address != 0 {
		return address, nil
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
