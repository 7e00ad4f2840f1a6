package gopool

import (
	"cmp"
	"math"
	"slices"
	"unsafe"
)

// NoSpare, as [PoolOptions].SpareBytes, frees each block as soon as it is empty.
const NoSpare = -1

// PoolOptions configures [NewPool]. The zero value of each field is its default.
type PoolOptions[T any] struct {
	// Default is copied into every new value.
	Default T
	// Drop runs when a value dies, in place of [Dropper].
	Drop func(*T)
	// LimitBytes bounds the bytes in blocks. 0 is no limit.
	LimitBytes int
	// SpareBytes of empty blocks, and always one block, are kept for reuse.
	// 0 is 4 MiB; see also [NoSpare].
	SpareBytes int
	// ZeroOnRelease wipes a value when it dies.
	ZeroOnRelease bool
}

// A Pool holds reference-counted values of one type in blocks of slots. It and
// its Refs belong to one goroutine at a time.
type Pool[T any] struct {
	recent *slot[T]  // the latest slot to be freed; its block still counts it as used
	front  *block[T] // the list of blocks that are in use and have room
	used   int       // the sum over the blocks
	open   bool
	wipes  bool
	drop   func(*T)

	dropping bool
	waiting  []*slot[T] // values that died during a Drop

	blocks     []*block[T] // nil is a hole
	spares     []*block[T]
	heldSlots  int
	limitSlots int
	spareSlots int // in the spares that are not reserved
	spareLimit int // in slots, or NoSpare

	defaultValue T
}

// NewPool returns an empty pool; nil opts are the defaults.
func NewPool[T any](opts *PoolOptions[T]) (*Pool[T], error) {
	if opts == nil {
		opts = new(PoolOptions[T])
	}
	if opts.LimitBytes < 0 || opts.SpareBytes < NoSpare {
		return nil, ErrInvalidSize
	}
	t := traitsOf[T]()
	p := &Pool[T]{
		open:         true,
		wipes:        opts.ZeroOnRelease || t.hasPointers, // a dead value must keep nothing alive
		drop:         opts.Drop,
		limitSlots:   slotsIn[T](cmp.Or(opts.LimitBytes, math.MaxInt)),
		spareLimit:   NoSpare,
		defaultValue: opts.Default,
	}
	if p.drop == nil {
		p.drop = *(*func(*T))(unsafe.Pointer(&t.drop))
	}
	if opts.SpareBytes != NoSpare {
		p.spareLimit = slotsIn[T](cmp.Or(opts.SpareBytes, 4<<20))
	}
	return p, nil
}

// New returns a reference to a new copy of the default value, with a count of 1.
// It panics with the error that [Pool.TryNew] would return.
func (p *Pool[T]) New() Ref[T] {
	s := p.recent
	if s != nil && p.isWorthFilling(s.block) {
		p.recent = nil
	} else {
		if s != nil || p.front == nil {
			if err := p.makeRoom(); err != nil {
				panic(err)
			}
		}
		s = p.takeSlot()
	}
	s.count = 1
	s.value = p.defaultValue
	return Ref[T]{s, s.stamp}
}

// TryNew is [Pool.New], but returns [ErrLimit] or [ErrClosed].
func (p *Pool[T]) TryNew() (Ref[T], error) {
	if p.recent == nil && p.front == nil {
		if err := p.makeRoom(); err != nil {
			return Ref[T]{}, err
		}
	}
	return p.New(), nil
}

// Reserve makes room for n values in all, and holds it until [Pool.Trim]. On an
// error it adds no room.
func (p *Pool[T]) Reserve(n int) error {
	switch {
	case !p.open:
		return ErrClosed
	case n < 0 || n > slotsIn[T](math.MaxInt):
		return ErrInvalidSize
	case n > p.limitSlots:
		return ErrLimit
	}
	for p.heldSlots < n {
		b := p.addBlock()
		p.spares = append(p.spares, b)
		p.spareSlots += len(b.slots)
	}
	for _, b := range p.blocks {
		if b != nil && b.used > 0 && n > 0 {
			b.reserved = true
			n -= len(b.slots)
		}
	}
	for _, b := range slices.Backward(p.spares) {
		if n > 0 {
			p.spareSlots -= b.spareCost()
			b.reserved = true
			n -= len(b.slots)
		}
	}
	return nil
}

// Trim leaves every empty block to the collector, and ends a reservation. It
// panics with [ErrClosed].
func (p *Pool[T]) Trim() {
	if !p.open {
		panic(ErrClosed)
	}
	p.returnRecent()
	for _, b := range p.spares {
		p.removeBlock(b)
	}
	p.spares, p.spareSlots = nil, 0
	for _, b := range p.blocks {
		if b != nil {
			b.reserved = false
		}
	}
}

// Len returns the number of values whose slots are in use: 0 once closed.
func (p *Pool[T]) Len() int {
	if p.recent != nil {
		return p.used - 1
	}
	return p.used
}

// Cap returns the number of slots in blocks that are in use or reserved.
func (p *Pool[T]) Cap() int {
	p.returnRecent()
	return p.heldSlots - p.spareSlots
}

// Close runs the Drop of every live value once, then lets the blocks go.
// Meanwhile Get works, New fails and Release does nothing. A second Close does
// nothing; from one of the pool's Drops it returns [ErrReentrant].
func (p *Pool[T]) Close() error {
	if p.dropping {
		return ErrReentrant
	}
	p.returnRecent()
	p.open, p.front, p.dropping = false, nil, true
	var doomed []*slot[T]
	for _, b := range p.blocks {
		for i := 0; b != nil && i < b.untouched; i++ {
			if s := &b.slots[i]; s.count > 0 {
				s.count = 0
				doomed = append(doomed, s)
			}
		}
	}
	dropped := 0
	finish(func() {
		for p.drop != nil && dropped < len(doomed) {
			dropped++
			p.drop(&doomed[dropped-1].value)
		}
		for _, s := range doomed {
			s.stamp++
		}
		*p = Pool[T]{}
	})
	return nil
}

// dropDying runs the Drop of s, now or before the outermost release returns.
func (p *Pool[T]) dropDying(s *slot[T]) {
	if p.dropping {
		p.waiting = append(p.waiting, s)
		return
	}
	p.dropping = true
	defer func() {
		if p.dropping {
			interrupted := s
			finishAfter(recover(), func() { p.dropAfter(&interrupted) })
		}
	}()
	p.drop(&s.value)
	p.dropAfter(&s)
}

// dropAfter frees *current, whose Drop has run, and goes on with those that wait.
func (p *Pool[T]) dropAfter(current **slot[T]) {
	for {
		p.free(*current)
		last := len(p.waiting) - 1
		if last < 0 {
			p.dropping = false
			return
		}
		*current, p.waiting[last] = p.waiting[last], nil
		p.waiting = p.waiting[:last]
		p.drop(&(*current).value)
	}
}
