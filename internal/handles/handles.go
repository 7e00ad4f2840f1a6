// Package handles is the table through which C memory names Go values. Any
// goroutine may use it, and it takes no lock.
package handles

import (
	"math"
	"math/bits"
	"sync/atomic"
)

// An ID is a generation above an index into the handle table. C stores
// only indexes, and only of entries that outlive what stores them.
type ID uint64

const nextGeneration = 1 << 32

type entry struct {
	state atomic.Uint64 // the generation, above the next free index while this one is free
	value any
}

// Past the first entries, chunk n holds the indexes that are n bits long, so the
// table grows without moving. Index 0 is never handed out.
var table struct {
	first  [1024]entry
	chunks [33]atomic.Pointer[[]entry]
	_      [64]byte // keeps the writes below away from readers of the above
	free   atomic.Uint64
	used   atomic.Uint64
}

// Index returns the part that C stores.
func (id ID) Index() uint32 { return uint32(id) }

func (id ID) matches(state uint64) bool { return (uint64(id)^state)/nextGeneration == 0 }

func (id ID) entry() *entry { return entryAt(id.Index()) }

// entryAt returns nil for an index that has no entry.
func entryAt(index uint32) *entry {
	if index < uint32(len(table.first)) {
		return &table.first[index]
	}
	chunk := table.chunks[bits.Len32(index)].Load()
	if chunk == nil {
		return nil
	}
	return &(*chunk)[int(index)-len(*chunk)]
}

// current is the handle that an index would be handed out as.
func current(index uint32) ID {
	if index == 0 {
		return 0
	}
	return ID(entryAt(index).state.Load()&^(nextGeneration-1) | uint64(index))
}

// Add returns a new ID for value, or 0 if the table is full.
func Add(value any) ID {
	for {
		// The list's top carries its generation, so a stale top fails the swap.
		id := ID(table.free.Load())
		if id == 0 {
			if id = fresh(); id != 0 {
				id.entry().value = value
			}
			return id
		}
		e := id.entry()
		if table.free.CompareAndSwap(uint64(id), uint64(current(uint32(e.state.Load())))) {
			e.value = value
			return id
		}
	}
}

func fresh() ID {
	index := table.used.Add(1)
	if index > math.MaxInt32 {
		return 0
	}
	length := bits.Len64(index)
	if entryAt(uint32(index)) == nil {
		chunk := make([]entry, 1<<(length-1))
		table.chunks[length].CompareAndSwap(nil, &chunk)
	}
	return ID(index)
}

// Delete reports false if id is already deleted.
func (id ID) Delete() bool {
	e := id.entry()
	if e == nil {
		return false
	}
	freed := id + nextGeneration
	generation := uint64(freed) &^ (nextGeneration - 1)
	state, top := e.state.Load(), table.free.Load()
	if !id.matches(state) || !e.state.CompareAndSwap(state, generation|top%nextGeneration) {
		return false
	}
	e.value = nil
	for !table.free.CompareAndSwap(top, uint64(freed)) {
		top = table.free.Load()
		e.state.Store(generation | top%nextGeneration)
	}
	return true
}

// Value returns what id was added with, or false if it is nil or deleted.
func (id ID) Value() (any, bool) {
	e := id.entry()
	if e == nil || id == 0 {
		return nil, false
	}
	value := e.value
	// Checking after the read means that a racing Delete cannot pass off a torn value.
	return value, id.matches(e.state.Load())
}

// At returns the value at an index that is in use.
func At(index uint32) any { return entryAt(index).value }

// Live counts the IDs that are not deleted, for tests.
func Live() (count int) {
	for index := range uint32(table.used.Load()) {
		if At(index+1) != nil {
			count++
		}
	}
	return count
}
