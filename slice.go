package dima

import (
	"unsafe"

	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
	"github.com/dima/dima/internal/typeinfo"
)

// A Slice is a counted reference to an array in a [Heap]. Like a [Ref], it is 64
// bits with no Go pointer, comparable, and checked. The zero Slice is nil.
//
// If *T is a [Dropper], the last release drops the elements, last to first. If T is
// itself a Ref, Slice or [Handle], the array owns them, and releases or deletes them.
type Slice[T any] struct {
	_     [0]*T
	slice hot.Ref
}

// NewSlice returns a reference to n zeroed values, with a count of 1.
//
// It fails with [ErrLimit], after which [Heap.Evacuate] can make room, or with
// [ErrOutOfMemory], [ErrInvalidSize], [ErrGoPointer], [ErrNeedsDrop] or [ErrClosed].
func NewSlice[T any](h *Heap, n int) (s Slice[T], err error) {
	hot.Inlined(func() {
		if !instrument.Race && h.heap != nil && uint(n) <= typeinfo.ShortArray && typeinfo.PlainInHeap.Has((*T)(nil)) {
			s.slice = h.popArray(uintptr(n) * unsafe.Sizeof(*new(T)))
		}
		if s.slice == 0 {
			s.slice, err = h.reshape("NewSlice", typeinfo.Of((*T)(nil)), 0, n, nil)
		}
	})
	return s, err
}

// popArray returns size zeroed bytes from a cache, or 0 if that has none.
func (h *Heap) popArray(size uintptr) (r hot.Ref) {
	inlinedStep(func() {
		class := h.heap.Class(size)
		if class == nil {
			return
		}
		if class.IsReady() {
			r = class.Pop(size)
		} else if !h.shared {
			return
		} else if r = class.TakeShared(size); r == 0 {
			return
		}
		s := r.Slot()
		*s.Array() = hot.NewArrayWord(0, size)
		if size <= 16 { // the least that a slot holds, and no call
			*(*[16]byte)(s.Value()) = [16]byte{}
		} else {
			clear(hot.BytesAt(s.Value(), size))
		}
		s.Publish(h.birth)
	})
	return r
}

// Get returns the elements, with cap equal to len. They are valid while a
// reference is held. It returns nil if s is nil, and panics with [ErrStaleRef]
// if s has been released.
func (s Slice[T]) Get() (elements []T) {
	hot.Inlined(func() {
		if s.slice != 0 {
			found := mustFind(s.slice, "Get", (*[]T)(nil))
			elements = unsafe.Slice((*T)(found.Value()), arrayLen(found, unsafe.Sizeof(*new(T))))
		}
	})
	return elements
}

// Retain is [Ref.Retain] for a Slice.
func (s Slice[T]) Retain() Slice[T] {
	retain(s.slice, (*[]T)(nil))
	return s
}

// Release is [Ref.Release] for a Slice.
func (s Slice[T]) Release() { releaseInline(s.slice, (*[]T)(nil), true) }

// IsNil reports whether s is the zero Slice. A Slice of length 0 is not nil.
func (s Slice[T]) IsNil() bool { return s.slice == 0 }

// An array of zero-size elements is one word, which holds its length.
func arrayLen(s *hot.Slot, elementSize uintptr) uintptr {
	if elementSize == 0 {
		return *(*uintptr)(s.Value())
	}
	return s.Array().Size() / elementSize
}

func emptyElementsSize(info *typeinfo.Info) uintptr {
	if info.Size == 0 {
		return hot.WordSize
	}
	return 0
}

func setEmptyElements(info *typeinfo.Info, s *hot.Slot, n int) {
	if info.Size == 0 {
		*(*uintptr)(s.Value()) = uintptr(n)
	}
}

// arraySize returns the bytes that n elements take, or why the heap cannot hold them.
func (h *Heap) arraySize(op string, info *typeinfo.Info, n int) (uintptr, error) {
	size, ok := info.ArraySize(n)
	switch err := h.refusal(op); {
	case err != nil:
		return 0, err
	case info.HeapErr != nil:
		return 0, failed(op, h.subject, info.HeapErr)
	case !ok:
		return 0, failed(op, h.subject, lengthError(info, n))
	}
	return max(size, emptyElementsSize(info)), nil
}

// takeArray returns an array of size bytes in a slot that holds room, with the bytes
// from kept on cleared. The caller fills the others, and publishes it.
func (h *Heap) takeArray(info *typeinfo.Info, room, size, kept uintptr) (hot.Ref, hot.Status) {
	class := h.heap.Class(room)
	if class == nil {
		if status := cHeapOpenClass(h.heap, room); status != hot.OK {
			return 0, status
		}
		class = h.heap.Class(room)
	}
	r, status := take(class, size)
	if status != hot.OK {
		return 0, status
	}
	s := r.Slot()
	*s.Array() = hot.NewArrayWord(info.DropIndex, size)
	if kept < size && !r.Block().Zeroed {
		clear(hot.BytesAt(s.Value(), size)[kept:])
	}
	if info.DropIndex != 0 && !h.hasDrops.Load() {
		h.hasDrops.Store(true)
	}
	return r, hot.OK
}

func (h *Heap) publish(r hot.Ref) {
	r.Slot().Publish(h.birth)
	instrument.Born(r.Slot().Value())
}

// elementDrop returns what ends one element of a type that has a DropIndex.
func elementDrop(info *typeinfo.Info) typeinfo.DropFunc {
	switch {
	case info.Drop != nil:
		return info.Drop
	case info.Counted == typeinfo.Deleted:
		return func(element unsafe.Pointer) { (*Handle[arrayElement])(element).Delete() }
	}
	return func(element unsafe.Pointer) {
		if r := *(*hot.Ref)(element); r != 0 {
			release(r, (*arrayElement)(nil))
		}
	}
}

// arrayElement stands for the type that an array's own references point to, in errors.
type arrayElement struct{}

func dropArray(value unsafe.Pointer) {
	s := hot.SlotOf(value)
	if index := s.Array().DropIndex(); index != 0 {
		info := typeinfo.At(index)
		dropElements(elementDrop(info), value, info.Size, arrayLen(s, info.Size))
	}
}
