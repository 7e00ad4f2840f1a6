package gopool

import (
	"math"
	"math/bits"
	"unsafe"
)

// recordBytes is what dima charges for a Drop. It is charged here too, so that
// the same values fit and the offsets agree.
const recordBytes = 16

// A Stack holds pointer-free values of any type in one buffer, and drops them
// newest first when it rolls back. It belongs to one goroutine at a time.
type Stack struct {
	base     unsafe.Pointer
	top      uintptr
	end      uintptr // top stays below it: capacity + 1, or 0 when closed or rolling back
	capacity uintptr
	drops    []dropRecord
	marks    []mark // the markers that are still good, by rising offset
	serial   uint64 // of the latest mark
	isHalf   bool
}

type dropRecord struct {
	drop              func(value unsafe.Pointer)
	first, size, left uintptr
}

type mark struct {
	offset uintptr
	serial uint64
}

// A Marker is a place that its stack can roll back to, any number of times.
type Marker struct {
	stack *Stack
	index int
	mark
}

// Offset returns the index of the first byte that was unused when m was taken.
func (m Marker) Offset() int { return int(m.offset) }

// NewStack returns an empty stack of capacity bytes.
func NewStack(capacity int) (*Stack, error) {
	if capacity < 0 || capacity > math.MaxInt/2 {
		return nil, ErrInvalidSize
	}
	// The spare word keeps a zero-size value at the very top inside the buffer.
	buffer := make([]uint64, (capacity+7)/8+1)
	return &Stack{base: unsafe.Pointer(&buffer[0]), end: uintptr(capacity) + 1, capacity: uintptr(capacity)}, nil
}

// Alloc copies v onto the stack. It panics with the error that [TryAlloc] would return.
func Alloc[T any](s *Stack, v T) *T {
	return inline(func() *T {
		id := idOf[T]()
		offset := alignUp(s.top, unsafe.Alignof(v))
		var p *T
		if end := offset + unsafe.Sizeof(v); end < s.end && bumpOnly[id.place()].Load() == uintptr(id) {
			s.top = end
			p = (*T)(unsafe.Add(s.base, offset))
		} else {
			p = mustPlace[T](s, 1)
		}
		*p = v
		return p
	})
}

// inline gets a body past the inlining budget, which does not count closures.
func inline[T any](body func() *T) *T { return body() }

func alignUp(offset, align uintptr) uintptr { return (offset + align - 1) &^ (align - 1) }

// TryAlloc is [Alloc], but returns [ErrStackFull], [ErrGoPointer], [ErrReentrant]
// or [ErrClosed]. Then v is not dropped.
func TryAlloc[T any](s *Stack, v T) (*T, error) {
	p, err := place[T](s, 1)
	if err == nil {
		*p = v
	}
	return p, err
}

// MakeSlice puts n zeroed values on the stack, with cap equal to len. They drop
// last to first. It panics as [Alloc] does, and with [ErrInvalidSize].
func MakeSlice[T any](s *Stack, n int) []T {
	values := unsafe.Slice(mustPlace[T](s, n), n)
	clear(values)
	return values
}

func mustPlace[T any](s *Stack, n int) *T {
	p, err := place[T](s, n)
	if err != nil {
		panic(err)
	}
	return p
}

// place makes room for n values and records their Drop.
func place[T any](s *Stack, n int) (*T, error) {
	t, size := traitsOf[T](), unsafe.Sizeof(*new(T))
	offset := alignUp(s.top, unsafe.Alignof(*new(T)))
	needsRecord := t.drop != nil && n != 0
	if needsRecord {
		offset = alignUp(s.top+recordBytes, 8)
	}
	overflow, bytes := bits.Mul(uint(n), uint(size))
	switch {
	case s.end == 0:
		return nil, s.refusal()
	case t.hasPointers:
		return nil, ErrGoPointer
	case n < 0 || overflow != 0 || bytes > math.MaxInt/2:
		return nil, ErrInvalidSize
	case offset+uintptr(bytes) >= s.end:
		return nil, ErrStackFull
	}
	s.top = offset + uintptr(bytes)
	if needsRecord {
		s.drops = append(s.drops, dropRecord{t.drop, offset, size, uintptr(n)})
	}
	return (*T)(unsafe.Add(s.base, offset)), nil
}

// refusal returns why the stack cannot change now, or nil.
func (s *Stack) refusal() error {
	switch {
	case s.end != 0:
		return nil
	case s.base == nil:
		return ErrClosed
	}
	return ErrReentrant
}

func (s *Stack) mustBeIdle() {
	if err := s.refusal(); err != nil {
		panic(err)
	}
}

// Marker returns the current top.
func (s *Stack) Marker() Marker {
	if s.base == nil {
		panic(ErrClosed)
	}
	if len(s.marks) == 0 || s.marks[len(s.marks)-1].offset != s.top {
		s.serial++
		s.marks = append(s.marks, mark{s.top, s.serial})
	}
	last := len(s.marks) - 1
	return Marker{s, last, s.marks[last]}
}

func (s *Stack) accepts(m Marker) bool {
	return m.stack == s && m.index < len(s.marks) && s.marks[m.index] == m.mark
}

// ResetTo drops every value above m, newest first. If m is from another stack,
// or an earlier reset went below it, ResetTo panics with [ErrBadMarker].
func (s *Stack) ResetTo(m Marker) {
	s.mustBeIdle()
	if !s.accepts(m) {
		panic(ErrBadMarker)
	}
	s.rollBack(m.offset)
}

// Reset drops every value, newest first.
func (s *Stack) Reset() {
	s.mustBeIdle()
	s.rollBack(0)
}

// Scope runs f, then rolls back what f allocated, on a panic too, unless f
// itself went lower.
func (s *Stack) Scope(f func()) {
	s.mustBeIdle()
	m := s.Marker()
	entered := false
	finish(func() {
		if !entered {
			entered = true
			f()
		}
		if s.end != 0 && s.accepts(m) {
			s.rollBack(m.offset)
		}
	})
}

func (s *Stack) rollBack(offset uintptr) {
	if !s.hasDropsAbove(offset) {
		s.rewind(offset)
		return
	}
	s.end = 0
	finish(func() {
		s.dropDownTo(offset)
		s.end = s.capacity + 1
		s.rewind(offset)
	})
}

func (s *Stack) hasDropsAbove(offset uintptr) bool {
	return len(s.drops) > 0 && s.drops[len(s.drops)-1].first > offset
}

func (s *Stack) dropDownTo(offset uintptr) {
	for s.hasDropsAbove(offset) {
		last := len(s.drops) - 1
		record := &s.drops[last]
		if record.left--; record.left == 0 {
			s.drops = s.drops[:last]
		}
		record.drop(unsafe.Add(s.base, record.first+record.left*record.size))
	}
}

func (s *Stack) rewind(offset uintptr) {
	s.top = offset
	for len(s.marks) > 0 && s.marks[len(s.marks)-1].offset > offset {
		s.marks = s.marks[:len(s.marks)-1]
	}
}

// Len returns the bytes in use: 0 once closed.
func (s *Stack) Len() int { return int(s.top) }

// Cap returns the capacity in bytes: 0 once closed.
func (s *Stack) Cap() int { return int(s.capacity) }

// Close drops every value, newest first. A second Close does nothing. Half of a
// [DoubleEndedStack] returns [ErrCloseHalf].
func (s *Stack) Close() error {
	if s.isHalf {
		return ErrCloseHalf
	}
	return closeInTurn(s)
}

func closeInTurn(stacks ...*Stack) error {
	for _, s := range stacks {
		if s.base != nil && s.end == 0 {
			return ErrReentrant
		}
	}
	finish(func() {
		for _, s := range stacks {
			s.end = 0
			s.dropDownTo(0)
		}
		for _, s := range stacks {
			*s = Stack{isHalf: s.isHalf}
		}
	})
	return nil
}
