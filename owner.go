package dima

import (
	"reflect"
	"runtime"
	"unsafe"
)

// An owner is the Go side of a pool or heap. Its blocks find it through the
// handle table, which also keeps it alive until it is closed.
type owner struct {
	head       *head        // a pool's; nil once closed
	defaults   defaultValue // a pool's
	drop       dropFunc
	queue      dropQueue  // if not shared
	lanes      []dropLane // if shared
	hasOwnDrop bool       // besides the one that dima_debug adds
	isHeap     bool
	shared     bool
	closing    bool
	handle     handleID
	subject    string // in errors
	race       raceToken
}

func (b *block) goOwner() *owner { return handleAt(b.owner).value.(*owner) }

// register gives o its handle, and returns what C needs to call back.
func (o *owner) register(shared bool, table *table) *host {
	o.shared = shared
	if shared && o.drop != nil {
		o.lanes = make([]dropLane, runtime.GOMAXPROCS(0))
	}
	o.handle = addHandle(o)
	h := newHost(o.handle)
	h.table = table
	h.drops = o.drop != nil && !o.isHeap
	return h
}

// openHead returns the head of a pool that is neither closed nor closing.
func (o *owner) openHead(op string) (*head, error) {
	o.raceUse()
	if o.head == nil || o.closing {
		return nil, o.closedError(op)
	}
	return o.head, nil
}

func (o *owner) mustOpenHead(op string) *head {
	h, err := o.openHead(op)
	if err != nil {
		panic(err)
	}
	return h
}

func (o *owner) closedError(op string) error {
	if o.subject == "" {
		return failed(op, "a zero Pool or Heap", ErrClosed)
	}
	return failed(op, o.subject, ErrClosed)
}

// retire frees the slot of a value whose Drop has run.
func (o *owner) retire(r ref) {
	inlined(func() {
		b := r.block()
		s := b.slot(r.offset())
		s.header = headerFreed(s.header)
		switch h := b.head; {
		case h.mode == modeDrop:
			h.keepRecent(r, b, s)
		case o.isHeap:
			h.give(r, b, s, s.arraySize())
		default:
			h.give(r, b, s, h.typeSize)
		}
	})
}

// dropDying runs the Drop of a dying value, now or before the outermost release
// returns, and frees its slot.
func (o *owner) dropDying(r ref) {
	inlined(func() {
		switch {
		case o.queue.drains > 0:
			o.queue.waiting = append(o.queue.waiting, r)
		case o.shared:
			o.dropShared(r)
		default:
			o.queue.drains++
			o.drain(nil, r)
		}
	})
}

// dropShared is dropDying for a shared pool.
func (o *owner) dropShared(r ref) {
	lane := &o.lanes[procPin()%len(o.lanes)]
	procUnpin()
	lane.Lock()
	if lane.drains > 0 && !mustHelp(len(lane.waiting)+1) {
		lane.waiting = append(lane.waiting, r)
		lane.Unlock()
		return
	}
	lane.drains++
	lane.Unlock()
	o.drainLane(lane, r)
}

// mustHelp reports whether to drain a lane that is already draining. That drain
// may be another goroutine's, descheduled or blocked, and the lane must not grow
// for ever. It may also be this goroutine's own, and the stack must not either.
func mustHelp(waiting int) bool {
	const backlog, longBacklog, deepest = 64, 4096, 8
	if waiting%backlog != 0 {
		return false
	}
	depth := laneDepth()
	return depth == 0 || waiting%longBacklog == 0 && depth < deepest
}

// laneDepth counts the calls to drainLane on this goroutine's stack.
func laneDepth() (depth int) {
	entry := reflect.ValueOf((*owner).drainLane).Pointer()
	callers := make([]uintptr, 64)
	for runtime.Callers(0, callers) == len(callers) {
		callers = make([]uintptr, 4*len(callers))
	}
	for _, pc := range callers {
		if f := runtime.FuncForPC(pc - 1); f != nil && f.Entry() == entry {
			depth++
		}
	}
	return depth
}

//go:noinline
func (o *owner) drainLane(lane *dropLane, r ref) { o.drain(lane, r) }

// drain drops r and whatever is queued meanwhile: on lane, or on the owner's
// own queue if lane is nil.
func (o *owner) drain(lane *dropLane, r ref) {
	defer func() {
		if r != 0 {
			interrupted := r
			resume(func() { o.dropRest(lane, &interrupted) }, recover())
		}
	}()
	o.drop(r.slot().value())
	o.dropRest(lane, &r)
}

// dropRest goes on after the Drop of *current, and ends with *current 0.
func (o *owner) dropRest(lane *dropLane, current *ref) {
	for {
		o.retire(*current)
		var next ref
		if lane == nil {
			next = o.queue.pop()
		} else {
			next = lane.next()
		}
		if *current = next; next == 0 {
			return
		}
		o.drop(next.slot().value())
	}
}

// isDropping reports whether one of the owner's Drops is running.
func (o *owner) isDropping() bool {
	dropping := o.queue.drains > 0 || o.closing
	for i := range o.lanes {
		lane := &o.lanes[i]
		lane.Lock()
		dropping = dropping || lane.drains > 0
		lane.Unlock()
	}
	return dropping
}

// mayClose reports whether Close has work to do, or else what it returns.
func (o *owner) mayClose(open bool) (bool, error) {
	o.race.write()
	switch {
	case o.subject == "":
		return false, o.closedError("Close")
	case open && o.isDropping():
		return false, failed("Close", o.subject, ErrReentrant)
	}
	return open, nil
}

// close runs the Drop of every value in the list of doomed heads, then free.
func (o *owner) close(doomed *head, free func()) {
	o.closing = true
	at := cursor{offset: firstOffset}
	finish(func() {
		for ; doomed != nil; doomed, at.index = doomed.next, 0 {
			for ; at.index < doomed.blockCount; at.index, at.offset = at.index+1, firstOffset {
				for b := doomed.blocks[at.index]; at.offset < b.untouched; {
					s := b.slot(at.offset)
					at.offset += doomed.stride
					if s.header&slotDying != 0 {
						raceLastRelease(s)
						o.drop(s.value())
					}
				}
			}
		}
		free()
		o.closing = false
		o.handle.delete()
	})
}

// calledFromC finishes a last release that C began.
func (o *owner) calledFromC(subject unsafe.Pointer) {
	s := (*slot)(subject)
	raceLastRelease(s)
	o.dropDying(o.head.refOf(s))
}
