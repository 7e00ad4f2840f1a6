package dima

import (
	"fmt"
	"unsafe"
)

// Alloc copies v onto the stack. The result is valid until a roll-back passes
// it, and is not checked. Alloc panics with the error that [TryAlloc] would return.
func Alloc[T any](s *Stack, v T) (p *T) {
	inlined(func() {
		key := keyOf((*T)(nil))
		if c, info := s.c, knownTypes[key.hash()].Load(); c != nil && info != nil && info.stackKey == key && !raceEnabled {
			size := unsafe.Sizeof(v)
			if address := (c.top + info.stackBias) & info.stackMask; c.fits(address + size) {
				c.top = address + size
				p = (*T)(pointerAt(address))
				if size > 32 && size <= smallValue && unsafe.Alignof(v) == 8 {
					// The caller has just stored v's fields. Go would copy them in
					// pairs, and a load that spans two recent stores stalls.
					copyWords(unsafe.Pointer(p), unsafe.Pointer(&v), size)
				} else {
					*p = v
				}
				if !info.isPlainOnStack {
					c.complete(info, address)
				}
				return
			}
		}
		var err error
		if p, err = TryAlloc(s, v); err != nil {
			panic(err)
		}
	})
	return
}

// complete records a new value's Drop and clears its padding.
//
//go:noinline
func (c *stack) complete(info *typeInfo, address uintptr) {
	if info.drop != nil {
		c.pushRecord(address, info.dropIndex, 1)
	}
	info.clearGaps(pointerAt(address))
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
	info.clearGaps(p)
	return (*T)(p), nil
}

// AllocFunc is [Alloc] of what init returns. init runs first and may allocate.
// If its value does not fit, AllocFunc drops it before it panics.
func AllocFunc[T any](s *Stack, init func() T) *T {
	s.mustBeIdle("AllocFunc")
	info := infoOf((*T)(nil))
	if info.stackErr != nil {
		panic(s.failed("AllocFunc", info.stackErr))
	}
	v := init()
	p, err := TryAlloc(s, v)
	if err != nil {
		defer panic(err) // the first panic, whatever Drop does
		if info.drop != nil {
			homeless := v // only this copy escapes
			info.drop(unsafe.Pointer(&homeless))
		}
	}
	return p
}

// MakeSlice puts n zeroed values on the stack, with cap equal to len. If *T is a
// [Dropper], they drop last to first. It panics as [Alloc] does, and with
// [ErrInvalidSize].
func MakeSlice[T any](s *Stack, n int) []T {
	p := s.bumpArray((*T)(nil), n)
	if p == nil {
		p, _ = s.mustPlace("MakeSlice", (*T)(nil), n)
	}
	clear(bytesAt(p, uintptr(n)*unsafe.Sizeof(*new(T))))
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
func (s *Stack) bumpArray(witness any, n int) (p unsafe.Pointer) {
	inlined(func() {
		if info := keyOf(witness).cachedInfo(); info != nil && info.isPlainOnStack && s.c != nil && uint(n) <= shortArray && !raceEnabled {
			p = pointerAt(s.c.bump(uintptr(n)*info.size, info.align, 0))
		}
	})
	return
}

func (s *Stack) mustPlace(op string, witness any, n int) (unsafe.Pointer, *typeInfo) {
	p, info, err := s.place(op, witness, n)
	if err != nil {
		panic(err)
	}
	return p, info
}

// place makes room for n values of the witness's type, and records their Drop.
// The caller fills the room before anything can roll it back.
func (s *Stack) place(op string, witness any, n int) (unsafe.Pointer, *typeInfo, error) {
	info := keyOf(witness).cachedInfo()
	if info == nil {
		info = infoOf(witness)
	}
	size, ok := info.arraySize(n)
	align, lead := info.stackSpacing(n)

	s.race.write()
	var address uintptr
	if s.c != nil && ok && info.stackErr == nil {
		address = s.c.bump(size, align, lead)
	}
	if address == 0 {
		var err error
		if address, err = s.placeSlowly(info, n, align, lead); err != nil {
			return nil, nil, s.failed(op, err)
		}
	}
	if lead != 0 {
		s.c.pushRecord(address, info.dropIndex, uintptr(n))
	}
	return pointerAt(address), info, nil
}

func (s *Stack) placeSlowly(info *typeInfo, n int, align, lead uintptr) (uintptr, error) {
	if err := s.refusal(); err != nil {
		return 0, err
	}
	if info.stackErr != nil {
		return 0, info.stackErr
	}
	size, ok := info.arraySize(n)
	if !ok {
		return 0, info.lengthError(n)
	}
	before := s.c.used()
	address, st := cStackTake(s.c, size, align, lead)
	if st != statusOK {
		return 0, fmt.Errorf("%w: %d bytes for %s, with %d of %d in use", st.err(), lead+size, info.name, before, s.Cap())
	}
	s.profile.add(before, s.c.used())
	return address, nil
}
