package dima

import (
	"iter"
	"sync/atomic"

	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
)

// HeapOptions configures [NewHeap].
type HeapOptions struct {
	// LimitBytes bounds [Stats].HeldBytes. 0 is no limit.
	LimitBytes int
	// Unshared gives the heap and its Slices to one goroutine at a time, which
	// saves the atomic operations.
	Unshared bool
}

// A Heap holds counted arrays of any length and element type in C memory, until
// [Heap.Close]. Unless it is Unshared, any goroutine may use it and its Slices.
type Heap struct {
	_ noCopy
	owner
	hasDrops  atomic.Bool // whether Close must look at each array
	allocator Allocator
}

// NewHeap returns an empty heap; nil opts are the defaults.
func NewHeap(opts *HeapOptions) (*Heap, error) {
	if opts == nil {
		opts = new(HeapOptions)
	}
	h := &Heap{owner: owner{subject: "a heap", drop: dropArray}}
	h.allocator.heap = h
	if opts.LimitBytes < 0 {
		return nil, failed("NewHeap", h.subject, ErrInvalidSize)
	}
	options := hot.HeapOptions{LimitBytes: uintptr(opts.LimitBytes), Backing: instrument.Backing, Unshared: opts.Unshared}
	err := h.open(!opts.Unshared, func(host *hot.Host) (*hot.Account, hot.Status) {
		var status hot.Status
		if h.heap, status = cHeapCreate(&options, host); status != hot.OK {
			return nil, status
		}
		return h.heap.Account, status
	})
	if err != nil {
		return nil, failed("NewHeap", h.subject, err)
	}
	return h, nil
}

// Stats returns the heap's statistics: zeros once closed.
func (h *Heap) Stats() Stats { return h.stats() }

// Trim gives every empty block back to the system. It panics with [ErrClosed].
func (h *Heap) Trim() { h.trim() }

// Evacuate makes room for an array of that many bytes in a heap at its limit.
// Values never move, so their owner must help. It yields the arrays in the emptiest
// blocks, as bytes whatever their type. The owner releases each, after copying it if
// the heap has room. Nothing new goes into those blocks meanwhile, and when the loop
// ends the emptied ones are freed.
//
// Each array is borrowed: the loop holds a reference to it for its turn. In a shared
// heap it may be one that another goroutine has only just made, and growing it during
// its turn fails with [ErrOtherOwners]. Evacuate panics with [ErrClosed], and with
// [ErrInvalidSize] if bytes is negative.
func (h *Heap) Evacuate(bytes int) iter.Seq[Slice[byte]] {
	return func(yield func(Slice[byte]) bool) {
		if h.mustBeOpen("Evacuate"); bytes < 0 {
			panic(failed("Evacuate", h.subject, ErrInvalidSize))
		}
		var at hot.Evacuation
		cEvacuationBegin(h.heap, uintptr(bytes), &at)
		defer func() {
			if h.heap != nil {
				cEvacuationEnd(h.heap, &at)
			}
		}()
		h.lendEach("Evacuate", (*[]byte)(nil), func() hot.Ref { return cEvacuationRetainNext(h.heap, &at) },
			func(r hot.Ref) bool { return yield(Slice[byte]{slice: r}) })
	}
}

// Close drops the elements of every live array and frees the heap's memory, by
// the rules of [Pool.Close].
func (h *Heap) Close() error { return h.close(h.hasDrops.Load()) }
