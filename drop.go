package dima

import "unsafe"

// Every loop over Drops moves on before it calls one. So when a Drop panics or
// calls Goexit, running the same loop again goes on with the next value.

// resume runs work until it returns, whatever interrupts it, and then lets the
// first panic go on. It is called from a deferred function, with what recover
// returned there.
func resume(work func(), firstPanic any) {
	finished := false
	attempt := func() {
		defer func() {
			if p := recover(); firstPanic == nil {
				firstPanic = p
			}
		}()
		work()
		finished = true
	}
	defer func() {
		// Goexit cannot be stopped, and each would deepen this goroutine's stack.
		for !finished {
			done := make(chan struct{})
			go func() {
				defer close(done)
				attempt()
			}()
			<-done
		}
		if firstPanic != nil {
			panic(firstPanic)
		}
	}()
	for !finished {
		attempt()
	}
}

// finish runs work to its end. Hot paths spell this out, so that their closure
// is made only after a panic.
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

// dropElements drops an array of count values, last to first.
func (t *typeInfo) dropElements(first unsafe.Pointer, count uintptr) {
	defer func() {
		if count > 0 {
			left := count
			resume(func() { t.dropDown(first, &left) }, recover())
		}
	}()
	t.dropDown(first, &count)
}

func (t *typeInfo) dropDown(first unsafe.Pointer, count *uintptr) {
	for *count > 0 {
		*count--
		t.drop(unsafe.Add(first, *count*t.size))
	}
}

// dropDying runs the Drop of a value whose last reference has gone, now or before
// the outermost release returns, and frees its slot.
func (o *owner) dropDying(r ref) {
	if o.shared {
		o.dropShared(r)
		return
	}
	h := o.head
	if h.isDraining() {
		h.enqueue(r.slot(), r.offset())
		return
	}
	link(&h.queueTail, &h.queue)
	h.enqueue(r.slot(), r.offset())
	defer func() {
		if h.isDraining() {
			resume(o.drainAfterPanic, recover())
		}
	}()
	o.drain()
}

func (o *owner) drain() {
	h := o.head
	for h.queue != 0 {
		b, s := h.dequeue()
		o.dropping = uintptr(unsafe.Pointer(s))
		o.drop(s.value())
		if h.queue == 0 || h.mode != modeDrop {
			o.retire(b.ref(b.offset(s), s.header))
		} else if s.header += stampStep + slotFree - slotDying; h.push(b, s) {
			h.relist(b)
		}
	}
	link(&h.queueTail, nil)
}

func (o *owner) drainAfterPanic() {
	o.retire(o.head.refOf((*slot)(pointerAt(o.dropping))))
	o.drain()
}

// retire frees the slot of a value whose Drop has run.
func (o *owner) retire(r ref) {
	b, s := r.block(), r.slot()
	s.header = headerFreed(s.header)
	b.head.give(r, b, s, o.sizeOf(s))
}
