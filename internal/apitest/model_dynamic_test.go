//go:build !cgo || dima_dynamic

package apitest

import "unsafe"

// C's checkers are out of reach without cgo, which leaves the comparison with the twin.

func modelCheckHead(unsafe.Pointer) error  { return nil }
func modelCheckHeap(unsafe.Pointer) error  { return nil }
func modelCheckStack(unsafe.Pointer) error { return nil }
