package apitest

import (
	"reflect"
	"unsafe"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/hot"
)

// A few tests must look past the API: to run C's checkers, or to stand in for
// work that would take too long.

func bitsOf[T any](r Ref[T]) hot.Ref { return *(*hot.Ref)(unsafe.Pointer(&r)) }

func refFromBits[T any](bits hot.Ref) Ref[T] { return *(*Ref[T])(unsafe.Pointer(&bits)) }

func headOf[T any](p *Pool[T]) *hot.Head { return *(**hot.Head)(p.CHead()) }

// cHeapOf returns the dima_heap_t *.
func cHeapOf(h *Heap) unsafe.Pointer {
	return reflect.ValueOf(h).Elem().FieldByName("heap").UnsafePointer()
}

// setCount stands in for the retains or releases that would lead to count.
func setCount[T any](r eitherRef[T], count hot.Header) {
	header := &hot.SlotOf(unsafe.Pointer(r.Get())).Header
	*header = *header&^hot.MaxCount | count
}
