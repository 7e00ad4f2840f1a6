//go:build !dima_debug

package dima

const debug = false

func profileAdd(*slot)                {}
func profileRemove(*slot)             {}
func profiled(drop dropFunc) dropFunc { return drop }

type stackProfile struct{}

func (*stackProfile) add(_, _ uintptr)   {}
func (*stackProfile) removeFrom(uintptr) {}
