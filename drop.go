package dima

import (
	"slices"
	"unsafe"

	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
	"github.com/dima/dima/internal/typeinfo"
)

// A Dropper cleans up after a value. If *T is a Dropper, Drop runs once when a
// T in a pool, heap or stack dies. Nothing else is done for you: Drop must
// release the value's Refs and Slices, delete its Handles and drop its fields.
//
// It runs on the goroutine whose release caused it, before that goroutine's
// outermost release returns, and its panic reaches that goroutine.
type Dropper interface{ Drop() }

// Every loop over Drops moves on before it calls one. So when a Drop panics or
// calls Goexit, running the same loop again goes on with the next value.

// resume runs work until it returns, whatever interrupts it, and then lets the
// first panic go on. It is called from a deferred function, with what recover
// returned there.
func resume(work func(), firstPanic any) {
	finished := false
	defer func() {
		if !finished { // Goexit cannot be stopped, but deferred functions still run
			resume(work, firstPanic)
		} else if firstPanic != nil {
			panic(firstPanic)
		}
	}()
	for !finished {
		func() {
			defer func() {
				if p := recover(); firstPanic == nil {
					firstPanic = p
				}
			}()
			work()
			finished = true
		}()
	}
}

// finish runs work to its end.
func finish(work func()) {
	finished := false
	defer func() {
		if !finished {
			resume(work, recover())
		}
	}()
	work()
	finished = true
}

// dropElements drops count values of size bytes, last to first.
func dropElements(drop typeinfo.DropFunc, first unsafe.Pointer, size, count uintptr) {
	finish(func() {
		for count > 0 {
			count--
			drop(unsafe.Add(first, count*size))
		}
	})
}

// A dying value is one whose last reference has gone. Its slot is kept beside its Ref,
// since finding that again would lengthen the path from a parent to its child.
type dying struct {
	ref  hot.Ref
	slot uintptr
}

func dyingAt(r hot.Ref, s *hot.Slot) dying { return dying{r, uintptr(unsafe.Pointer(s))} }

func (d dying) value() unsafe.Pointer { return (*hot.Slot)(hot.PointerAt(d.slot)).Value() }

// retire frees the slot of a value whose Drop has run.
func (d dying) retire() {
	hot.Inlined(func() {
		h, s, bytes := d.ref.Block().Head, (*hot.Slot)(hot.PointerAt(d.slot)), uintptr(0)
		if h.Mode&hot.ModeHeap != 0 {
			bytes = s.Array().Size()
		}
		s.MarkFree()
		give(h, d.ref, s, bytes)
	})
}

// A dropQueue holds the values that die during a Drop, until that returns. They come
// out in the order of their release, and ahead of those that waited before it began.
type dropQueue struct {
	running dying   // the value whose Drop is running, or zeros
	eldest  dying   // the first that this Drop released, or zeros
	waiting []dying // the next is the last
	older   int     // how many were waiting when this Drop began
}

func (q *dropQueue) isDraining() bool { return q.running.ref != 0 }

func (q *dropQueue) push(d dying) {
	if q.eldest.ref == 0 {
		q.eldest = d
	} else {
		q.waiting = append(q.waiting, d)
	}
}

// next moves on to the next value, and returns it; or zeros if none waits.
func (q *dropQueue) next() (d dying) {
	inlinedStep(func() {
		const keptCapacity = 1 << 14
		last := len(q.waiting) - 1
		if d = q.eldest; d.ref != 0 {
			if q.eldest.ref = 0; last > q.older {
				slices.Reverse(q.waiting[q.older:])
			}
		} else if last >= 0 {
			d, q.waiting = q.waiting[last], q.waiting[:last]
		} else if cap(q.waiting) > keptCapacity {
			q.waiting = nil
		}
		q.running, q.older = d, len(q.waiting)
	})
	return d
}

// dropDying runs a value's Drop, now or before the outermost release returns, and frees its slot.
//
// In an unshared pool or heap, Drops do not nest. That bounds the stack, and keeps
// a child's panic from cutting its parent's Drop short.
func (o *owner) dropDying(d dying) {
	inlinedStep(func() {
		switch {
		case o.queue.isDraining():
			o.queue.push(d)
		case instrument.Debug && o.drop == nil: // it only wants to see the value die
			d.retire()
		case o.shared:
			o.dropShared(d)
		default:
			o.drain(d)
		}
	})
}

func (o *owner) drain(first dying) {
	o.queue.running = first
	defer func() {
		if o.queue.isDraining() {
			resume(o.drainRest, recover())
		}
	}()
	o.drop(first.value())
	o.drainRest()
}

// drainRest goes on after the Drop that was running.
func (o *owner) drainRest() {
	for d := o.queue.running; ; o.drop(d.value()) {
		d.retire()
		if d = o.queue.next(); d.ref == 0 {
			return
		}
	}
}
