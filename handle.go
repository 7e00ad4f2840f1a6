package dima

import (
	"fmt"
	"reflect"

	"github.com/dima/dima/internal/handles"
)

// A Handle lets a value in C memory hold a Go value: a file, a string, a
// closure. The Go value stays reachable until [Handle.Delete]. A Handle is 64
// bits with no Go pointer, and any goroutine may use it. The zero Handle is nil.
type Handle[T any] struct {
	_      [0]*T
	handle handles.ID
}

// NewHandle returns a handle to v, which the caller must delete.
func NewHandle[T any](v T) Handle[T] { return Handle[T]{handle: addHandle(v)} }

func addHandle(value any) handles.ID {
	id := handles.Add(value)
	if id == 0 {
		panic(failed("NewHandle", "the handle table", ErrLimit))
	}
	return id
}

// Get returns the value. It panics with [ErrStaleRef] if h is nil or deleted.
func (h Handle[T]) Get() T {
	boxed, ok := h.handle.Value()
	if !ok {
		panic(staleHandle("Get", reflect.TypeFor[T]()))
	}
	v, _ := boxed.(T) // fails only for a nil interface, which is T's zero
	return v
}

// Delete lets the Go value go. It does nothing if h is nil, and panics with
// [ErrStaleRef] if h is already deleted.
func (h Handle[T]) Delete() {
	if h.handle != 0 && !h.handle.Delete() {
		panic(staleHandle("Delete", reflect.TypeFor[T]()))
	}
}

// IsNil reports whether h is the zero Handle.
func (h Handle[T]) IsNil() bool { return h.handle == 0 }

func staleHandle(op string, t reflect.Type) error {
	return failed(op, "Handle["+t.String()+"]", fmt.Errorf("%w: the handle is nil or deleted", ErrStaleRef))
}
