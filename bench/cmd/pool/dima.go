//go:build !peer

package main

import (
	"time"

	"github.com/dima/dima"
	"github.com/dima/dima/bench/internal/harness"
)

type (
	pool[T any] = dima.Pool[T]
	ref[T any]  = dima.Ref[T]
)

func newPool[T any](shared bool) *pool[T] {
	return harness.Must(dima.NewPool(&dima.PoolOptions[T]{Shared: shared}))
}

func init() {
	workloads["all"] = all
	workloads["level"] = level
}

// all is rangeOver without the slice.
func all(j harness.Job) {
	p, _ := filledPool(j.Live)
	j.Time(func() int {
		var total uint64
		for r := range p.All() {
			total += r.Get().words[1]
		}
		requireAllRead(total, j.Live)
		return j.Live
	})
}

// level hands over j.Live values, and compares the most memory held during the
// second half with the most during the first.
func level(j harness.Job) {
	p := newPool[value](true)
	operations := harness.Start(producersAndConsumers(p, j.Threads, 1000))
	mostUntil := func(goal int) (most int) {
		for done := false; !done; done = operations() >= int64(goal) {
			time.Sleep(time.Millisecond)
			most = max(most, p.Stats().HeldBytes)
		}
		return most
	}
	first := mostUntil(j.Live / 2)
	harness.Report(float64(mostUntil(j.Live))/float64(first), "held-growth")
}
