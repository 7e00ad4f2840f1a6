//go:build !race

package instrument

import "unsafe"

const Race = false

type Token struct{}

func (*Token) Read()             {}
func (*Token) Write()            {}
func Release(unsafe.Pointer)     {}
func LastRelease(unsafe.Pointer) {}
