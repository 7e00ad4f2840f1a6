package dima

import "unsafe"

// newValue is dima_head_allocate. With must, it panics in place of an error. It
// is compiled into each caller, where the jumps save testing for a slot twice.
func (o *owner) newValue(size uintptr, must bool) (r ref, err error) {
	inlined(func() {
		var s *slot
		var state uint64 // for publish, if the slot is not yet live
		if h := o.head; h != nil && !raceEnabled {
			if h.recent != nil {
				if h.isWorthFilling(h.recentBlock) {
					r, s = h.takeRecent()
					goto taken
				}
			} else if mode := h.mode & modeNotInline; mode == 0 {
				if b := h.front; b != nil {
					r, s = h.allocateInBlock(b)
					goto taken
				}
			} else if mode == modeShared {
				if r = h.popCached(size); r != 0 {
					s, state = r.slot(), slotShared|1
					goto taken
				}
			}
		}
		if r, s, state, err = o.take(); err != nil {
			if must {
				panic(err)
			}
			return
		}
	taken:
		if size <= smallValue {
			copyWords(s.value(), unsafe.Pointer(&o.defaults.small), size)
		} else {
			o.defaults.copyLarge(s, size)
		}
		if state != 0 {
			s.publish(state)
		}
		profileAdd(s)
	})
	return
}

func (o *owner) take() (r ref, s *slot, state uint64, err error) {
	h, err := o.openHead("New")
	if err != nil {
		return 0, nil, 0, err
	}
	r, s, st := h.take(h.typeSize)
	if st != statusOK {
		return 0, nil, 0, failed("New", o.subject, st.err())
	}
	if o.shared {
		return r, s, slotShared | 1, nil
	}
	return r, s, 1, nil
}

// A defaultValue is bytes, not a T: Go's own store may skip padding, or run a
// write barrier on garbage.
type defaultValue struct {
	small [smallValue / 8]uint64
	large []byte // nil if it is all zeros
}

func (d *defaultValue) copyLarge(s *slot, size uintptr) {
	if d.large == nil {
		clear(bytesAt(s.value(), size))
	} else {
		copy(bytesAt(s.value(), size), d.large)
	}
}

// Values up to this size are copied a word at a time.
const smallValue = 64

// copyWords copies the words that hold size bytes, up to smallValue. The size is
// a constant in each caller, so only the moves remain.
func copyWords(destination, source unsafe.Pointer, size uintptr) {
	inlinedPart(func() {
		*(*uint64)(destination) = *(*uint64)(source)
		if size > 8 {
			*(*uint64)(unsafe.Add(destination, 8)) = *(*uint64)(unsafe.Add(source, 8))
		}
		if size > 16 {
			*(*uint64)(unsafe.Add(destination, 16)) = *(*uint64)(unsafe.Add(source, 16))
		}
		if size > 24 {
			*(*uint64)(unsafe.Add(destination, 24)) = *(*uint64)(unsafe.Add(source, 24))
		}
		if size > 32 {
			*(*uint64)(unsafe.Add(destination, 32)) = *(*uint64)(unsafe.Add(source, 32))
		}
		if size > 40 {
			*(*uint64)(unsafe.Add(destination, 40)) = *(*uint64)(unsafe.Add(source, 40))
		}
		if size > 48 {
			*(*uint64)(unsafe.Add(destination, 48)) = *(*uint64)(unsafe.Add(source, 48))
		}
		if size > 56 {
			*(*uint64)(unsafe.Add(destination, 56)) = *(*uint64)(unsafe.Add(source, 56))
		}
	})
}
