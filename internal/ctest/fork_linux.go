//go:build cgo && !dima_dynamic

package ctest

// #include "ctest.h"
import "C"

import "unsafe"

//go:linkname asmcgocall runtime.asmcgocall
func asmcgocall(function, argument unsafe.Pointer) int32

// Fork calls libc's fork as os/exec does on macOS: the goroutine keeps its processor,
// so a collection waits for it.
func Fork() { asmcgocall(C.ctest_fork, nil) }
