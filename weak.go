package dima

import "github.com/dima/dima/internal/hot"

// A Weak names a value in a [Pool] without keeping it alive. It is exact: it
// never upgrades to a later value in the same slot. Copy it freely, store it in
// C memory, and never release it. The zero Weak names nothing.
type Weak[T any] struct {
	_      [0]*T
	target uint64 // a Ref, but not an owned one
	serial uint64
}

// Weak returns a weak reference to r's value, or the zero Weak if r is nil. It
// panics with [ErrStaleRef] if the value is dead or dying. A block's first weak
// reference allocates 8 bytes a slot, so it can panic with [ErrOutOfMemory].
func (r Ref[T]) Weak() Weak[T] {
	if r.ref == 0 {
		return Weak[T]{}
	}
	return Weak[T]{target: uint64(r.ref), serial: serialOf(r.ref, (*T)(nil))}
}

// Upgrade returns a new reference, which the caller must release, or false if
// the value is dying or dead or its pool is closed.
func (w Weak[T]) Upgrade() (Ref[T], bool) {
	r := hot.Ref(w.target)
	switch outcome := upgrade(r, w.serial); outcome {
	case hot.Done:
		return Ref[T]{ref: r}, true
	case hot.Overflow:
		panic(retainError(r, outcome, "Upgrade", (*T)(nil)))
	default:
		return Ref[T]{}, false
	}
}

func serialOf(r hot.Ref, witness any) uint64 {
	b, s := r.Block(), r.Find()
	if s == nil || !s.Header.IsLive() {
		panic(stale(r, "Weak", witness))
	}
	raceWrite(b)
	if s.Load().HasWeak() {
		return b.Serial(r)
	}
	serial := cSlotSerial(b, s)
	if serial == 0 {
		panic(failed("Weak", ownerOf(b).subject, ErrOutOfMemory))
	}
	return serial
}

func upgrade(r hot.Ref, serial uint64) hot.Outcome {
	if serial == 0 || r.Block().HasFreed(serial) {
		return hot.NotLive
	}
	b := r.Block()
	if b.Shared { // another thread may be freeing the block
		return cSerialUpgrade(b, r.Offset(), serial)
	}
	raceWrite(b)
	if !b.Covers(r) || !b.Slot(r).Header.HasWeak() || b.Serial(r) != serial {
		return hot.NotLive
	}
	return b.Slot(r).TryRetain(r)
}
