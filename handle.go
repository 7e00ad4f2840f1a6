package dima

import (
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"sync/atomic"
)

// A Handle lets a value in C memory hold a Go value: a file, a string, a
// closure. The Go value stays reachable until [Handle.Delete]. A Handle is 64
// bits with no Go pointer, and any goroutine may use it. The zero Handle is nil.
type Handle[T any] struct {
	_      [0]*T
	handle handleID
}

// NewHandle returns a handle to v, which the caller must delete.
func NewHandle[T any](v T) Handle[T] { return Handle[T]{handle: addHandle(v)} }

// Get returns the value. It panics with [ErrStaleRef] if h is nil or deleted.
func (h Handle[T]) Get() T {
	entry := h.handle.entry()
	if entry == nil || h.handle == 0 {
		panic(staleHandle("Get", reflect.TypeFor[T]()))
	}
	boxed := entry.value
	// Checking after the read means that a racing Delete cannot pass off a torn value.
	if !h.handle.matches(entry.state.Load()) {
		panic(staleHandle("Get", reflect.TypeFor[T]()))
	}
	v, _ := boxed.(T) // fails only for a nil interface, which is T's zero
	return v
}

// Delete lets the Go value go. It does nothing if h is nil, and panics with
// [ErrStaleRef] if h is already deleted.
func (h Handle[T]) Delete() {
	if h.handle != 0 && !h.handle.delete() {
		panic(staleHandle("Delete", reflect.TypeFor[T]()))
	}
}

// IsNil reports whether h is the zero Handle.
func (h Handle[T]) IsNil() bool { return h.handle == 0 }

func staleHandle(op string, t reflect.Type) error {
	return failed(op, "Handle["+t.String()+"]", fmt.Errorf("%w: the handle is nil or deleted", ErrStaleRef))
}

// A handleID is a generation above an index into the handle table. C stores
// only indexes, and only of entries that outlive what stores them.
type handleID uint64

const nextGeneration = 1 << 32

type handleEntry struct {
	state atomic.Uint64 // the generation, above the next free index while this one is free
	value any
}

// Past the first entries, chunk n holds the indexes that are n bits long, so the
// table grows without moving. Index 0 is never handed out.
var handles struct {
	first  [1024]handleEntry
	chunks [33]atomic.Pointer[[]handleEntry]
	_      [64]byte // keeps the writes below away from readers of the above
	free   atomic.Uint64
	used   atomic.Uint64
}

func (id handleID) index() uint32 { return uint32(id) }

func (id handleID) matches(state uint64) bool { return (uint64(id)^state)/nextGeneration == 0 }

func (id handleID) entry() *handleEntry { return handleAt(id.index()) }

// handleAt returns nil for an index that has no entry.
func handleAt(index uint32) *handleEntry {
	if index < uint32(len(handles.first)) {
		return &handles.first[index]
	}
	chunk := handles.chunks[bits.Len32(index)].Load()
	if chunk == nil {
		return nil
	}
	return &(*chunk)[int(index)-len(*chunk)]
}

// currentHandle is the handle that an index would be handed out as.
func currentHandle(index uint32) handleID {
	if index == 0 {
		return 0
	}
	return handleID(handleAt(index).state.Load()&^(nextGeneration-1) | uint64(index))
}

func addHandle(value any) handleID {
	for {
		// The list's top carries its generation, so a stale top fails the swap.
		id := handleID(handles.free.Load())
		if id == 0 {
			id = freshHandle()
			id.entry().value = value
			return id
		}
		entry := id.entry()
		if handles.free.CompareAndSwap(uint64(id), uint64(currentHandle(uint32(entry.state.Load())))) {
			entry.value = value
			return id
		}
	}
}

func freshHandle() handleID {
	index := handles.used.Add(1)
	if index > math.MaxInt32 {
		panic(failed("NewHandle", "the handle table", ErrLimit))
	}
	length := bits.Len64(index)
	if handleAt(uint32(index)) == nil {
		chunk := make([]handleEntry, 1<<(length-1))
		handles.chunks[length].CompareAndSwap(nil, &chunk)
	}
	return handleID(index)
}

// delete reports false if id is already deleted.
func (id handleID) delete() bool {
	entry := id.entry()
	if entry == nil {
		return false
	}
	freed := id + nextGeneration
	generation := uint64(freed) &^ (nextGeneration - 1)
	state, top := entry.state.Load(), handles.free.Load()
	if !id.matches(state) || !entry.state.CompareAndSwap(state, generation|top%nextGeneration) {
		return false
	}
	entry.value = nil
	for !handles.free.CompareAndSwap(top, uint64(freed)) {
		top = handles.free.Load()
		entry.state.Store(generation | top%nextGeneration)
	}
	return true
}
