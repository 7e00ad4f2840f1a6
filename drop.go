package dima

import (
	"slices"
	"unsafe"

	"github.com/dima/dima/internal/hot"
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

// A dropQueue holds the values that die during a Drop, until that returns. They come
// out in the order of their release, and ahead of those that waited before it began.
type dropQueue struct {
	running hot.Ref   // the value whose Drop is running, or 0
	waiting []hot.Ref // the next is the last
	older   int       // how many were waiting when that Drop began
}

// next moves on to the next value, and returns it; or 0 if none waits.
func (q *dropQueue) next() hot.Ref {
	const keptCapacity = 1 << 14
	slices.Reverse(q.waiting[q.older:])
	if last := len(q.waiting) - 1; last >= 0 {
		q.running, q.waiting, q.older = q.waiting[last], q.waiting[:last], last
	} else if q.running, q.older = 0, 0; cap(q.waiting) > keptCapacity {
		q.waiting = nil
	}
	return q.running
}

// dropDying runs the Drop of a value whose last reference has gone, now or before
// the outermost release returns, and frees its slot.
//
// In an unshared pool or heap, Drops do not nest. That bounds the stack, and keeps
// a child's panic from cutting its parent's Drop short.
func (o *owner) dropDying(r hot.Ref) {
	switch {
	case o.drop == nil: // dima_debug only wants to see the value die
		retire(r)
	case o.shared:
		o.dropShared(r)
	case o.queue.running != 0:
		o.queue.waiting = append(o.queue.waiting, r)
	default:
		o.drain(r)
	}
}

func (o *owner) drain(first hot.Ref) {
	o.queue.running = first
	defer func() {
		if o.queue.running != 0 {
			resume(o.drainRest, recover())
		}
	}()
	o.drop(first.Slot().Value())
	o.drainRest()
}

// drainRest goes on after the Drop that was running.
func (o *owner) drainRest() {
	for r := o.queue.running; ; o.drop(r.Slot().Value()) {
		retire(r)
		if r = o.queue.next(); r == 0 {
			return
		}
	}
}

// retire frees the slot of a value whose Drop has run.
func retire(r hot.Ref) {
	b := r.Block()
	s, bytes := b.Slot(r), uintptr(0)
	if b.Head.Mode&hot.ModeHeap != 0 {
		bytes = s.Array().Size()
	}
	s.MarkFree()
	give(b.Head, r, s, bytes)
}
