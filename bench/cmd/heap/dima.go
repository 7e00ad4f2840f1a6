//go:build !peer

package main

import (
	"math"
	"math/rand/v2"

	"github.com/dima/dima"
	"github.com/dima/dima/bench/internal/harness"
)

type slice = dima.Slice[byte]

var heap = harness.Must(dima.NewHeap(&dima.HeapOptions{Unshared: !shared}))

func newSlice(n int) (slice, error) { return dima.NewSlice[byte](heap, n) }

func init() {
	workloads["waste"] = waste
	workloads["append"] = appendInHeap
	workloads["append-stack"] = appendOnStack
	workloads["handle"] = func(j harness.Job) {
		j.Time(func() int {
			for range passOperations {
				h := dima.NewHandle(&j)
				harness.Require(h.Get() == &j, "the handle lost its value")
				h.Delete()
			}
			return passOperations
		})
	}
}

func appendInHeap(j harness.Job) {
	j.Time(func() int {
		var list dima.Slice[int64]
		for i := range int64(j.Live) {
			var err error
			if list, err = list.Append(heap, i); err != nil {
				panic(err)
			}
		}
		lastList = list.Get()
		list.Release()
		return j.Live
	})
}

func appendOnStack(j harness.Job) {
	stack := harness.Must(dima.NewStack(64<<10, &dima.StackOptions{Grow: true}))
	j.Time(func() int {
		var list []int64
		for i := range int64(j.Live) {
			list = dima.Append(stack, list, i)
		}
		lastList = list
		stack.Reset()
		return j.Live
	})
}

// waste makes j.Live slices of 65 B to 64 KiB, as many in each doubling of the
// size, and reports the share of held memory that none of them asked for.
func waste(j harness.Job) {
	random := rand.New(rand.NewPCG(1, 2))
	asked := 0
	for range j.Live {
		size := 1 + int(64*math.Pow(1024, random.Float64()))
		harness.Must(newSlice(size))
		asked += size
	}
	harness.Report(100-100*float64(asked)/float64(heap.Stats().HeldBytes), "waste-%")
}
