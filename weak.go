package dima

import (
	"sync/atomic"
	"unsafe"
)

// A Weak names a value in a [Pool] without keeping it alive. It is exact: it
// never upgrades to a later value in the same slot. Copy it freely, store it in
// C memory, and never release it. The zero Weak names nothing.
type Weak[T any] struct {
	_      [0]*T
	target uint64 // a ref, but not an owned one
	serial uint64
}

// Weak returns a weak reference to r's value, or the zero Weak if r is nil. It
// panics with [ErrStaleRef] if the value is dead or dying. A block's first weak
// reference allocates 8 bytes a slot, so it can panic with [ErrOutOfMemory].
func (r Ref[T]) Weak() Weak[T] {
	if r.ref == 0 {
		return Weak[T]{}
	}
	return Weak[T]{target: uint64(r.ref), serial: r.ref.serial((*T)(nil))}
}

// Upgrade returns a new reference, which the caller must release, or false if
// the value is dying or dead or its pool is closed.
func (w Weak[T]) Upgrade() (Ref[T], bool) {
	r := ref(w.target)
	switch result := r.upgrade(w.serial); result {
	case retained:
		return Ref[T]{ref: r}, true
	case overflow:
		panic(r.retainError(result, "Upgrade", (*T)(nil)))
	default:
		return Ref[T]{}, false
	}
}

func (b *block) serialAt(offset uintptr) uint64 {
	index := uint32(offset) / uint32(min(b.head.stride, 1<<31))
	return *(*uint64)(unsafe.Add(unsafe.Pointer(b.serials), uintptr(index)*8))
}

func (r ref) serial(witness any) uint64 {
	b, s := r.block(), r.find()
	if s == nil || !headerIsLive(s.header) {
		panic(r.stale("Weak", witness))
	}
	raceUse(b)
	if atomic.LoadUint64(&s.header)&slotWeak != 0 {
		return b.serialAt(r.offset())
	}
	serial := cSlotSerial(b.head, b, s)
	if serial == 0 {
		panic(failed("Weak", b.goOwner().subject, ErrOutOfMemory))
	}
	return serial
}

func (r ref) upgrade(serial uint64) retainResult {
	b := r.block()
	if serial == 0 || serial <= atomic.LoadUint64(&b.deadSerials) {
		return notLive
	}
	if b.shared { // another thread may be freeing the block
		return cSerialUpgrade(b, r.offset(), serial)
	}
	raceUse(b)
	s := r.slot()
	if s.header&slotWeak == 0 || b.serialAt(r.offset()) != serial {
		return notLive
	}
	return r.tryRetain(s)
}
