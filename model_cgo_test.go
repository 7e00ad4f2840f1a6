//go:build cgo && !dima_dynamic

package dima

import (
	"unsafe"

	"github.com/dima/dima/internal/ctest"
)

func modelCheckHead(h *head) error   { return ctest.HeadAt[byte](unsafe.Pointer(&h)).Check() }
func modelCheckHeap(c *heap) error   { return ctest.CheckHeap(unsafe.Pointer(c)) }
func modelCheckStack(c *stack) error { return ctest.StackAt(unsafe.Pointer(c)).Check() }
