package main

import (
	"bytes"
	"sync"
)

// A goCache is Cache on the Go heap: the benchmarks' peer and the tests' model.
type goCache struct {
	limit int

	mu    sync.Mutex
	index map[string]*goEntry
	ring  goEntry
	stats Stats
}

type goEntry struct {
	prev, next *goEntry
	key        string
	value      []byte
}

func newGoCache(limit int) *goCache {
	c := &goCache{limit: limit, index: map[string]*goEntry{}}
	c.ring.prev, c.ring.next = &c.ring, &c.ring
	return c
}

func (c *goCache) Set(key string, value []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, ok := c.index[key]; ok {
		c.remove(old)
	}
	charge := len(key) + len(value) + entryOverhead
	if charge > c.limit {
		return ErrTooLarge
	}
	for c.stats.Bytes > budgetOf(c.limit)-charge && len(c.index) > 0 {
		c.remove(c.ring.prev)
		c.stats.Evictions++
	}
	e := &goEntry{key: key, value: bytes.Clone(value)}
	c.pushNewest(e)
	c.index[key] = e
	c.stats.Bytes += charge
	return nil
}

func (c *goCache) View(key string, read func(value []byte)) bool {
	c.mu.Lock()
	e, ok := c.index[key]
	if !ok {
		c.stats.Misses++
		c.mu.Unlock()
		return false
	}
	c.stats.Hits++
	e.unlink()
	c.pushNewest(e)
	c.mu.Unlock()
	read(e.value)
	return true
}

func (c *goCache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Entries = len(c.index)
	return stats
}

func (c *goCache) remove(e *goEntry) {
	e.unlink()
	delete(c.index, e.key)
	c.stats.Bytes -= len(e.key) + len(e.value) + entryOverhead
}

func (c *goCache) pushNewest(e *goEntry) {
	e.prev, e.next = &c.ring, c.ring.next
	e.prev.next, e.next.prev = e, e
}

func (e *goEntry) unlink() { e.prev.next, e.next.prev = e.next, e.prev }
