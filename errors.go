package dima

import (
	"errors"

	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/typeinfo"
)

// Running out is returned by constructors, Reserve, NewSlice and the Try
// functions; the others panic with it. The allocator is unchanged and usable.
var (
	// ErrOutOfMemory means that malloc failed.
	ErrOutOfMemory = errors.New("out of memory")
	// ErrLimit means that LimitBytes, or a limit of the library, was reached.
	ErrLimit = errors.New("limit reached")
	// ErrStackFull means that a fixed-size stack has no room.
	ErrStackFull = errors.New("stack is full")
)

// Misuse is returned by the functions that return an error; the others panic
// with it. Either happens before anything changes.
var (
	// ErrStaleRef means a Ref, Slice or Handle that is nil, released or deleted,
	// or a dying value where a live one is needed.
	ErrStaleRef = errors.New("stale reference")
	// ErrBadMarker means another stack's marker, or one that a reset went below.
	ErrBadMarker = errors.New("bad marker")
	// ErrClosed means an allocator that is closed, closing, or the zero value.
	ErrClosed = errors.New("closed, or not made by its constructor")
	// ErrGoPointer means a type that holds a pointer the collector would need to see.
	ErrGoPointer = typeinfo.ErrGoPointer
	// ErrNeedsDrop means a type without a Drop whose fields need one.
	ErrNeedsDrop = typeinfo.ErrNeedsDrop
	// ErrOwnedDefault means a Default that holds a Ref, Slice or Handle, of which
	// every new value would be an uncounted copy.
	ErrOwnedDefault = errors.New("default holds an owned reference")
	// ErrInvalidSize means a negative or impossibly large size, length or limit.
	ErrInvalidSize = errors.New("impossible size")
	// ErrBadAlignment means an Align that is not a power of two up to 65536.
	ErrBadAlignment = errors.New("bad alignment")
	// ErrCountOverflow means more than 2^28 - 1 references to one value.
	ErrCountOverflow = errors.New("count overflow")
	// ErrReentrant means a call that a Drop may not make on its own allocator.
	ErrReentrant = errors.New("called while the allocator runs a Drop")
	// ErrForeignPointer means a pointer, array or stack that is not one of the allocator's own.
	ErrForeignPointer = errors.New("foreign pointer")
	// ErrOtherOwners means growing or shrinking an array that has more than one reference.
	ErrOtherOwners = errors.New("the array has other owners")
	// ErrHasDrop means [Append] of a type with a Drop, whose moved copies would drop twice.
	ErrHasDrop = errors.New("type has a Drop")
	// ErrCloseHalf means Close on one half of a DoubleEndedStack.
	ErrCloseHalf = errors.New("half of a double-ended stack: close the whole")
)

// ErrLibrary means that a build without cgo could not load the C library. Only
// constructors return it.
var ErrLibrary = errors.New("cannot load the C library")

// An opError says which operation failed, and on what.
type opError struct {
	op, subject string
	err         error
}

func (e *opError) Error() string { return "dima: " + e.op + " on " + e.subject + ": " + e.err.Error() }
func (e *opError) Unwrap() error { return e.err }

// failed stays out of line, to keep its callers' fast paths small.
//
//go:noinline
func failed(op, subject string, err error) error { return &opError{op, subject, err} }

var statusErrors = [...]error{
	hot.NoMemory: ErrOutOfMemory,
	hot.Limit:    ErrLimit,
	hot.Full:     ErrStackFull,
	hot.Invalid:  ErrInvalidSize,
}

// errorOf returns nil for OK.
func errorOf(status hot.Status) error { return statusErrors[status] }
