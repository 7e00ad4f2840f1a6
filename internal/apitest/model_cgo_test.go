//go:build cgo && !dima_dynamic

package apitest

import (
	"unsafe"

	"github.com/dima/dima/internal/ctest"
)

func modelCheckHead(h unsafe.Pointer) error  { return ctest.HeadAt[byte](h).Check() }
func modelCheckHeap(h unsafe.Pointer) error  { return ctest.CheckHeap(h) }
func modelCheckStack(s unsafe.Pointer) error { return ctest.StackAt(s).Check() }
