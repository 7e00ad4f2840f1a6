package dima

import (
	"sync/atomic"
	"unsafe"
)

// HeapOptions configures [NewHeap].
type HeapOptions struct {
	// LimitBytes bounds [Stats].HeldBytes. 0 is no limit.
	LimitBytes int
}

// A Heap holds counted arrays of any length and element type in C memory, until
// [Heap.Close]. Any goroutine may use it and its Slices.
type Heap struct {
	_ noCopy
	c *heap // nil once closed
	owner
	hasDrops atomic.Bool // whether Close must look at each array
}

// NewHeap returns an empty heap; nil opts are the defaults.
func NewHeap(opts *HeapOptions) (*Heap, error) {
	if opts == nil {
		opts = new(HeapOptions)
	}
	h := &Heap{owner: owner{subject: "a heap", isHeap: true, drop: profiled(dropArray)}}
	if opts.LimitBytes < 0 {
		return nil, failed("NewHeap", h.subject, ErrInvalidSize)
	}
	table, err := startTable()
	if err != nil {
		return nil, failed("NewHeap", h.subject, err)
	}
	var st status
	if h.c, st = cHeapCreate(&heapOptions{uintptr(opts.LimitBytes), testBacking}, h.register(true, table)); st != statusOK {
		h.handle.delete()
		return nil, failed("NewHeap", h.subject, st.err())
	}
	return h, nil
}

// Stats returns the heap's statistics: zeros once closed.
func (h *Heap) Stats() Stats {
	h.raceUse()
	if h.c == nil {
		return Stats{}
	}
	return cHeapStats(h.c)
}

// Trim gives every empty block back to the system. It panics with [ErrClosed].
func (h *Heap) Trim() {
	h.raceUse()
	if h.c == nil || h.closing {
		panic(h.closedError("Trim"))
	}
	cHeapTrim(h.c)
}

// Close drops the elements of every live array and frees the heap's memory, by
// the rules of [Pool.Close].
func (h *Heap) Close() error {
	if open, err := h.mayClose(h.c != nil); !open {
		return err
	}
	var doomed *head
	if h.hasDrops.Load() || debug {
		doomed = cHeapDoom(h.c)
	}
	h.close(doomed, func() {
		cHeapDestroy(h.c)
		h.c = nil
	})
	return nil
}

// A Slice is a counted reference to an array in a [Heap]. Like a [Ref], it is 64
// bits with no Go pointer, comparable, and checked. The zero Slice is nil.
type Slice[T any] struct {
	_     [0]*T
	slice ref
}

// NewSlice returns a reference to n zeroed values, with a count of 1. If *T is a
// [Dropper], the last release drops them, last to first.
//
// It fails with [ErrLimit], after which a cache can evict and try again, or with
// [ErrOutOfMemory], [ErrInvalidSize], [ErrGoPointer], [ErrNeedsDrop] or [ErrClosed].
func NewSlice[T any](h *Heap, n int) (s Slice[T], err error) {
	inlined(func() {
		info := keyOf((*T)(nil)).cachedInfo()
		if info != nil && info.isPlainInHeap && h.c != nil && uint(n) <= shortArray && !watched && !raceEnabled {
			size := uintptr(n) * unsafe.Sizeof(*new(T))
			if class := h.c.findClass(size); class != nil && class.mode == modeShared {
				if s.slice = class.popCached(size); s.slice != 0 {
					s.slice.slot().initArray(0, size)
					return
				}
			}
		}
		s.slice, err = h.newArray((*T)(nil), n)
	})
	return
}

// Get returns the elements, with cap equal to len. They are valid while a
// reference is held. It returns nil if s is nil, and panics with [ErrStaleRef]
// if s has been released.
func (s Slice[T]) Get() (elements []T) {
	inlinedPart(func() {
		if s.slice != 0 {
			found := s.slice.mustFind("Get", (*[]T)(nil))
			elements = unsafe.Slice((*T)(found.value()), found.arrayLen(unsafe.Sizeof(*new(T))))
		}
	})
	return
}

// Retain is [Ref.Retain] for a Slice.
func (s Slice[T]) Retain() Slice[T] {
	s.slice.retain((*[]T)(nil))
	return s
}

// Release is [Ref.Release] for a Slice.
func (s Slice[T]) Release() { s.slice.releaseArray((*[]T)(nil)) }

// IsNil reports whether s is the zero Slice. A Slice of length 0 is not nil.
func (s Slice[T]) IsNil() bool { return s.slice == 0 }

// The word before an array's header holds an index into dropTypes above its size
// in bytes. An array of zero-size elements is one word, which holds its length.

func (s *slot) arrayWord() *uint64 { return (*uint64)(unsafe.Add(unsafe.Pointer(s), -8)) }

func (s *slot) arraySize() uintptr { return uintptr(*s.arrayWord() % (1 << countBits)) }

func (s *slot) arrayDropIndex() uint64 { return *s.arrayWord() >> countBits }

func (s *slot) arrayLen(elementSize uintptr) uintptr {
	if elementSize == 0 {
		return *(*uintptr)(s.value())
	}
	return s.arraySize() / elementSize
}

func (s *slot) initArray(dropIndex uint32, size uintptr) {
	inlinedPart(func() {
		*s.arrayWord() = uint64(dropIndex)<<countBits | uint64(size)
		if size <= 16 && !watched { // the least that a slot holds, and no call
			*(*[16]byte)(s.value()) = [16]byte{}
		} else {
			clear(bytesAt(s.value(), size))
		}
		s.publish(slotShared | 1)
	})
}

func dropArray(value unsafe.Pointer) {
	s := slotOf(value)
	if index := s.arrayDropIndex(); index != 0 {
		info := dropTypeAt(index)
		info.dropElements(value, s.arrayLen(info.size))
	}
}

// findClass is dima_heap_find_class for the sizes that have a step.
func (c *heap) findClass(size uintptr) *head {
	step := (size + 15) / 16
	if size > fineSizes {
		step = fineSizes/16 + (size+127)/128
	}
	if step >= uintptr(len(c.byStep)) {
		return nil
	}
	return (*head)(atomic.LoadPointer((*unsafe.Pointer)(unsafe.Pointer(&c.byStep[step]))))
}

func (h *Heap) newArray(witness any, n int) (ref, error) {
	info := infoOf(witness)
	h.raceUse()
	size, ok := info.arraySize(n)
	switch {
	case h.c == nil || h.closing:
		return 0, h.closedError("NewSlice")
	case info.heapErr != nil:
		return 0, failed("NewSlice", h.subject, info.heapErr)
	case !ok:
		return 0, failed("NewSlice", h.subject, info.lengthError(n))
	case info.size == 0:
		size = wordSize
	}

	var r ref
	var s *slot
	class, st := h.c.findClass(size), statusOK
	if class == nil {
		class, st = cHeapOpenClass(h.c, size)
	}
	if st == statusOK {
		r, s, st = class.take(size)
	}
	if st != statusOK {
		return 0, failed("NewSlice", h.subject, st.err())
	}
	s.initArray(info.dropIndex, size)
	if info.size == 0 {
		*(*uintptr)(s.value()) = uintptr(n)
	}
	if info.drop != nil && !h.hasDrops.Load() {
		h.hasDrops.Store(true)
	}
	profileAdd(s)
	return r, nil
}

func (r ref) releaseArray(witness any) {
	inlined(func() {
		if b := r.block(); r.offset() < b.untouched && !watched && !raceEnabled {
			s := b.slot(r.offset())
			if header, word := s.header, *s.arrayWord(); r.hasStamp(header) && uint32(header) == slotShared|1 && word < 1<<countBits {
				if h := b.head; atomic.CompareAndSwapUint64(&s.header, header, header+freeShared) {
					h.giveShared(r, uintptr(word))
					return
				}
			}
		}
		if r != 0 {
			r.releaseSlowly(witness)
		}
	})
}
