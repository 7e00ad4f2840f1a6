//go:build (linux || darwin || windows) && (amd64 || arm64) && !android && !ios

package dynlib

import (
	"unsafe"

	"github.com/ebitengine/purego"
)

// ErrPlatform is nil where libraries can be loaded.
var ErrPlatform error

func call(function uintptr, args ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(function, args...)
	return result
}

// NewCallback returns f as a C function. It is never freed.
func NewCallback(f func(uintptr, unsafe.Pointer) uintptr) uintptr { return purego.NewCallback(f) }
