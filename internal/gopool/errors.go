package gopool

import "errors"

// Each means what its namesake in dima does.
var (
	ErrLimit         = errors.New("limit reached")
	ErrStackFull     = errors.New("stack is full")
	ErrStaleRef      = errors.New("stale reference")
	ErrBadMarker     = errors.New("bad marker")
	ErrClosed        = errors.New("closed, or not made by its constructor")
	ErrGoPointer     = errors.New("type holds a Go pointer")
	ErrInvalidSize   = errors.New("impossible size")
	ErrCountOverflow = errors.New("count overflow")
	ErrReentrant     = errors.New("called while the allocator runs a Drop")
	ErrCloseHalf     = errors.New("half of a double-ended stack: close the whole")
)
