package dima

import (
	"fmt"
	"unsafe"

	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
	"github.com/dima/dima/internal/typeinfo"
)

// Append is the built-in append, with the stack in place of the Go heap. If dst has
// no room, it grows in place where it ends at the top, and otherwise moves there with
// room to spare. The result is valid until a roll-back passes this call.
//
// It panics as [Alloc] does, and with [ErrHasDrop] if *T is a [Dropper].
func Append[T any](s *Stack, dst []T, values ...T) []T {
	hot.Inlined(func() {
		length, size := len(dst), unsafe.Sizeof(*new(T))
		if c := s.c; len(values) == 1 && !instrument.Race && c != nil {
			if typeinfo.Assignable.Has((*T)(nil)) {
				if length < cap(dst) {
					dst = dst[:length+1]
					dst[length] = values[0]
					return
				}
				first := unsafe.SliceData(dst)
				if end := uintptr(unsafe.Pointer(first)) + uintptr(length)*size; end == c.Top && c.Fits(end+size) {
					c.Top = end + size
					*(*T)(clearForAssignment[T](end)) = values[0]
					dst = sliceOf(first, length+1)
					return
				}
			}
		}
		first, room := s.mustAppend((*T)(nil), unsafe.Pointer(unsafe.SliceData(dst)), length, cap(dst),
			unsafe.Pointer(unsafe.SliceData(values)), len(values))
		dst = sliceOf((*T)(first), room)[:length+len(values)]
	})
	return dst
}

// sliceOf is unsafe.Slice, for arguments that need none of its checks.
func sliceOf[T any](first *T, length int) []T {
	return *(*[]T)(unsafe.Pointer(&struct {
		first    *T
		len, cap int
	}{first, length, length}))
}

// mustAppend returns where the slice now begins, and its capacity.
func (s *Stack) mustAppend(witness any, first unsafe.Pointer, length, room int, values unsafe.Pointer, count int) (unsafe.Pointer, int) {
	info := typeinfo.Of(witness)
	first, room, err := s.reserve(info, first, length, room, count)
	if err != nil {
		panic(s.failed("Append", err))
	}
	if bytes := uintptr(count) * info.Size; bytes != 0 {
		end := unsafe.Add(first, uintptr(length)*info.Size)
		if copy(hot.BytesAt(end, bytes), hot.BytesAt(values, bytes)); info.HasGaps() {
			info.ClearGaps(end, count)
		}
	}
	return first, room
}

// reserve gives a slice room for more values, and returns where it then begins and its
// capacity. The caller fills those values; any capacity beyond them is zero.
func (s *Stack) reserve(info *typeinfo.Info, first unsafe.Pointer, length, room, more int) (unsafe.Pointer, int, error) {
	n := length + more
	size, ok := info.ArraySize(n)
	switch err := s.refusal(); {
	case err != nil:
		return nil, 0, err
	case info.StackErr != nil:
		return nil, 0, info.StackErr
	case info.Drop != nil:
		return nil, 0, fmt.Errorf("%w: %s; use a Slice, or Copy once it is whole", ErrHasDrop, info.Name)
	case n <= room && ok:
		return first, room, nil
	case !ok:
		return nil, 0, lengthError(info, n)
	}
	if held := uintptr(room) * info.Size; uintptr(first)+held == s.c.Top && size-held <= s.c.End-s.c.Top {
		_, err := s.bump(info, size-held, 1, 0)
		return first, n, err
	}

	const leastMoved = 8
	if room = n; length > 0 && size < hot.MaxSize/leastMoved {
		room = max(n, 2*length, leastMoved)
	}
	address, err := s.bump(info, uintptr(room)*info.Size, info.Align, 0)
	if err != nil && room > n { // a nearly full stack does without the room to spare
		room = n
		address, err = s.bump(info, size, info.Align, 0)
	}
	if err != nil {
		return nil, 0, err
	}
	moved := hot.BytesAt(hot.PointerAt(address), uintptr(room)*info.Size)
	if length > 0 {
		copy(moved, hot.BytesAt(first, uintptr(length)*info.Size))
		clear(moved[size:])
	}
	return hot.PointerAt(address), room, nil
}

// SpanOf returns a link to elements, such as those that [Append] has gathered. It
// panics with [ErrForeignPointer] unless they are empty, or all live in s.
func SpanOf[T any](s *Stack, elements []T) Span[T] {
	if len(elements) == 0 {
		return Span[T]{}
	}
	size := uintptr(len(elements)) * unsafe.Sizeof(elements[0])
	return Span[T]{first: s.mustHold("SpanOf", unsafe.Pointer(&elements[0]), size, ([]T)(nil)), len: len(elements)}
}
