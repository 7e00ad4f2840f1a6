package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/dima/dima"
	"github.com/dima/dima/hashmap"
)

// entryOverhead is charged for each entry, beside its key and value. It is about
// what the entry's headers and its place in the index take.
const entryOverhead = 96

// budgetOf is what the charges may come to. The rest of the limit is for rounding
// and half-empty blocks, and is the free room that entries are moved into.
func budgetOf(limit int) int { return limit - limit/8 }

// ErrTooLarge means an entry that does not fit even in an empty cache.
var ErrTooLarge = errors.New("entry is too large for the cache")

// A Cache keeps the most recently used values under a limit in bytes. Any
// goroutine may use it. However full it is, the collector has nothing to scan.
type Cache struct {
	limit int

	mu    sync.Mutex // guards the rest, so the heap can be unshared
	heap  *dima.Heap
	index *hashmap.Map[string, entry]
	byUse list
	stats Stats
}

// Stats describes a [Cache].
type Stats struct {
	Hits, Misses, Evictions int64
	Entries                 int
	Bytes                   int // the entries' charges
	HeldBytes               int // C memory, the index included
}

// NewCache returns an empty cache, which the caller must close. The limit bounds Stats.HeldBytes.
func NewCache(limit int) (*Cache, error) {
	if limit <= 0 {
		return nil, fmt.Errorf("%w: a limit of %d bytes", dima.ErrInvalidSize, limit)
	}
	heap, err := dima.NewHeap(&dima.HeapOptions{LimitBytes: limit, Unshared: true})
	if err != nil {
		return nil, err
	}
	index, err := hashmap.New[string, entry](&hashmap.Options{LimitBytes: limit})
	if err != nil {
		return nil, errors.Join(err, heap.Close())
	}
	return &Cache{limit: limit, heap: heap, index: index}, nil
}

// Close frees the cache's memory. No other goroutine may be using it.
func (c *Cache) Close() error { return errors.Join(c.heap.Close(), c.index.Close()) }

// Set stores a copy of value, and evicts the oldest entries to make room. On an
// error the key has no value.
func (c *Cache) Set(key string, value []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, ok := c.index.Get(key); ok {
		c.remove(old)
	}
	size := headerBytes + len(key) + len(value)
	if chargeFor(size) > c.limit || len(key) > math.MaxInt32 {
		return ErrTooLarge
	}
	c.evictDownTo(budgetOf(c.limit) - chargeFor(size))
	e, err := c.allocate(size)
	if err != nil {
		return err
	}
	headerOf(e.Get()).keyLen = uint32(len(key))
	copy(e.Get()[headerBytes:], key)
	copy(valueOf(e.Get()), value)
	if err := c.add(e); err != nil {
		return err
	}
	// The heap or the index may have taken a new block, and they share the limit.
	for attempt := 0; c.measure() > c.limit; attempt++ {
		if !c.makeRoom(c.stats.HeldBytes-c.limit, attempt) {
			return ErrTooLarge
		}
	}
	return nil
}

func chargeFor(size int) int { return size - headerBytes + entryOverhead }

func (c *Cache) measure() int {
	c.stats.HeldBytes = c.heap.Stats().HeldBytes + c.index.Stats().HeldBytes
	return c.stats.HeldBytes
}

func (c *Cache) allocate(size int) (entry, error) {
	for attempt := 0; ; attempt++ {
		err := dima.ErrLimit
		if c.stats.HeldBytes+size <= c.limit {
			var e entry
			if e, err = dima.NewSlice[byte](c.heap, size); !errors.Is(err, dima.ErrLimit) {
				return e, err
			}
		}
		if !c.makeRoom(size, attempt) {
			return entry{}, fmt.Errorf("%w: %w", ErrTooLarge, err)
		}
		c.measure()
	}
}

// makeRoom tries harder with each attempt to free size bytes: first spare blocks, then
// half-empty ones, and then the oldest entries too. It reports false if nothing is left.
func (c *Cache) makeRoom(size, attempt int) bool {
	if attempt >= 2 {
		if c.byUse.oldest.IsNil() {
			return false
		}
		c.evictDownTo(c.stats.Bytes - size)
	}
	if c.heap.Trim(); attempt >= 1 {
		c.compact(size)
	}
	return true
}

// compact moves entries out of the emptiest blocks. One that has nowhere to go is
// evicted; but if it is in use, it waits in Go memory until those blocks are free.
func (c *Cache) compact(size int) {
	var waiting [][]byte
	for e := range c.heap.Evacuate(size) {
		h := headerOf(e.Get())
		if !h.listed {
			continue
		}
		if moved, err := dima.Clone(c.heap, e.Get()); err == nil {
			c.byUse.replace(e, moved)
			_ = c.index.Set(keyOf(e.Get()), moved) // replacing a value needs no memory
			continue
		}
		if h.wasRead || e == c.byUse.newest {
			waiting = append(waiting, bytes.Clone(e.Get()))
		} else {
			c.stats.Evictions++
		}
		c.remove(e)
	}
	for _, contents := range waiting {
		if e, err := dima.Clone(c.heap, contents); err != nil || c.add(e) != nil {
			c.stats.Evictions++
		}
	}
}

// View lends the key's value to read, or returns false. No lock is held
// meanwhile, and the value outlives an eviction. read must not change or keep it.
func (c *Cache) View(key string, read func(value []byte)) bool {
	e, value := c.retain(key)
	if e.IsNil() {
		return false
	}
	defer c.release(e)
	read(value)
	return true
}

// retain marks the key as used, and returns a new reference to its entry, or nil.
func (c *Cache) retain(key string) (e entry, value []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.index.Get(key)
	if !ok {
		c.stats.Misses++
		return entry{}, nil
	}
	c.stats.Hits++
	headerOf(e.Get()).wasRead = true
	c.byUse.remove(e)
	c.byUse.pushNewest(e)
	return e.Retain(), valueOf(e.Get())
}

func (c *Cache) release(e entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.Release()
}

// Stats returns the cache's statistics.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.measure()
	c.stats.Entries = c.index.Len()
	return c.stats
}

// add takes e over, even on an error.
func (c *Cache) add(e entry) error {
	if err := c.index.Set(keyOf(e.Get()), e); err != nil {
		e.Release()
		return err
	}
	c.byUse.pushNewest(e)
	c.stats.Bytes += chargeFor(e.Len())
	return nil
}

func (c *Cache) remove(e entry) {
	c.byUse.remove(e)
	c.stats.Bytes -= chargeFor(e.Len())
	c.index.Delete(keyOf(e.Get()))
}

func (c *Cache) evictDownTo(charges int) {
	for c.stats.Bytes > charges && !c.byUse.oldest.IsNil() {
		c.remove(c.byUse.oldest)
		c.stats.Evictions++
	}
}
