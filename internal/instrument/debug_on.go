//go:build dima_debug

package instrument

import (
	"runtime/pprof"
	"unsafe"
)

// Debug fills dead memory, and has Go see every death, those in C and at Close included.
const Debug = true

// liveValues has an entry for each live value that Go allocated.
var liveValues = pprof.NewProfile("dima")

// Born and Died add a counted value to the profile, and remove it.
func Born(value unsafe.Pointer) { liveValues.Add(value, 2) }
func Died(value unsafe.Pointer) { liveValues.Remove(value) }

// A StackProfile lists a stack's entries, by the offset at which each ends.
type StackProfile struct{ ends []*uintptr }

// Add notes a value between two offsets.
func (p *StackProfile) Add(start, end uintptr) {
	if end > start {
		p.ends = append(p.ends, &end)
		liveValues.Add(&end, 4)
	}
}

// RemoveFrom forgets the values above an offset.
func (p *StackProfile) RemoveFrom(offset uintptr) {
	for last := len(p.ends) - 1; last >= 0 && *p.ends[last] > offset; last-- {
		liveValues.Remove(p.ends[last])
		p.ends = p.ends[:last]
	}
}
