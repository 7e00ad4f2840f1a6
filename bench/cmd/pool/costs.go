package main

// The workloads that measure something other than throughput.

import (
	"runtime"
	"slices"
	"time"

	"github.com/dima/dima/bench/internal/harness"
	"github.com/dima/dima/internal/resident"
	"github.com/dima/dima/internal/workload"
)

// settledBytes is the resident memory once the collector has given back all it can.
func settledBytes() float64 {
	runtime.GC() // a sync.Pool lets go on the second collection
	return float64(resident.Settled())
}

// emptyPool returns a pool, refs that are already resident, and the resident memory with both.
func emptyPool(n int) (*pool[value], []ref[value], float64) {
	p, refs := newPool[value](false), newRefs(n)
	first := p.New()
	for i := range refs {
		refs[i] = first
	}
	return p, refs, settledBytes()
}

func residentMemory(j harness.Job) {
	p, refs, before := emptyPool(j.Live)
	fillAll(p, refs)
	harness.Report((settledBytes()-before)/float64(j.Live), "resident-B/value")
	runtime.KeepAlive(p)
}

// shrink keeps a random 1% of the values, and replaces those 100 times over.
func shrink(j harness.Job) {
	p, refs, before := emptyPool(j.Live)
	fillAll(p, refs)
	peak, peakCapacity := settledBytes()-before, p.Cap()
	var random workload.Random
	for len(refs) > j.Live/100+1 {
		i, last := random.Below(len(refs)), len(refs)-1
		refs[i].Release()
		refs[i], refs[last] = refs[last], ref[value]{}
		refs = refs[:last]
	}
	churnAll(p, refs, 100*len(refs), &random)
	harness.Report(100*(settledBytes()-before)/peak, "resident-%")
	if capacity := p.Cap(); capacity > 0 {
		harness.Report(100*float64(capacity)/float64(peakCapacity), "capacity-%")
	}
}

// collect times a full collection while the values are live.
func collect(j harness.Job) {
	p, _ := filledPool(j.Live)
	runtime.GC()
	start := time.Now()
	runtime.GC()
	harness.Report(time.Since(start).Seconds()*1000, "collection-ms")
	runtime.KeepAlive(p)
}

// latency times each step of a fill and a drain, one reading of the clock included.
func latency(j harness.Job) {
	p, refs := filledPool(j.Live)
	drainAll(refs)
	ends := slices.Repeat([]time.Duration{1}, 2*j.Live)
	start := time.Now()
	for i := range ends {
		if i < j.Live {
			refs[i] = maker(p)(i)
		} else {
			drainAll(refs[i-j.Live:][:1])
		}
		ends[i] = time.Since(start)
	}
	for i := len(ends) - 1; i > 0; i-- {
		ends[i] -= ends[i-1]
	}
	slices.Sort(ends)
	harness.Report(float64(ends[len(ends)-1-len(ends)/1000]), "p99.9-ns")
	harness.Report(float64(ends[len(ends)-1]), "worst-ns")
}

// cacheMiss uses no allocator. One operation is a read from a random one of the
// values, which must finish before the next can start.
func cacheMiss(j harness.Job) {
	values := slices.Repeat([]value{{words: [valueSize / 8]uint64{1}}}, j.Live)
	var random workload.Random
	j.Time(func() int {
		for range harness.PassOperations {
			word := values[random.Below(len(values))].words[0]
			random += workload.Random(word)
		}
		return harness.PassOperations
	})
}
