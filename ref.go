package dima

import (
	"fmt"
	"reflect"
	"sync/atomic"
	"unsafe"
)

// A Ref is a counted reference to a value in a [Pool]. It is 64 bits with no Go
// pointer, so values in C memory can hold it, and it is comparable. Copying it
// does not change the count. The zero Ref is nil.
//
// Using a Ref whose value has died panics with [ErrStaleRef]. That check rests
// on a 20-bit stamp, so it misses about once in a million; see [Weak] for an
// exact one.
type Ref[T any] struct {
	_   [0]*T
	ref ref
}

// Get returns the value, which is valid while a reference is held; the pointer
// itself is not checked again. It works on a dying value, and panics with
// [ErrStaleRef] if r is nil or dead.
func (r Ref[T]) Get() *T { return (*T)(r.ref.mustFind("Get", (*T)(nil)).value()) }

// Retain adds a reference and returns r. It does nothing if r is nil. It panics
// with [ErrStaleRef] if the value is dead or dying, or with [ErrCountOverflow].
func (r Ref[T]) Retain() Ref[T] {
	r.ref.retain((*T)(nil))
	return r
}

// Release gives up a reference. The last one runs the Drop and frees the slot.
// It does nothing if r is nil or its pool is closing or closed, and panics with
// [ErrStaleRef] if the value is dead or dying.
func (r Ref[T]) Release() { r.ref.release((*T)(nil)) }

// IsNil reports whether r is the zero Ref.
func (r Ref[T]) IsNil() bool { return r.ref == 0 }

// Count returns the number of references: 0 if r is nil or its value is dying.
// It panics with [ErrStaleRef] if the value is dead.
func (r Ref[T]) Count() int {
	if r.ref == 0 {
		return 0
	}
	header := atomic.LoadUint64(&r.ref.mustFind("Count", (*T)(nil)).header)
	if !headerIsLive(header) {
		return 0
	}
	return int(header & countMask)
}

// A ref names a slot of a pool or heap. From the top: the header's stamp, 20
// bits of block number, and 24 bits of offset in units of 8 bytes.
//
// The methods take a witness, a (*T)(nil), to name the type in errors.
type ref uint64

const numberMask = 1<<(stampShift-offsetBits) - 1

// blockTable is C's table once there is one. Block 0, the nil ref's, is a hole.
var blockTable = unsafe.Pointer(new(block))

func (b *block) ref(offset uintptr, header uint64) ref {
	return ref(header&stampMask | uint64(b.number)<<offsetBits | uint64(offset/8))
}

func (h *head) refOf(s *slot) ref {
	b := h.blockOf(s)
	return b.ref(b.offset(s), s.header)
}

func (r ref) block() *block {
	return (*block)(unsafe.Add(blockTable, (r>>offsetBits&numberMask)*tableStride))
}

func (r ref) offset() uintptr { return uintptr(r) % (1 << offsetBits) * 8 }

// slot does not check r.
func (r ref) slot() *slot { return r.block().slot(r.offset()) }

func (r ref) hasStamp(header uint64) bool { return (header^uint64(r))>>stampShift == 0 }

// matches reports whether a header is that of r's value, live or dying.
func (r ref) matches(header uint64) bool { return r.hasStamp(header) && uint32(header) < slotFree }

// find returns the slot of a live or dying value, else nil.
func (r ref) find() *slot {
	if b := r.block(); r.offset() < b.untouched && r.matches(r.slot().header) {
		raceRead(b)
		return r.slot()
	}
	return nil
}

// mustFind is find with a branch less.
func (r ref) mustFind(op string, witness any) (s *slot) {
	inlined(func() {
		b := r.block()
		if s = b.slot(r.offset()); r.offset() >= b.untouched || !r.hasStamp(s.header) || uint32(s.header) >= slotFree {
			panic(r.stale(op, witness))
		}
		raceRead(b)
	})
	return
}

// stale says why r cannot be used.
func (r ref) stale(op string, witness any) error {
	subject := "a reference to " + reflect.TypeOf(witness).Elem().String()
	b := r.block()
	switch {
	case r == 0:
		return failed(op, subject, fmt.Errorf("%w: it is nil", ErrStaleRef))
	case b.owner == 0:
		return failed(op, subject, fmt.Errorf("%w: its pool or heap is %w", ErrStaleRef, closedError{}))
	}
	if o, ok := handleAt(b.owner).value.(*owner); ok {
		subject += " in " + o.subject
	}
	if r.find() != nil {
		return failed(op, subject, fmt.Errorf("%w: the value is dying: its last reference was already released", ErrStaleRef))
	}
	return failed(op, subject, fmt.Errorf("%w: the value is dead: a double release or a use after release", ErrStaleRef))
}

// closedError is ErrClosed in fewer words.
type closedError struct{}

func (closedError) Error() string { return "closed" }
func (closedError) Unwrap() error { return ErrClosed }

func (r ref) retain(witness any) {
	inlined(func() {
		if b := r.block(); r.offset() < b.untouched && !raceEnabled {
			if s := b.slot(r.offset()); r.hasStamp(s.header) && uint32(s.header)-1 < countMask-1 {
				s.header++
				return
			}
		}
		r.retainSlowly(witness)
	})
}

func (r ref) retainSlowly(witness any) {
	if r == 0 {
		return
	}
	s := r.find()
	result := notLive
	if s != nil {
		result = r.tryRetain(s)
	}
	if result != retained {
		panic(r.retainError(result, "Retain", witness))
	}
}

// tryRetain is dima_slot_try_retain.
func (r ref) tryRetain(s *slot) retainResult {
	raceUse(r.block())
	for {
		header := atomic.LoadUint64(&s.header)
		switch {
		case !r.matches(header) || !headerIsLive(header):
			return notLive
		case header&countMask == countMask:
			return overflow
		case header&slotShared == 0:
			s.header++
			return retained
		case atomic.CompareAndSwapUint64(&s.header, header, header+1):
			return retained
		}
	}
}

func (r ref) retainError(result retainResult, op string, witness any) error {
	if result == overflow {
		return failed(op, r.block().goOwner().subject, ErrCountOverflow)
	}
	return r.stale(op, witness)
}

// release gives up a reference to a pool's value.
func (r ref) release(witness any) {
	inlined(func() {
		if b := r.block(); r.offset() < b.untouched && !raceEnabled {
			s := b.slot(r.offset())
			if header := s.header; r.hasStamp(header) {
				if uint32(header) == 1 {
					if h := b.head; h.mode == 0 {
						s.header = header + (stampStep + slotFree - 1)
						h.keepRecent(r, b, s)
					} else if h.isDraining() {
						h.enqueue(s, r.offset())
					} else {
						r.releaseLast(b, s)
					}
					return
				}
				if uint32(header)-2 < countMask-1 {
					s.header = header - 1
					return
				}
				if h := b.head; uint32(header) == slotShared|1 && h.mode == modeShared {
					if atomic.CompareAndSwapUint64(&s.header, header, header+freeShared) {
						h.giveShared(r, h.typeSize)
						return
					}
				}
			}
		}
		if r != 0 {
			r.releaseSlowly(witness)
		}
	})
}

// releaseLast ends an unshared value whose count is 1.
func (r ref) releaseLast(b *block, s *slot) {
	if h := b.head; h.mode&modeDrop == 0 {
		s.header = headerFreed(s.header)
		h.give(r, b, s, h.typeSize)
		return
	}
	b.goOwner().dropDying(r)
}

// releaseSlowly releases any value of a pool or heap.
func (r ref) releaseSlowly(witness any) {
	b, s := r.block(), r.find()
	if s == nil || b.owner == 0 {
		r.refuseRelease(witness)
		return
	}
	o := b.goOwner()
	needsDrop := o.hasOwnDrop || o.isHeap && s.arrayDropIndex() != 0
	switch {
	case !r.decrement(s, needsDrop, witness):
	case needsDrop:
		o.dropDying(r)
	default:
		profileRemove(s)
		b.head.give(r, b, s, o.sizeOf(s))
	}
}

// decrement reports whether it took the last reference: then the slot is dying
// if the value needs a Drop, and else free.
func (r ref) decrement(s *slot, needsDrop bool, witness any) bool {
	raceRelease(r.block(), s)
	for {
		header := atomic.LoadUint64(&s.header)
		if !r.matches(header) || !headerIsLive(header) {
			r.refuseRelease(witness)
			return false
		}
		next, last := header-1, header&countMask == 1
		if last && needsDrop {
			next = header&tagMask | slotDying
		} else if last {
			next = headerFreed(header)
		}
		if header&slotShared == 0 {
			s.header = next
		} else if !atomic.CompareAndSwapUint64(&s.header, header, next) {
			continue
		}
		if last {
			raceLastRelease(s)
		}
		return last
	}
}

// refuseRelease panics, unless the pool or heap is closing or closed.
func (r ref) refuseRelease(witness any) {
	if r.block().owner != 0 {
		panic(r.stale("Release", witness))
	}
}
