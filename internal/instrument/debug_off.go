//go:build !dima_debug

package instrument

import "unsafe"

const Debug = false

func Born(unsafe.Pointer) {}
func Died(unsafe.Pointer) {}

type StackProfile struct{}

func (*StackProfile) Add(_, _ uintptr)   {}
func (*StackProfile) RemoveFrom(uintptr) {}
