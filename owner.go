package dima

import (
	"runtime"
	"unsafe"
)

// An owner is the Go side of a pool or heap. Its blocks find it through the
// handle table, which also keeps it alive until it is closed.
type owner struct {
	head       *head        // a pool's; nil once closed
	defaults   defaultValue // a pool's
	drop       dropFunc
	dropping   uintptr    // the slot whose Drop is running, if not shared
	lanes      []dropLane // if shared
	hasOwnDrop bool       // a pool's, besides the one that dima_debug adds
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

// sizeOf returns the size of the value in a slot.
func (o *owner) sizeOf(s *slot) uintptr {
	if o.isHeap {
		return s.arraySize()
	}
	return o.head.typeSize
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

// isDropping reports whether one of the owner's Drops is running.
func (o *owner) isDropping() bool {
	dropping := o.head != nil && o.head.isDraining() || o.closing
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
