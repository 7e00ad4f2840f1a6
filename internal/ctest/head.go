//go:build cgo && !dima_dynamic

package ctest

/*
#cgo CFLAGS: -std=c11
#cgo windows LDFLAGS: -static -lpthread
#include "ctest.h"
*/
import "C"

import (
	"errors"
	"unsafe"
)

// A Head is a pool of T as C sees it. Its methods are the functions of dima.h.
type Head[T any] struct{ ref **C.dima_head_t }

// HeadAt takes what Pool.CHead returns.
func HeadAt[T any](ref unsafe.Pointer) Head[T] { return Head[T]{(**C.dima_head_t)(ref)} }

func (h Head[T]) Allocate() *T       { return (*T)(C.ctest_allocate(h.ref)) }
func (h Head[T]) Retain(v *T)        { C.ctest_retain(unsafe.Pointer(v)) }
func (h Head[T]) Release(v *T)       { C.ctest_release(h.ref, unsafe.Pointer(v)) }
func (h Head[T]) IsValid(v *T) bool  { return bool(C.dima_is_valid(unsafe.Pointer(v))) }
func (h Head[T]) Reserve(n int) bool { return bool(C.dima_reserve(h.ref, C.size_t(n))) }
func (h Head[T]) Trim()              { C.dima_head_trim(*h.ref) }
func (h Head[T]) UsedCount() int     { return int(C.dima_get_used_count(*h.ref)) }
func (h Head[T]) IsDestroyed() bool  { return *h.ref == nil }
func (h Head[T]) Check() error       { return problem(C.dima_head_check(*h.ref)) }

// A Weak is a dima_weak_t.
type Weak[T any] struct{ c C.dima_weak_t }

// Weak reports false when memory runs out.
func (h Head[T]) Weak(v *T) (Weak[T], bool) {
	var weak C.dima_weak_t
	ok := C.dima_weak_create(*h.ref, unsafe.Pointer(v), &weak)
	return Weak[T]{weak}, bool(ok)
}

func (w Weak[T]) Upgrade() *T { return (*T)(C.dima_weak_upgrade(&w.c)) }

// QueueRoom is how many values can wait for a [Releaser].
const QueueRoom = C.CTEST_QUEUE_ROOM

// A Releaser is a thread that C started, and that releases what it is sent.
type Releaser[T any] struct{ c *C.ctest_releaser_t }

func (h Head[T]) StartReleaser() Releaser[T] { return Releaser[T]{C.ctest_releaser_start(h.ref)} }

// Send hands over a reference. It blocks while the queue is full.
func (r Releaser[T]) Send(v *T) { C.ctest_releaser_send(r.c, unsafe.Pointer(v)) }

// Finish waits until every value is released and the thread has ended.
func (r Releaser[T]) Finish() { C.ctest_releaser_finish(r.c) }

// CheckHeap takes a dima_heap_t *.
func CheckHeap(heap unsafe.Pointer) error { return problem(C.dima_heap_check((*C.dima_heap_t)(heap))) }

func problem(description *C.char) error {
	if description == nil {
		return nil
	}
	return errors.New(C.GoString(description))
}
