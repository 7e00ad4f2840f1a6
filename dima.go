package dima

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"
)

// NoSpare, as [PoolOptions].SpareBytes, frees each block as soon as it is empty.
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
	// 0 is 4 MiB; see also [NoSpare].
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
	owner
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
	info := infoOf((*T)(nil))
	p := new(Pool[T])
	p.subject = `pool "` + info.name + `"`
	if opts.Name != "" {
		p.subject = fmt.Sprintf("pool %q", opts.Name)
	}
	p.drop = info.drop
	if opts.Drop != nil {
		p.drop = *(*dropFunc)(unsafe.Pointer(&opts.Drop))
	}
	err := opts.check(info, p.drop != nil)
	if err == nil {
		err = p.open(opts, info)
	}
	if err != nil {
		return nil, failed("NewPool", p.subject, err)
	}
	return p, nil
}

func (opts *PoolOptions[T]) check(info *typeInfo, hasDrop bool) error {
	if err := info.refusal(info.name, placement{hasDrop: hasDrop, counted: true, cPointers: opts.CPointers}); err != nil {
		return err
	}
	for _, offset := range info.owned {
		if *(*uint64)(unsafe.Add(unsafe.Pointer(&opts.Default), offset)) != 0 {
			return fmt.Errorf("%w at byte %d; leave it nil, or tag its field `dima:\"borrowed\"`", ErrOwnedDefault, offset)
		}
	}
	if opts.LimitBytes < 0 || opts.SpareBytes < NoSpare {
		return fmt.Errorf("%w: LimitBytes %d, SpareBytes %d", ErrInvalidSize, opts.LimitBytes, opts.SpareBytes)
	}
	if opts.Align < 0 || opts.Align > maxAlign || opts.Align&(opts.Align-1) != 0 {
		return fmt.Errorf("%w: Align %d is not a power of two up to %d", ErrBadAlignment, opts.Align, maxAlign)
	}
	return nil
}

func (p *Pool[T]) open(opts *PoolOptions[T], info *typeInfo) error {
	table, err := startTable()
	if err != nil {
		return err
	}
	p.hasOwnDrop, p.drop = p.drop != nil, profiled(p.drop)
	var defaultBytes []byte
	if given := bytesAt(unsafe.Pointer(&opts.Default), info.size); slices.ContainsFunc(given, func(b byte) bool { return b != 0 }) {
		defaultBytes = slices.Clone(given)
		info.clearGaps(unsafe.Pointer(&defaultBytes[0]))
	}
	if info.size <= smallValue {
		copy(bytesAt(unsafe.Pointer(&p.defaults.small), smallValue), defaultBytes)
	} else {
		p.defaults.large = defaultBytes
	}

	options := headOptions{
		name:          &append([]byte(p.subject), 0)[0],
		defaultValue:  unsafe.SliceData(defaultBytes),
		typeSize:      info.size,
		align:         max(info.align, uintptr(opts.Align)),
		limitBytes:    uintptr(opts.LimitBytes),
		spareBytes:    uintptr(opts.SpareBytes),
		backing:       testBacking,
		shared:        opts.Shared,
		zeroOnRelease: opts.ZeroOnRelease,
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(options.name)
	pinner.Pin(options.defaultValue)

	var st status
	if p.head, st = cHeadCreate(&options, p.register(opts.Shared, table)); st != statusOK {
		p.handle.delete()
	}
	return st.err()
}

// New returns a reference to a new copy of the default value, with a count of 1.
// It panics with the error that [Pool.TryNew] would return.
func (p *Pool[T]) New() Ref[T] {
	r, _ := p.newValue(unsafe.Sizeof(*new(T)), true)
	return Ref[T]{ref: r}
}

// TryNew is [Pool.New], but returns [ErrLimit], [ErrOutOfMemory] or [ErrClosed].
func (p *Pool[T]) TryNew() (Ref[T], error) {
	r, err := p.newValue(unsafe.Sizeof(*new(T)), false)
	return Ref[T]{ref: r}, err
}

// Reserve makes room for n values in all, and holds it until [Pool.Trim]. On
// [ErrLimit], [ErrOutOfMemory] or [ErrInvalidSize] it adds no room.
func (p *Pool[T]) Reserve(n int) error {
	h, err := p.openHead("Reserve")
	if err != nil {
		return err
	}
	if n < 0 {
		return failed("Reserve", p.subject, ErrInvalidSize)
	}
	if st := cHeadReserve(h, uintptr(n)); st != statusOK {
		return failed("Reserve", p.subject, st.err())
	}
	return nil
}

// Trim gives every empty block back to the system, and ends a reservation. It
// panics with [ErrClosed].
func (p *Pool[T]) Trim() { cHeadTrim(p.mustOpenHead("Trim")) }

// Len returns the number of values whose slots are in use: 0 once closed.
func (p *Pool[T]) Len() int {
	h := p.head
	if h == nil || h.mode&modeShared != 0 {
		return p.Stats().Live
	}
	p.raceUse()
	if h.recent != nil {
		return int(h.used) - 1
	}
	return int(h.used)
}

// Cap returns the number of slots in blocks that are in use or reserved; spares
// do not count. In a shared pool it first empties every thread's cache.
func (p *Pool[T]) Cap() int {
	p.raceUse()
	if p.head == nil {
		return 0
	}
	return int(cHeadCapacity(p.head))
}

// Stats returns the pool's statistics: zeros once closed.
func (p *Pool[T]) Stats() Stats {
	p.raceUse()
	if p.head == nil {
		return Stats{}
	}
	return cHeadStats(p.head)
}

// Close runs the Drop of every live value once, then frees the pool's memory.
// Meanwhile Get works, New fails and Release does nothing, so trees, cycles and
// pools that refer to each other close in any order.
//
// A second Close does nothing. While one of the pool's Drops runs, Close returns
// [ErrReentrant]. No other goroutine or thread may be using the pool, shared or not.
func (p *Pool[T]) Close() error {
	h := p.head
	if open, err := p.mayClose(h != nil); !open {
		return err
	}
	var doomed *head
	if p.drop != nil {
		doomed = h
		cHeadDoom(h)
	}
	p.close(doomed, func() {
		p.head = nil
		cHeadFree(h)
	})
	return nil
}
