package dima

import "iter"

// All yields a borrowed Ref to each live value, block by block in address order.
// The loop may call New and Release: a value that dies before its turn is not
// visited, and one made meanwhile may or may not be. Iterating over a closed
// pool panics with [ErrClosed].
//
// In a shared pool, others may go on working. Each value is retained for its
// turn, and one that lives through the whole loop is visited exactly once. One
// that another goroutine has only just made is still the default.
func (p *Pool[T]) All() iter.Seq[Ref[T]] {
	return func(yield func(Ref[T]) bool) {
		h := p.mustOpenHead("All")
		if h.mode&modeShared != 0 {
			p.allShared(yield)
			return
		}
		for index := range h.blockCount {
			// The loop's body may free the block, so its bounds are read each time.
			b := h.blocks[index]
			position, step := b.ref(firstOffset, 0), ref(h.stride/8)
			for offset := uintptr(firstOffset); offset < b.untouched; offset, position = offset+uintptr(step)*8, position+step {
				header := b.slot(offset).header
				if uint32(header) >= slotDying {
					continue
				}
				if !yield(Ref[T]{ref: position | ref(header&stampMask)}) {
					return
				}
				if p.head != h {
					panic(p.closedError("All"))
				}
			}
		}
	}
}

func (p *Pool[T]) allShared(yield func(Ref[T]) bool) {
	var at cursor
	var held Ref[T]
	defer func() { held.Release() }()
	for {
		h := p.mustOpenHead("All")
		s, result := cCursorRetainNext(h, &at)
		switch result {
		case notLive:
			return
		case overflow:
			panic(failed("All", p.subject, ErrCountOverflow))
		}
		r := Ref[T]{ref: h.refOf(s)}
		held = r
		more := yield(r)
		held = Ref[T]{}
		r.Release()
		if !more {
			return
		}
	}
}
