// Package dima is manual memory for programs that cannot afford the garbage
// collector. Values live in C memory, which the collector never scans, and the
// common operations make no cgo call.
//
//   - A [Pool] holds reference-counted values of one type, named by [Ref] and [Weak].
//   - A [Stack] holds values of any type, and drops them newest first when it rolls
//     back to a [Marker]. They link to each other by [Ptr] and [Span], and grow by
//     [Append] and [Buffer]. A [DoubleEndedStack] is one stack for temporary data and
//     one for resident data. A [StackPool] lends a stack for each request.
//   - A [Heap] holds reference-counted arrays of any length, named by [Slice]. They
//     can grow. The package hashmap builds a map on it.
//
// A type that holds a Go pointer is refused; a [Handle] holds a Go value in its
// place. A [Dropper] cleans up when its value dies. Nothing is freed by a
// finalizer: close each allocator.
//
// Running out of memory is an error value. Misuse, such as a dead Ref or a stale
// Marker, panics with one before anything changes. All work with [errors.Is].
//
// # Build tags
//
// With dima_debug, live values appear in the [runtime/pprof] profile "dima", and
// dead memory is filled with 0xdd. With dima_dynamic, or CGO_ENABLED=0, the first
// constructor loads the C library from DIMA_LIBRARY or the system's search path.
//
// # Layers
//
// C, in csrc, owns the memory and makes every decision. internal/hot repeats its
// structs and its few hot operations, and the bindings call the rest. This package
// is the API on top, and runs Drops. docs/design.md follows one value through them.
package dima
