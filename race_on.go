//go:build race

package dima

import (
	"runtime"
	"unsafe"
)

// The race detector ignores C memory and atomics on it. So each operation also
// touches a token in Go memory.

const raceEnabled = true

type raceToken struct{ _ byte }

func (t *raceToken) read()  { runtime.RaceRead(unsafe.Pointer(t)) }
func (t *raceToken) write() { runtime.RaceWrite(unsafe.Pointer(t)) }

// raceUse marks a change, which in a shared pool only Close races with.
func (o *owner) raceUse() {
	if o.shared {
		o.race.read()
	} else {
		o.race.write()
	}
}

func raceRead(b *block) {
	if b.owner != 0 && !b.shared {
		b.goOwner().race.read()
	}
}

func raceUse(b *block) {
	if b.owner != 0 && !b.shared {
		b.goOwner().race.write()
	}
}

// Slots share these, which can hide a race but never invents one.
var slotTokens [4096]raceToken

func (s *slot) token() unsafe.Pointer {
	return unsafe.Pointer(&slotTokens[uintptr(unsafe.Pointer(s))/8%uintptr(len(slotTokens))])
}

// raceRelease and raceLastRelease order every release of a shared value before its Drop.
func raceRelease(b *block, s *slot) {
	raceUse(b)
	if b.shared {
		runtime.RaceReleaseMerge(s.token())
	}
}

func raceLastRelease(s *slot) { runtime.RaceAcquire(s.token()) }
