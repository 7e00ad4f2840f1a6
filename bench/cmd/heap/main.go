// Command heap runs the workloads for slices and handles on one contestant.
//
// Build tags choose it, as for the command pool. A contestant supplies slice and
// newSlice. For the workload slice, LIVE is the length in bytes. The others are not
// for every contestant. In those that append, an operation adds one of LIVE elements.
package main

import "github.com/dima/dima/bench/internal/harness"

const passOperations = 100

var workloads = map[string]func(harness.Job){"slice": oneSlice}

func main() { harness.Run(workloads) }

// Slices escape through these.
var (
	lastBytes []byte
	lastList  []int64 //nolint:unused // not by every contestant
)

// One operation makes a zeroed slice, writes a byte and releases it.
func oneSlice(j harness.Job) {
	j.Time(func() int {
		for i := range passOperations {
			s, err := newSlice(j.Live)
			if err != nil {
				panic(err)
			}
			lastBytes = s.Get()
			lastBytes[0] = byte(i)
			s.Release()
		}
		return passOperations
	})
}
