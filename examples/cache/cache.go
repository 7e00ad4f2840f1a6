package main

import (
	"errors"
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/dima/dima"
)

// entryOverhead is charged against the limit for each entry, beside its key and
// value. It is about what the entry, its headers and its place in the index take.
const entryOverhead = 96

// ErrTooLarge means an entry that does not fit even in an empty cache.
var ErrTooLarge = errors.New("entry is too large for the cache")

// A Cache keeps the most recently used values under a limit in bytes. Any
// goroutine may use it. However full it is, the collector has next to nothing to
// scan: entries are in C memory, and the index holds no Go pointer.
type Cache struct {
	limit int
	seed  maphash.Seed
	heap  *dima.Heap

	mu      sync.Mutex // guards the rest, so the pool need not be Shared
	entries *dima.Pool[entry]
	// index is by the key's hash, because a string is a Go pointer. Two keys with
	// one hash evict each other, which a cache is free to do.
	index map[uint64]dima.Ref[entry]
	// ring closes the list: its next is the newest entry, its prev the oldest.
	ring  dima.Ref[entry]
	stats Stats
}

type entry struct {
	prev, next dima.Ref[entry] `dima:"borrowed"` // the index holds the count
	hash       uint64
	keyLen     int
	data       dima.Slice[byte] // the key, then the value
}

func (e *entry) Drop() { e.data.Release() }

// Stats describes a [Cache].
type Stats struct {
	Hits, Misses, Evictions int64
	Entries                 int
	Bytes                   int // charged against the limit
	HeldBytes               int // C memory
}

// NewCache returns an empty cache, which the caller must close. The limit bounds
// both Stats.Bytes and the C memory that holds keys and values.
func NewCache(limit int) (*Cache, error) {
	if limit <= 0 {
		return nil, fmt.Errorf("%w: a limit of %d bytes", dima.ErrInvalidSize, limit)
	}
	heap, err := dima.NewHeap(&dima.HeapOptions{LimitBytes: limit})
	if err != nil {
		return nil, err
	}
	entries, err := dima.NewPool[entry](nil)
	if err != nil {
		return nil, errors.Join(err, heap.Close())
	}
	ring := entries.New()
	*ring.Get() = entry{prev: ring, next: ring}
	index := map[uint64]dima.Ref[entry]{}
	return &Cache{limit: limit, seed: maphash.MakeSeed(), heap: heap, entries: entries, index: index, ring: ring}, nil
}

// Close frees the cache's memory. No other goroutine may be using it.
func (c *Cache) Close() error { return errors.Join(c.entries.Close(), c.heap.Close()) }

// Set stores a copy of value, and evicts the oldest entries to make room. On an
// error the key has no value.
func (c *Cache) Set(key string, value []byte) error {
	hash, size := maphash.String(c.seed, key), len(key)+len(value)
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, ok := c.index[hash]; ok {
		c.remove(old)
	}
	data, err := c.makeRoom(size)
	if err != nil {
		return err
	}
	ref, err := c.entries.TryNew()
	if err != nil {
		data.Release()
		return err
	}
	bytes := data.Get()
	copy(bytes, key)
	copy(bytes[len(key):], value)
	*ref.Get() = entry{hash: hash, keyLen: len(key), data: data}
	c.pushNewest(ref)
	c.index[hash] = ref
	c.stats.Bytes += size + entryOverhead
	return nil
}

// makeRoom evicts until an entry of this size fits, and allocates its bytes.
func (c *Cache) makeRoom(size int) (dima.Slice[byte], error) {
	room := c.limit - entryOverhead - size
	if room < 0 {
		return dima.Slice[byte]{}, ErrTooLarge
	}
	for c.stats.Bytes > room {
		c.evictOldest()
	}
	// The heap also counts rounding, half-empty blocks and values that readers
	// still hold, so it can reach the limit first.
	for {
		data, err := dima.NewSlice[byte](c.heap, size)
		if !errors.Is(err, dima.ErrLimit) {
			return data, err
		}
		if len(c.index) == 0 {
			return data, fmt.Errorf("%w: %w", ErrTooLarge, err)
		}
		c.evictOldest()
	}
}

// View lends the key's value to read, or returns false. No lock is held
// meanwhile, and the value outlives an eviction. read must not change or keep it.
func (c *Cache) View(key string, read func(value []byte)) bool {
	data := c.retain(key)
	if data.IsNil() {
		return false
	}
	defer data.Release()
	read(data.Get()[len(key):])
	return true
}

// retain marks the key as used, and returns a new reference to its data, or nil.
func (c *Cache) retain(key string) dima.Slice[byte] {
	hash := maphash.String(c.seed, key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if ref, ok := c.index[hash]; ok {
		if e := ref.Get(); string(e.data.Get()[:e.keyLen]) == key {
			c.stats.Hits++
			e.unlink()
			c.pushNewest(ref)
			return e.data.Retain()
		}
	}
	c.stats.Misses++
	return dima.Slice[byte]{}
}

// Stats returns the cache's statistics.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Entries = len(c.index)
	stats.HeldBytes = c.heap.Stats().HeldBytes + c.entries.Stats().HeldBytes
	return stats
}

func (c *Cache) evictOldest() {
	c.remove(c.ring.Get().prev)
	c.stats.Evictions++
}

func (c *Cache) remove(ref dima.Ref[entry]) {
	e := ref.Get()
	e.unlink()
	delete(c.index, e.hash)
	c.stats.Bytes -= len(e.data.Get()) + entryOverhead
	ref.Release()
}

func (c *Cache) pushNewest(ref dima.Ref[entry]) {
	e, ring := ref.Get(), c.ring.Get()
	e.prev, e.next = c.ring, ring.next
	ring.next.Get().prev = ref
	ring.next = ref
}

func (e *entry) unlink() {
	e.prev.Get().next = e.next
	e.next.Get().prev = e.prev
}
