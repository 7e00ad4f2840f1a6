//go:build !((linux || darwin || windows) && (amd64 || arm64)) || android || ios

package dynlib

import (
	"errors"
	"runtime"
	"unsafe"
)

// ErrPlatform says that nothing else in this package may be called here.
var ErrPlatform = errors.New("loading needs Linux, macOS or Windows on amd64 or arm64; on " +
	runtime.GOOS + "/" + runtime.GOARCH + ", build with CGO_ENABLED=1 and without the tag dima_dynamic")

func isPrivileged() bool                                        { return false }
func Open(string) (Library, error)                              { return 0, ErrPlatform }
func (Library) Symbol(string) uintptr                           { panic(ErrPlatform) }
func (Library) Close()                                          { panic(ErrPlatform) }
func call(uintptr, ...uintptr) uintptr                          { panic(ErrPlatform) }
func NewCallback(func(uintptr, unsafe.Pointer) uintptr) uintptr { panic(ErrPlatform) }
