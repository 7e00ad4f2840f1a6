// Command stack runs the workloads for stacks on one contestant.
//
// Build tags choose it, as for the command pool. A contestant supplies stack,
// newStack, alloc and runsDrops. A frame is LIVE values of three alternating
// types, each written whole, and then a reset. One operation is one value.
package main

import (
	"github.com/dima/dima/bench/internal/harness"
	"github.com/dima/dima/internal/workload"
)

func main() {
	harness.Run(map[string]func(harness.Job){
		"frame-built":       frames(pushBuilt),
		"frame":             frames(pushMixed),
		"frame-beside-heap": harness.BesideHeap(frames(pushMixed)),
		"frame-drop":        frames(pushWithDrop),
		"frame-padded":      frames(pushPadded),
		"create":            create,
	})
}

type (
	dropping workload.Medium
	bytes    struct{ a, b, c uint8 }
	odd      struct{ a, b, c uint32 }
	padded   struct {
		a uint8
		b uint64
		c uint16
	}
)

// large is made beforehand. Go copies a value of more than four fields through
// memory into each contestant's alloc, and doing that just after setting a field
// stalls the processor for longer than an allocation takes.
var large = workload.Large{A: 1, B: 1, C: 2, D: 3, E: 4, F: 5}

func (d *dropping) Drop() { dropsDue -= d.B }

var (
	dropsDue uint64
	pending  []*dropping // for contestants that run no Drops

	// Values escape through last.
	last struct {
		small    *workload.Small
		medium   *workload.Medium
		large    *workload.Large
		dropping *dropping
		bytes    *bytes
		odd      *odd
		padded   *padded
	}
)

func pushMixed(s *stack, n int) uint64 {
	return workload.Frame(n,
		func(i uint64) { last.small = alloc(s, workload.Small{A: i, B: 1}) },
		func(i uint64) { last.medium = alloc(s, workload.Medium{A: i, B: 1, C: 2, D: 3}) },
		func(uint64) { last.large = alloc(s, large) })
}

// pushBuilt is pushMixed with a large value that is built for each call, stall and all.
func pushBuilt(s *stack, n int) uint64 {
	return workload.Frame(n,
		func(i uint64) { last.small = alloc(s, workload.Small{A: i, B: 1}) },
		func(i uint64) { last.medium = alloc(s, workload.Medium{A: i, B: 1, C: 2, D: 3}) },
		func(i uint64) { last.large = alloc(s, workload.Large{A: i, B: 1, C: 2, D: 3, E: 4, F: 5}) })
}

func pushWithDrop(s *stack, n int) uint64 {
	made := workload.Frame(n,
		func(i uint64) { last.small = alloc(s, workload.Small{A: i, B: 1}) },
		func(i uint64) {
			last.dropping = alloc(s, dropping{A: i, B: 1, C: 2, D: 3})
			if !runsDrops {
				pending = append(pending, last.dropping)
			}
		},
		func(uint64) { last.large = alloc(s, large) })
	dropsDue = made / 3
	return made
}

func pushPadded(s *stack, n int) uint64 {
	return workload.Frame(n,
		func(i uint64) { last.bytes = alloc(s, bytes{uint8(i), 1, 2}) },
		func(i uint64) { last.padded = alloc(s, padded{1, i, 2}) },
		func(i uint64) { last.odd = alloc(s, odd{uint32(i), 1, 2}) })
}

func stackFor(j harness.Job) *stack {
	const mostBytesPerValue = 64
	return newStack((j.Live + 3) * mostBytesPerValue)
}

func frames(push func(*stack, int) uint64) func(harness.Job) {
	return func(j harness.Job) {
		s := stackFor(j)
		j.Time(func() int {
			made := push(s, j.Live)
			for i := len(pending) - 1; i >= 0; i-- {
				pending[i].Drop()
			}
			pending = pending[:0]
			s.Reset()
			harness.Require(dropsDue == 0, "a Drop did not run")
			return int(made)
		})
	}
}

func create(j harness.Job) {
	j.Time(func() int {
		s := stackFor(j)
		made := pushMixed(s, j.Live)
		harness.Require(s.Close() == nil, "cannot close the stack")
		return int(made)
	})
}
