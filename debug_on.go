//go:build dima_debug

package dima

import (
	"runtime/pprof"
	"unsafe"
)

const debug = true

// liveValues has an entry for each live value that Go allocated.
var liveValues = pprof.NewProfile("dima")

func profileAdd(s *slot) { liveValues.Add(s, 2) }

func profileRemove(s *slot) { liveValues.Remove(s) }

// profiled gives a pool a Drop if it has none, so that Go sees every death,
// those in C and at Close included.
func profiled(drop dropFunc) dropFunc {
	return func(value unsafe.Pointer) {
		profileRemove(slotOf(value))
		if drop != nil {
			drop(value)
		}
	}
}

// A stackProfile lists a stack's entries, by the offset at which each ends.
type stackProfile struct{ ends []*uintptr }

func (p *stackProfile) add(start, end uintptr) {
	if end > start {
		p.ends = append(p.ends, &end)
		liveValues.Add(&end, 4)
	}
}

func (p *stackProfile) removeFrom(offset uintptr) {
	for last := len(p.ends) - 1; last >= 0 && *p.ends[last] > offset; last-- {
		liveValues.Remove(p.ends[last])
		p.ends = p.ends[:last]
	}
}
