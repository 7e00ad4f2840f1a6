//go:build race

package instrument

import (
	"runtime"
	"unsafe"
)

// Race turns the inline paths off. The race detector ignores C memory and atomics
// on it, so each operation must also touch a [Token] in Go memory.
const Race = true

// A Token stands for an allocator's state.
type Token struct{ _ byte }

func (t *Token) Read()  { runtime.RaceRead(unsafe.Pointer(t)) }
func (t *Token) Write() { runtime.RaceWrite(unsafe.Pointer(t)) }

// Slots share these, which can hide a race but never invents one.
var slotTokens [4096]Token

func tokenOf(value unsafe.Pointer) unsafe.Pointer {
	return unsafe.Pointer(&slotTokens[uintptr(value)/8%uintptr(len(slotTokens))])
}

// Release and LastRelease order every release of a shared value before its Drop.
func Release(value unsafe.Pointer)     { runtime.RaceReleaseMerge(tokenOf(value)) }
func LastRelease(value unsafe.Pointer) { runtime.RaceAcquire(tokenOf(value)) }
