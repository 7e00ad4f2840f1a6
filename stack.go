package dima

import (
	"fmt"
	"unsafe"

	"github.com/dima/dima/internal/handles"
	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
	"github.com/dima/dima/internal/typeinfo"
)

// StackOptions configures [NewStack] and [NewDoubleEndedStack].
type StackOptions struct {
	// Grow adds a segment when the stack is full. Values never move.
	Grow bool
	// LimitBytes bounds [Stack.Cap]. 0 is no limit.
	LimitBytes int
}

// A Stack holds values of any type in C memory, and drops them newest first when
// it rolls back. It belongs to one goroutine at a time.
//
// While it rolls back, allocating on it, resetting it and closing it are refused
// with [ErrReentrant]. Once it is closed they are refused with [ErrClosed].
type Stack struct {
	_       noCopy
	profile instrument.StackProfile
	race    instrument.Token
	c       *hot.Stack // nil once closed
	isHalf  bool
	lender  *StackPool // that made it, if one did
	handle  handles.ID
	subject string // in errors
}

// A Marker is a place that its stack can roll back to, any number of times.
type Marker struct{ at hot.Marker }

// Offset returns the index of the first byte that was unused when m was taken.
func (m Marker) Offset() int { return int(m.at.Offset) }

// NewStack returns an empty stack of capacity bytes; nil opts make it fixed-size.
// A value takes its size and padding, and 16 bytes more if it has a Drop.
func NewStack(capacity int, opts *StackOptions) (*Stack, error) {
	s := &Stack{subject: "a stack"}
	if opts == nil {
		opts = new(StackOptions)
	}
	if err := s.open(capacity, *opts); err != nil {
		return nil, failed("NewStack", s.subject, err)
	}
	return s, nil
}

func (opts StackOptions) check(capacity int) error {
	if capacity < 0 || opts.LimitBytes < 0 {
		return fmt.Errorf("%w: capacity %d, LimitBytes %d", ErrInvalidSize, capacity, opts.LimitBytes)
	}
	return nil
}

func (s *Stack) open(capacity int, opts StackOptions) error {
	if err := opts.check(capacity); err != nil {
		return err
	}
	if err := loadLibrary(); err != nil {
		return err
	}
	s.handle = enlist(s)
	options := hot.StackOptions{Capacity: uintptr(capacity), LimitBytes: uintptr(opts.LimitBytes), Backing: instrument.Backing, Grow: opts.Grow}
	var status hot.Status
	if s.c, status = cStackCreate(&options, hostFor(s.handle)); status != hot.OK {
		delist(s.handle)
	}
	return errorOf(status)
}

func (s *Stack) failed(op string, err error) error {
	if s.subject == "" {
		return failed(op, "a zero Stack", err)
	}
	return failed(op, s.subject, err)
}

// refusal returns why the stack cannot change now, or nil.
func (s *Stack) refusal() error {
	s.race.Write()
	switch {
	case s.c == nil:
		return ErrClosed
	case s.c.RollingBack:
		return ErrReentrant
	}
	return nil
}

func (s *Stack) mustBeOpen(op string) *hot.Stack {
	s.race.Write()
	if s.c == nil {
		panic(s.failed(op, ErrClosed))
	}
	return s.c
}

func (s *Stack) mustBeIdle(op string) *hot.Stack {
	if err := s.refusal(); err != nil {
		panic(s.failed(op, err))
	}
	return s.c
}

// Marker returns the current top.
func (s *Stack) Marker() Marker { return Marker{s.mustBeOpen("Marker").Marker()} }

// ResetTo drops every value above m, newest first. If m is from another stack,
// or an earlier reset went below it, ResetTo panics with [ErrBadMarker] and
// changes nothing. Noting which markers are void can take 16 bytes from malloc,
// so it can also panic with [ErrOutOfMemory], as can [Stack.Scope] before it runs f.
func (s *Stack) ResetTo(m Marker) {
	if !s.mustBeIdle("ResetTo").Accepts(m.at) {
		panic(s.failed("ResetTo", fmt.Errorf("%w: offset %d is another stack's, or a reset went below it", ErrBadMarker, m.Offset())))
	}
	s.makeRoomInLog("ResetTo", m.at)
	s.rollBack(m.at)
}

// Reset drops every value, newest first.
func (s *Stack) Reset() {
	s.mustBeIdle("Reset")
	s.rollBack(hot.Marker{})
}

// Scope runs f, then rolls back what f allocated, on a panic too. If f itself
// reset the stack to below where it began, Scope leaves the stack as f did.
func (s *Stack) Scope(f func()) {
	m := s.mustBeIdle("Scope").Marker()
	s.makeRoomInLog("Scope", m) // now, so that leaving cannot fail
	returned := false
	defer func() {
		if !returned {
			s.unwindScope(m, recover())
		}
	}()
	f()
	returned = true
	s.leaveScope(m)
}

func (s *Stack) leaveScope(m hot.Marker) {
	if s.refusal() == nil && s.c.Accepts(m) {
		s.rollBack(m)
	}
}

// unwindScope leaves a scope whose function panicked or called Goexit. That
// panic is the first, so it goes on in place of any from a Drop.
func (s *Stack) unwindScope(m hot.Marker, firstPanic any) {
	left := false
	resume(func() {
		if !left {
			left = true
			s.leaveScope(m)
		}
	}, firstPanic)
}

func (s *Stack) makeRoomInLog(op string, m hot.Marker) {
	if !s.c.CanLogReset(m.Offset) && !cResetLogGrow(s.c) {
		panic(s.failed(op, ErrOutOfMemory))
	}
}

// rollBack goes down to a marker that the idle stack accepts and has room to note.
func (s *Stack) rollBack(m hot.Marker) {
	c := s.c
	s.profile.RemoveFrom(m.Offset)
	if c.Drops == m.Drops {
		rewind(c, m.Offset)
		return
	}
	c.BeginRollBack()
	finish(func() {
		dropDownTo(c, m.Drops)
		c.EndRollBack()
		rewind(c, m.Offset)
	})
}

func rewind(c *hot.Stack, offset uintptr) {
	if !c.Rewind(offset) {
		cStackLowerTop(c, offset)
	}
}

func dropDownTo(c *hot.Stack, drops uintptr) {
	for c.Drops != drops {
		record := c.PopRecord()
		if !record.IsGo() {
			cRecordRun(record)
			continue
		}
		first, dropIndex, count := record.Values()
		if info := typeinfo.At(dropIndex); count == 1 {
			info.Drop(first)
		} else {
			dropElements(info.Drop, first, info.Size, count)
		}
	}
}

// calledFromC finishes a roll-back that C began.
func (s *Stack) calledFromC(subject unsafe.Pointer) { s.rollBack(*(*hot.Marker)(subject)) }

// Len returns the bytes in use: 0 once closed.
func (s *Stack) Len() int {
	if s.race.Read(); s.c == nil {
		return 0
	}
	return int(s.c.Used())
}

// Cap returns the bytes held, in all segments: 0 once closed.
func (s *Stack) Cap() int {
	if s.race.Read(); s.c == nil {
		return 0
	}
	return int(cStackCapacity(s.c))
}

// Base returns the bottom, aligned to 64. In a fixed-size stack, Base plus a
// marker's Offset is the top.
func (s *Stack) Base() unsafe.Pointer { return cStackBase(s.mustBeOpen("Base")) }

// Trim gives the segments above the top back to the system.
func (s *Stack) Trim() { cStackTrim(s.mustBeIdle("Trim")) }

// Close drops every value, newest first, and frees the stack's memory. A second
// Close does nothing. Half of a [DoubleEndedStack] returns [ErrCloseHalf].
func (s *Stack) Close() error {
	if s.isHalf {
		return s.failed("Close", ErrCloseHalf)
	}
	return closeStacks(s)
}

// closeStacks drops the values of each stack in turn. It frees none until the
// end, because a later stack's Drops may still read an earlier one's memory.
func closeStacks(stacks ...*Stack) error {
	for _, s := range stacks {
		if err := s.refusal(); s.c == nil && s.subject != "" {
			return nil
		} else if err != nil {
			return s.failed("Close", err)
		}
	}
	finish(func() {
		for _, s := range stacks {
			s.c.BeginRollBack()
			dropDownTo(s.c, 0)
		}
		for _, s := range stacks {
			s.profile.RemoveFrom(0)
			cStackFree(s.c)
			s.c = nil
			delist(s.handle)
		}
	})
	return nil
}
