package hot

import (
	"sync/atomic"
	"unsafe"
)

// A Header is the word before each counted value. From the top: stamp 20, block
// index 12, flags 4, count 28. All arithmetic on it is in this file, as in csrc/header.h.
type Header uint64

const (
	MaxCount   = 0x0fffffff
	slotShared = 0x10000000
	slotWeak   = 0x20000000
	slotDying  = 0x40000000
	slotFree   = 0x80000000
	indexShift = 32
	stampShift = 44
	stampStep  = 1 << stampShift
	tagMask    = 1<<64 - 1<<indexShift
	stampMask  = 1<<64 - 1<<stampShift
	indexMask  = tagMask &^ stampMask
)

// Count is the number of references to a live value.
func (h Header) Count() int { return int(h & MaxCount) }

// IsLive reports whether the value is neither dying nor dead.
func (h Header) IsLive() bool { return uint32(h) < slotDying }

// IsDying reports whether the last reference has gone, but not yet the slot.
func (h Header) IsDying() bool { return h&slotDying != 0 }

// IsFree reports whether the slot holds no value.
func (h Header) IsFree() bool { return uint32(h) >= slotFree }

// HasWeak reports whether the slot's serial is this value's.
func (h Header) HasWeak() bool { return h&slotWeak != 0 }

// HasStampOf reports whether the header is that of r's value, or of its slot just before that value.
func (h Header) HasStampOf(r Ref) bool { return (uint64(h)^uint64(r))>>stampShift == 0 }

// Stamp returns what makes a position the Ref of this header's value.
func (h Header) Stamp() Ref { return Ref(h & stampMask) }

// HasOneOwner reports whether the value is live, with a count of 1.
func (h Header) HasOneOwner() bool { return uint32(h)&^(slotShared|slotWeak) == 1 }

// A plain header has no flags, so a plain store may change its count.

// IsPlainAndSole reports whether there is one reference.
func (h Header) IsPlainAndSole() bool { return uint32(h) == 1 }

// IsPlainWithOthers reports whether there are more references than one.
func (h Header) IsPlainWithOthers() bool { return uint32(h)-2 < MaxCount-1 }

// IsPlainWithRoom reports whether the count can take one more.
func (h Header) IsPlainWithRoom() bool { return uint32(h) < MaxCount }

// IsSharedAndSole reports whether there is one reference, and no flag but that the slot is shared.
func (h Header) IsSharedAndSole() bool { return uint32(h) == slotShared|1 }

// Dying is the header once the last reference has gone, while the Drop is due.
func (h Header) Dying() Header { return h&tagMask | slotDying }

// Freed has the next stamp, so every Ref to the old value is stale.
func (h Header) Freed() Header { return (h&tagMask + stampStep) | slotFree }

// soleFreed is Freed for a plain header with one owner.
func (h Header) soleFreed() Header { return h + (stampStep + slotFree - 1) }

// A Slot is a header, and the value after it.
type Slot struct{ Header Header }

// SlotOf returns the slot of a value.
func SlotOf(value unsafe.Pointer) *Slot { return (*Slot)(unsafe.Add(value, -8)) }

// Value returns the slot's value.
func (s *Slot) Value() unsafe.Pointer { return unsafe.Add(unsafe.Pointer(s), 8) }

// Load reads a header that another goroutine may be changing.
func (s *Slot) Load() Header { return Header(atomic.LoadUint64((*uint64)(&s.Header))) }

// Swap replaces a header that was old, unless the slot is shared and no longer is that.
func (s *Slot) Swap(old, next Header) bool {
	if old&slotShared == 0 {
		s.Header = next
		return true
	}
	return s.SwapShared(old, next)
}

// SwapShared is Swap for a slot that is known to be shared.
func (s *Slot) SwapShared(old, next Header) bool {
	return atomic.CompareAndSwapUint64((*uint64)(&s.Header), uint64(old), uint64(next))
}

// A Birth turns the header of a cached slot into that of a new value.
type Birth uint64

// BirthIn returns the Birth of a shared or an unshared head's values.
func BirthIn(shared bool) Birth {
	if shared {
		return Unshared + slotShared
	}
	return Unshared
}

// Unshared is BirthIn(false).
const Unshared Birth = 1<<64 - slotFree + 1

// Publish gives a taken slot a count of 1. From here on another thread's walk may find it.
func (s *Slot) Publish(birth Birth) {
	if isX86 || birth == Unshared {
		s.Header += Header(birth)
	} else {
		atomic.StoreUint64((*uint64)(&s.Header), uint64(s.Header)+uint64(birth))
	}
}

// MarkFree ends a dying value.
func (s *Slot) MarkFree() { s.Header = s.Header.Freed() }

// An Outcome is what became of an attempt to retain.
type Outcome uint32

const (
	Done Outcome = iota
	NotLive
	Overflow
)

// TryRetain adds a reference to r's value.
func (s *Slot) TryRetain(r Ref) Outcome {
	for {
		switch header := s.Load(); {
		case !header.HasStampOf(r) || !header.IsLive():
			return NotLive
		case header.Count() == MaxCount:
			return Overflow
		case s.Swap(header, header+1):
			return Done
		}
	}
}

// An ArrayWord lies before an array's header. It holds the index of the elements'
// Drop, or 0, above the array's size in bytes.
type ArrayWord uint64

// SizeBits is the width of a size or a count that has the index of a Drop above it.
const SizeBits = 40

// Array returns the word of a heap's slot.
func (s *Slot) Array() *ArrayWord { return (*ArrayWord)(unsafe.Add(unsafe.Pointer(s), -8)) }

// NewArrayWord joins the two parts.
func NewArrayWord(dropIndex uint32, size uintptr) ArrayWord {
	return ArrayWord(dropIndex)<<SizeBits | ArrayWord(size)
}

// Size is the array's size in bytes.
func (w ArrayWord) Size() uintptr { return uintptr(w % (1 << SizeBits)) }

// DropIndex is 0 if the elements need nothing done when they die.
func (w ArrayWord) DropIndex() uint32 { return uint32(w >> SizeBits) }
