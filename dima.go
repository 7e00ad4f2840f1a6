package dima

import (
	"fmt"
	"iter"
	"runtime"
	"slices"
	"strconv"
	"unsafe"

	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
	"github.com/dima/dima/internal/typeinfo"
)

// NoSpare, as [PoolOptions].SpareBytes, frees each block as soon as it is empty.
// Such a pool keeps no slot at hand, so every New and last Release calls C.
const NoSpare = -1

// PoolOptions configures [NewPool]. The zero value of each field is its default.
type PoolOptions[T any] struct {
	// Name appears in errors. The default is the type's name.
	Name string
	// Default is copied into every new value.
	Default T
	// Drop runs when a value dies, in place of [Dropper].
	Drop func(*T)
	// LimitBytes bounds [Stats].HeldBytes. 0 is no limit.
	LimitBytes int
	// SpareBytes of empty blocks, and always one block, are kept for reuse.
	// 0 is 4 MiB, and more for as long as the pool swings; see also [NoSpare].
	SpareBytes int
	// ZeroOnRelease wipes a value when it dies, and not only when its slot is reused.
	ZeroOnRelease bool
	// Shared lets any goroutine or C thread use the pool and its Refs.
	Shared bool
	// CPointers allows pointer fields in T. They must only ever point to C
	// memory: the collector does not see them.
	CPointers bool
	// Align raises the values' alignment: a power of two, up to 65536.
	Align int
}

// A Pool holds reference-counted values of one type in C memory, until [Pool.Close].
// Unless it is Shared, a pool and its Refs belong to one goroutine at a time.
type Pool[T any] struct {
	_ [0]*T // so that one pool type cannot be converted to another
	_ noCopy
	pool
}

// A pool is the part of a Pool that is the same for every type.
type pool struct {
	owner
	// The default is bytes, not a T: Go's own store may skip padding, or run a write barrier on garbage.
	smallDefault [hot.SmallValue / 8]uint64
	defaultBytes []byte // nil if it is all zeros
}

// noCopy makes go vet report a copied allocator.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

// NewPool returns an empty pool; nil opts are the defaults. It fails with
// [ErrGoPointer], [ErrNeedsDrop] or [ErrOwnedDefault] if T or its default may
// not live in C memory.
func NewPool[T any](opts *PoolOptions[T]) (*Pool[T], error) {
	if opts == nil {
		opts = new(PoolOptions[T])
	}
	info := typeinfo.Of((*T)(nil))
	p := new(Pool[T])
	p.subject = `pool "` + info.Name + `"`
	if opts.Name != "" {
		p.subject = "pool " + strconv.Quote(opts.Name)
	}
	p.drop = info.Drop
	if opts.Drop != nil {
		p.drop = *(*typeinfo.DropFunc)(unsafe.Pointer(&opts.Drop))
	}
	err := opts.check(info)
	if err == nil {
		p.setDefault(info, unsafe.Pointer(&opts.Default))
		err = p.open(&hot.HeadOptions{
			TypeSize:      info.Size,
			Align:         max(info.Align, uintptr(opts.Align)),
			LimitBytes:    uintptr(opts.LimitBytes),
			SpareBytes:    uintptr(opts.SpareBytes),
			Shared:        opts.Shared,
			ZeroOnRelease: opts.ZeroOnRelease,
		})
	}
	if err != nil {
		return nil, failed("NewPool", p.subject, err)
	}
	return p, nil
}

func (opts *PoolOptions[T]) check(info *typeinfo.Info) error {
	if err := info.Refusal(typeinfo.Placement{Cleaned: opts.Drop != nil, Counted: true, CPointers: opts.CPointers}); err != nil {
		return err
	}
	if offset, found := info.FirstOwned(unsafe.Pointer(&opts.Default)); found {
		return fmt.Errorf("%w at byte %d; leave it nil, or tag its field `dima:\"borrowed\"`", ErrOwnedDefault, offset)
	}
	if opts.LimitBytes < 0 || opts.SpareBytes < NoSpare {
		return fmt.Errorf("%w: LimitBytes %d, SpareBytes %d", ErrInvalidSize, opts.LimitBytes, opts.SpareBytes)
	}
	if opts.Align < 0 || opts.Align > hot.MaxAlign || opts.Align&(opts.Align-1) != 0 {
		return fmt.Errorf("%w: Align %d is not a power of two up to %d", ErrBadAlignment, opts.Align, hot.MaxAlign)
	}
	return nil
}

func (p *pool) setDefault(info *typeinfo.Info, value unsafe.Pointer) {
	if given := hot.BytesAt(value, info.Size); slices.ContainsFunc(given, func(b byte) bool { return b != 0 }) {
		p.defaultBytes = slices.Clone(given)
		info.ClearGaps(unsafe.Pointer(&p.defaultBytes[0]), 1)
		copy(hot.BytesAt(unsafe.Pointer(&p.smallDefault), hot.SmallValue), p.defaultBytes)
	}
}

func (p *pool) open(options *hot.HeadOptions) error {
	options.Name = &append([]byte(p.subject), 0)[0]
	options.DefaultValue = unsafe.SliceData(p.defaultBytes)
	options.Backing = instrument.Backing
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(options.Name)
	pinner.Pin(options.DefaultValue)
	return p.owner.open(options.Shared, func(host *hot.Host) (*hot.Account, hot.Status) {
		host.Drops = p.drop != nil || instrument.Debug
		var status hot.Status
		if p.head, status = cPoolCreate(options, host); status != hot.OK {
			return nil, status
		}
		return p.head.Account, status
	})
}

// New returns a reference to a new copy of the default value, with a count of 1.
// It panics with the error that [Pool.TryNew] would return.
func (p *Pool[T]) New() (r Ref[T]) {
	hot.Inlined(func() {
		if h := p.head; h != nil && h.IsReady() && !instrument.Race {
			r.ref = h.Pop(0)
		} else {
			r.ref = p.mustTake()
		}
		p.publish(r.ref, unsafe.Sizeof(*new(T)))
	})
	return r
}

// TryNew is [Pool.New], but returns [ErrLimit], [ErrOutOfMemory] or [ErrClosed].
func (p *Pool[T]) TryNew() (r Ref[T], err error) {
	hot.Inlined(func() {
		if h := p.head; h != nil && h.IsReady() && !instrument.Race {
			r.ref = h.Pop(0)
		} else if r.ref, err = p.take(); err != nil {
			return
		}
		p.publish(r.ref, unsafe.Sizeof(*new(T)))
	})
	return r, err
}

// take returns a slot that is still marked free.
func (p *pool) take() (hot.Ref, error) {
	if err := p.refusal("New"); err != nil {
		return 0, err
	}
	r, status := take(p.head, 0)
	if status != hot.OK {
		return 0, failed("New", p.subject, errorOf(status))
	}
	return r, nil
}

func (p *pool) mustTake() hot.Ref {
	if h := p.head; h != nil && p.shared && !instrument.Race {
		if r := h.TakeShared(0); r != 0 {
			return r
		}
	}
	r, err := p.take()
	if err != nil {
		panic(err)
	}
	return r
}

// publish makes a new value of a taken slot. size is a constant in each caller.
func (p *pool) publish(r hot.Ref, size uintptr) {
	inlinedStep(func() {
		s := r.Slot()
		if size <= hot.SmallValue && !instrument.Watched {
			hot.CopyWords(s.Value(), unsafe.Pointer(&p.smallDefault), size)
		} else if p.defaultBytes != nil {
			copy(hot.BytesAt(s.Value(), size), p.defaultBytes)
		} else if size <= mostCleared || !r.Block().Zeroed {
			clear(hot.BytesAt(s.Value(), size))
		}
		s.Publish(p.birth)
		instrument.Born(s.Value())
	})
}

// mostCleared is a size up to which it is not worth asking whether a slot is already zero.
const mostCleared = 64 << 10

// inlinedStep is [hot.Inlined] for a body that is called from one wrapped in that.
func inlinedStep(f func()) { f() }

// Reserve makes room for n values in all, and holds it until [Pool.Trim]. On
// [ErrLimit], [ErrOutOfMemory] or [ErrInvalidSize] it adds no room.
func (p *Pool[T]) Reserve(n int) error {
	if err := p.refusal("Reserve"); err != nil {
		return err
	}
	if n < 0 {
		return failed("Reserve", p.subject, ErrInvalidSize)
	}
	if status := cPoolReserve(p.head, uintptr(n)); status != hot.OK {
		return failed("Reserve", p.subject, errorOf(status))
	}
	return nil
}

// Trim gives every empty block back to the system, and ends a reservation. It
// panics with [ErrClosed].
func (p *Pool[T]) Trim() { p.trim() }

// Len returns the number of values whose slots are in use: 0 once closed.
func (p *Pool[T]) Len() int {
	if p.head == nil || p.shared || instrument.Watched {
		return p.stats().Live
	}
	p.raceUse()
	return p.head.Len()
}

// Cap returns the number of slots in blocks that are in use or reserved; spares
// do not count. It first takes back the free slots that are kept at hand.
func (p *Pool[T]) Cap() int {
	if p.raceUse(); p.head == nil {
		return 0
	}
	return int(cPoolCapacity(p.head))
}

// Stats returns the pool's statistics: zeros once closed.
func (p *Pool[T]) Stats() Stats { return p.stats() }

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
		p.mustBeOpen("All")
		if p.shared {
			p.allShared(yield)
			return
		}
		h := p.head
		for index := range h.BlockCount {
			b := h.Block(index)
			for at := b.First(); b.Reaches(at); at = at.Next() {
				r, live := liveAt(b, at)
				if !live {
					continue
				}
				if !yield(Ref[T]{ref: r}) {
					return
				}
				if p.head != h {
					panic(p.closedError("All"))
				}
			}
		}
	}
}

// liveAt is a function of its own because the compiler does not inline what only generic code calls in another package.
func liveAt(b *hot.Block, at hot.Place) (hot.Ref, bool) {
	header := b.At(at).Header
	return at.Ref(header), header.IsLive()
}

func (p *Pool[T]) allShared(yield func(Ref[T]) bool) {
	var at hot.Cursor
	p.lendEach("All", (*T)(nil), func() hot.Ref { return cCursorRetainNext(p.head, &at) },
		func(r hot.Ref) bool { return yield(Ref[T]{ref: r}) })
}

// Close runs the Drop of every live value once, then frees the pool's memory.
// Meanwhile Get works, New fails and Release does nothing, so trees and cycles need
// no order. A Drop may release a value of a pool that is already closed, but not
// read it: close the owners' pool before that of what they own.
//
// A second Close does nothing. While one of the pool's Drops runs, Close returns
// [ErrReentrant]. No other goroutine or thread may be using the pool, shared or not.
func (p *Pool[T]) Close() error { return p.close(p.drop != nil) }
