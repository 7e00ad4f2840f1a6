//go:build !peer || peer_gopool

package main

import "github.com/dima/dima/bench/internal/harness"

const freesChildren = true

func init() { workloads["retain"] = retain }

// One operation is a Retain and its Release.
func retain(j harness.Job) {
	_, refs := filledPool(j.Live)
	j.Time(func() int {
		for _, r := range refs {
			r.Retain()
		}
		for _, r := range refs {
			r.Release()
		}
		return j.Live
	})
}
