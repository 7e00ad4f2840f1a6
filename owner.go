package dima

import (
	"cmp"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/dima/dima/internal/handles"
	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
	"github.com/dima/dima/internal/typeinfo"
)

// An owner is what the Go sides of a pool and of a heap have in common. Its blocks
// find it through the handle table, which also keeps it alive until it is closed.
type owner struct {
	head    *hot.Head    // a pool's; nil once closed
	heap    *hot.Heap    // a heap's; nil once closed
	account *hot.Account // nil once closed
	birth   hot.Birth
	drop    typeinfo.DropFunc // nil in a pool without one
	queue   dropQueue         // if not shared
	running *runningDrops     // if shared, with a drop
	cutting atomic.Int32      // calls to Resize that are running Drops
	shared  bool
	closing bool
	handle  handles.ID
	subject string // in errors
	race    instrument.Token
}

func ownerOf(b *hot.Block) *owner { return handles.At(b.Handle).(*owner) }

// open has create make the C side, for the host that calls o back.
func (o *owner) open(shared bool, create func(*hot.Host) (*hot.Account, hot.Status)) error {
	table, err := startTable()
	if err != nil {
		return err
	}
	o.shared, o.birth = shared, hot.BirthIn(shared)
	if shared && o.drop != nil {
		o.running = &runningDrops{byProcessor: make([]dropCounter, runtime.GOMAXPROCS(0))}
	}
	o.handle = enlist(o)
	host := hostFor(o.handle)
	host.Table = table
	var status hot.Status
	if o.account, status = create(host); status != hot.OK {
		delist(o.handle)
	}
	return errorOf(status)
}

// raceUse marks a change, which in a shared pool or heap only Close races with.
func (o *owner) raceUse() {
	if o.shared {
		o.race.Read()
	} else {
		o.race.Write()
	}
}

// refusal returns an error unless the pool or heap is neither closed nor closing.
func (o *owner) refusal(op string) error {
	if o.raceUse(); o.account == nil || o.closing {
		return o.closedError(op)
	}
	return nil
}

func (o *owner) mustBeOpen(op string) {
	if err := o.refusal(op); err != nil {
		panic(err)
	}
}

func (o *owner) closedError(op string) error {
	if o.subject == "" {
		return failed(op, "a zero Pool or Heap", ErrClosed)
	}
	return failed(op, o.subject, ErrClosed)
}

func (o *owner) stats() Stats {
	if o.raceUse(); o.account == nil {
		return Stats{}
	}
	return Stats(cReadStats(o.account))
}

func (o *owner) trim() {
	o.mustBeOpen("Trim")
	cAccountTrim(o.account)
}

// take returns a slot that is still marked free. bytes is an array's size, or 0 in a pool.
func take(h *hot.Head, bytes uintptr) (hot.Ref, hot.Status) {
	r := h.Take(bytes)
	if r == 0 {
		c, cacheOwner := h.Lend()
		if r = cCacheRefill(h, c, cacheOwner, bytes); r < hot.LeastToken {
			return 0, hot.Status(r)
		}
	}
	return r, hot.OK
}

// give returns r's slot s, which is marked free.
func give(h *hot.Head, r hot.Ref, s *hot.Slot, bytes uintptr) {
	inlinedStep(func() {
		instrument.Died(s.Value())
		if h.Mode&hot.ModeZero != 0 {
			clear(hot.BytesAt(s.Value(), h.TypeSize))
		}
		if !h.Give(r.Successor(), bytes) {
			overflow(h, r.Successor(), bytes)
		}
	})
}

func overflow(h *hot.Head, token hot.Ref, bytes uintptr) {
	c, cacheOwner := h.Lend()
	cCacheOverflow(h, c, cacheOwner, bytes, token)
}

// lendEach yields the values that C retains one by one, and releases each after its turn.
func (o *owner) lendEach(op string, witness any, retainNext func() hot.Ref, yield func(hot.Ref) bool) {
	for more := true; more; {
		o.mustBeOpen(op)
		switch r := retainNext(); r {
		case hot.Ref(hot.NotLive):
			return
		case hot.Ref(hot.Overflow):
			panic(failed(op, o.subject, ErrCountOverflow))
		default:
			func() {
				defer release(r, witness)
				more = yield(r)
			}()
		}
	}
}

// close runs the Drop of every live value if there are any Drops, and frees the memory.
func (o *owner) close(hasDrops bool) error {
	switch o.race.Write(); {
	case o.subject == "":
		return o.closedError("Close")
	case o.account == nil:
		return nil
	case o.closing || o.queue.isDraining() || o.running.any() || o.cutting.Load() != 0:
		return failed("Close", o.subject, ErrReentrant)
	}
	o.closing = true
	var head *hot.Head
	if hasDrops || instrument.Debug {
		head = cAccountMarkAllDying(o.account)
	}
	var index uintptr
	var at hot.Place
	finish(func() {
		for ; head != nil; head, index = head.Next, 0 {
			for ; index < head.BlockCount; index, at = index+1, (hot.Place{}) {
				b := head.Block(index)
				for at = cmp.Or(at, b.First()); b.Reaches(at); {
					s := b.At(at)
					if at = at.Next(); s.Header.IsDying() {
						instrument.LastRelease(s.Value())
						if instrument.Died(s.Value()); hasDrops {
							o.drop(s.Value())
						}
					}
				}
			}
		}
		cAccountDestroy(o.account)
		o.head, o.heap, o.account, o.closing = nil, nil, nil, false
		delist(o.handle)
	})
	return nil
}

// calledFromC finishes a last release that C began.
func (o *owner) calledFromC(subject unsafe.Pointer) {
	s := (*hot.Slot)(subject)
	instrument.LastRelease(s.Value())
	o.dropDying(dyingAt(o.head.RefOf(s), s))
}
