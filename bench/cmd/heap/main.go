// Command heap runs the workloads for slices and handles on one contestant.
//
// Build tags choose it, as for the command pool. A contestant supplies slice and
// newSlice. For the workload slice, LIVE is the length in bytes.
package main

import "github.com/dima/dima/bench/internal/harness"

const passOperations = 100

var workloads = map[string]func(harness.Job){"slice": oneSlice}

func main() { harness.Run(workloads) }

// Slices escape through lastBytes.
var lastBytes []byte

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
