package dima

import (
	"fmt"
	"unsafe"

	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
	"github.com/dima/dima/internal/typeinfo"
)

// Clone returns a new array with the elements of src, which it takes over: they are
// dropped or released with it. Clone(h, []byte(text)) copies a string once. It fails as [NewSlice] does.
func Clone[T any](h *Heap, src []T) (Slice[T], error) {
	r, err := h.reshape("Clone", typeinfo.Of((*T)(nil)), 0, len(src), unsafe.Pointer(unsafe.SliceData(src)))
	return Slice[T]{slice: r}, err
}

// Len returns the number of elements: 0 if s is nil. It panics with [ErrStaleRef] if s has been released.
func (s Slice[T]) Len() int {
	if s.slice == 0 {
		return 0
	}
	return int(arrayLen(mustFind(s.slice, "Len", (*[]T)(nil)), unsafe.Sizeof(*new(T))))
}

// Append consumes s, which may be nil, and returns its successor with the values
// added: in place if there is room, else the elements move, undropped. It takes
// amortised constant time for each value, and the values may lie in s.
//
// It fails as [NewSlice] does, and with [ErrOtherOwners] if s has more than one
// reference, [ErrForeignPointer] if s is another heap's, or [ErrStaleRef]. Then it
// returns s, unchanged, and the values are still the caller's.
func (s Slice[T]) Append(h *Heap, values ...T) (_ Slice[T], err error) {
	hot.Inlined(func() {
		var end unsafe.Pointer
		if uint(len(values)) <= typeinfo.ShortArray && !instrument.Race && !instrument.Watched && typeinfo.Unpadded.Has((*T)(nil)) {
			bytes := uintptr(len(values)) * unsafe.Sizeof(*new(T))
			if end = h.extendInPlace(s.slice, bytes); end == nil {
				if moved := h.extendFromCache(s.slice, unsafe.Pointer(unsafe.SliceData(values)), bytes); moved != 0 {
					s.slice = moved
					return
				}
			}
		}
		switch {
		case end == nil:
			s.slice, err = h.extend((*T)(nil), s.slice, unsafe.Pointer(unsafe.SliceData(values)), len(values))
		case len(values) == 1:
			*(*T)(end) = values[0]
		default:
			copy(unsafe.Slice((*T)(end), len(values)), values)
		}
	})
	return s, err
}

// extendInPlace adds bytes to r's array and returns them, or nil if there is more to do.
func (h *Heap) extendInPlace(r hot.Ref, bytes uintptr) (end unsafe.Pointer) {
	inlinedStep(func() {
		if b := r.Block(); b.Covers(r) {
			s, class := b.Slot(r), b.Head
			if word := s.Array(); s.Header.HasStampOf(r) && s.Header.HasOneOwner() && class.Account == h.account &&
				*word+hot.ArrayWord(bytes) <= hot.ArrayWord(class.TypeSize) {
				end = unsafe.Add(s.Value(), *word)
				*word += hot.ArrayWord(bytes)
				h.countBytes(class, bytes)
			}
		}
	})
	return end
}

// extendFromCache moves r's array, which may be nil, to a cached slot of an unshared heap
// and adds bytes from values. It returns 0 if there is more to do.
func (h *Heap) extendFromCache(r hot.Ref, values unsafe.Pointer, bytes uintptr) hot.Ref {
	var kept []byte
	room := bytes
	if r != 0 {
		s, class := r.Find(), r.Block().Head
		if s == nil || !s.Header.IsPlainAndSole() || class.Account != h.account || s.Array().DropIndex() != 0 {
			return 0
		}
		kept = hot.BytesAt(s.Value(), s.Array().Size())
		room = max(class.NextSize, uintptr(len(kept))+bytes)
	}
	if h.heap == nil {
		return 0
	}
	class, size := h.heap.Class(room), uintptr(len(kept))+bytes
	if class == nil || !class.IsReady() {
		return 0
	}
	moved := class.Pop(size)
	s := moved.Slot()
	*s.Array() = hot.NewArrayWord(0, size)
	whole := hot.BytesAt(s.Value(), size)
	copy(whole[copy(whole, kept):], hot.BytesAt(values, bytes))
	s.Publish(hot.Unshared)
	releaseInline(r, (*arrayElement)(nil), true)
	return moved
}

func (h *Heap) countBytes(class *hot.Head, bytes uintptr) {
	if h.shared {
		class.CountBytesShared(bytes)
	} else {
		class.CountBytes(bytes)
	}
}

// Resize consumes s, which may be nil, and returns its successor with n elements. New
// ones are zero, and those it cuts off are dropped, last to first. If one of those
// Drops panics, s is still the caller's, with n elements. It fails as [Slice.Append]
// does, but never for want of memory when it shrinks.
func (s Slice[T]) Resize(h *Heap, n int) (_ Slice[T], err error) {
	s.slice, err = h.resize((*T)(nil), s.slice, n)
	return s, err
}

// soleLen returns the length of r's array, which may be nil, if the caller may change that.
func (h *Heap) soleLen(op string, witness any, info *typeinfo.Info, r hot.Ref) (int, error) {
	if err := h.refusal(op); err != nil || r == 0 {
		return 0, err
	}
	s := r.Find()
	switch {
	case s == nil || !s.Load().IsLive():
		return 0, stale(r, op, witness)
	case r.Block().Head.Account != h.account:
		return 0, failed(op, h.subject, fmt.Errorf("%w: the array is another heap's", ErrForeignPointer))
	case s.Array().DropIndex() != info.DropIndex:
		return 0, failed(op, h.subject, fmt.Errorf("%w: the array's elements are not of type %s", ErrForeignPointer, info.Name))
	case s.Load().Count() != 1:
		return 0, failed(op, h.subject, ErrOtherOwners)
	}
	return int(arrayLen(s, info.Size)), nil
}

// extend returns r's successor, with count values added. On an error it returns r.
func (h *Heap) extend(witness any, r hot.Ref, values unsafe.Pointer, count int) (hot.Ref, error) {
	info := typeinfo.Of(witness)
	length, err := h.soleLen("Append", witness, info, r)
	if err != nil {
		return r, err
	}
	return h.reshape("Append", info, r, length+count, values)
}

func (h *Heap) resize(witness any, r hot.Ref, n int) (hot.Ref, error) {
	info := typeinfo.Of(witness)
	length, err := h.soleLen("Resize", witness, info, r)
	if err != nil {
		return r, err
	}
	if 0 <= n && n < length && info.DropIndex != 0 {
		h.cut(info, r, n, length)
		if now, err := h.soleLen("Resize", witness, info, r); err != nil || now != n {
			return r, nil // a Drop has taken a reference, or given up the caller's
		}
	}
	return h.reshape("Resize", info, r, n, nil)
}

// cut shortens an array in place, and then drops the elements beyond. Meanwhile it
// holds a reference, so that no Drop can free or grow the array.
func (h *Heap) cut(info *typeinfo.Info, r hot.Ref, n, length int) {
	s := r.Slot()
	size, oldSize := max(uintptr(n)*info.Size, emptyElementsSize(info)), s.Array().Size()
	retainSlowly(r, (*arrayElement)(nil))
	h.cutting.Add(1)
	defer func() {
		watchResize(s, oldSize, size)
		h.cutting.Add(-1)
		release(r, (*arrayElement)(nil))
	}()
	h.setSize(info, r, size, n)
	dropElements(elementDrop(info), unsafe.Add(s.Value(), uintptr(n)*info.Size), info.Size, uintptr(length-n))
}

func (h *Heap) setSize(info *typeinfo.Info, r hot.Ref, size uintptr, n int) {
	s := r.Slot()
	h.countBytes(r.Block().Head, size-s.Array().Size())
	*s.Array() = hot.NewArrayWord(info.DropIndex, size)
	setEmptyElements(info, s, n)
}

// watchResize tells a tool where an array now ends.
func watchResize(s *hot.Slot, oldSize, size uintptr) {
	if instrument.Watched {
		cWatchResize((*byte)(s.Value()), oldSize, size)
	}
}

// reshape gives r's array, which may be nil, n elements. New ones are copied from
// values, or are zero if that is nil. On an error it returns r.
func (h *Heap) reshape(op string, info *typeinfo.Info, r hot.Ref, n int, values unsafe.Pointer) (hot.Ref, error) {
	size, err := h.arraySize(op, info, n)
	if err != nil {
		return r, err
	}
	var class *hot.Head
	var kept uintptr
	if r != 0 {
		class, kept = r.Block().Head, min(size, r.Slot().Array().Size())
	}
	written := kept
	if values != nil {
		written = size
	}
	fill := func(s *hot.Slot) {
		if values != nil && info.Size != 0 {
			copy(hot.BytesAt(s.Value(), size)[kept:], hot.BytesAt(values, size-kept))
			info.ClearGaps(unsafe.Add(s.Value(), kept), int((size-kept)/info.Size))
		}
	}

	// C has set each class's NextSize and LeastSize.
	fits := r != 0 && size <= class.TypeSize
	if !fits || size < class.LeastSize {
		moved, status := hot.Ref(0), hot.Limit
		if r != 0 && !fits && size < class.NextSize {
			moved, status = h.takeArray(info, class.NextSize, size, written)
		}
		if status != hot.OK { // near a limit, the room to grow further is done without
			moved, status = h.takeArray(info, size, size, written)
		}
		if status == hot.OK {
			fill(moved.Slot())
			setEmptyElements(info, moved.Slot(), n)
			h.moveArray(r, moved, kept)
			return moved, nil
		}
		if !fits {
			return r, failed(op, h.subject, errorOf(status))
		}
	}
	s := r.Slot()
	watchResize(s, s.Array().Size(), size)
	clear(hot.BytesAt(s.Value(), size)[written:])
	fill(s)
	h.setSize(info, r, size, n)
	return r, nil
}

// moveArray publishes to with the first bytes of from, which may be nil, and frees that undropped.
func (h *Heap) moveArray(from, to hot.Ref, bytes uintptr) {
	if from == 0 {
		h.publish(to)
		return
	}
	old := from.Slot()
	copy(hot.BytesAt(to.Slot().Value(), bytes), hot.BytesAt(old.Value(), bytes))
	h.publish(to)
	*old.Array() = hot.NewArrayWord(0, old.Array().Size())
	release(from, (*arrayElement)(nil))
}
