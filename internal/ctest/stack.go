//go:build cgo && !dima_dynamic

package ctest

// #include "ctest.h"
import "C"

import "unsafe"

// A Stack is a stack as C sees it. Its methods are the functions of dima.h.
type Stack struct{ c *C.dima_stack_t }

// A Marker is a dima_marker_t.
type Marker struct{ c C.dima_marker_t }

func (m Marker) Offset() int { return int(m.c.offset) }

// StackAt takes what Stack.CStack returns.
func StackAt(stack unsafe.Pointer) Stack { return Stack{(*C.dima_stack_t)(stack)} }

func (s Stack) Marker() Marker        { return Marker{C.ctest_stack_marker(s.c)} }
func (s Stack) ResetTo(m Marker) bool { return bool(C.dima_stack_reset_to_marker(s.c, m.c)) }
func (s Stack) Reset()                { C.dima_stack_reset(s.c) }
func (s Stack) Used() int             { return int(C.dima_stack_used(s.c)) }
func (s Stack) Check() error          { return problem(C.dima_stack_check(s.c)) }

// Alloc returns zeroed bytes without a drop, or nil when the stack is full.
func (s Stack) Alloc(size, align int) []byte {
	first := C.ctest_stack_alloc(s.c, C.size_t(size), C.size_t(align), nil)
	if first == nil {
		return nil
	}
	return unsafe.Slice((*byte)(first), size)
}

// PushLogged allocates id with a C drop that logs it. It returns nil when the stack is full.
func (s Stack) PushLogged(id int32) *int32 {
	return (*int32)(C.ctest_stack_push_logged(s.c, C.int32_t(id)))
}

// LogDrop adds to the log that C's drops write. One goroutine at a time may use it.
func LogDrop(id int32) { C.ctest_log_drop(C.int32_t(id)) }

// TakeDrops returns the log, nil if it is empty, and clears it.
func TakeDrops() (ids []int32) {
	for _, id := range C.ctest_log[:C.ctest_log_length] {
		ids = append(ids, int32(id))
	}
	C.ctest_log_length = 0
	return ids
}
