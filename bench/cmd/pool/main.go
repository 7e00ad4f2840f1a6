// Command pool runs the workloads for pooled values on one contestant.
//
// Build tags choose the contestant (peer and one of peer_*; without them, dima)
// and the value's size (size*), so every call is to a concrete type. A contestant
// supplies pool, ref, newPool and freesChildren.
package main

import (
	"math/rand/v2"
	"time"

	"github.com/dima/dima/bench/internal/harness"
	"github.com/dima/dima/internal/workload"
)

// One operation is an allocation and its release, unless a workload says otherwise.
var workloads = map[string]func(harness.Job){
	"one":               one,
	"fill":              fill,
	"fill-beside-heap":  harness.BesideHeap(fill),
	"churn":             churn,
	"churn-beside-heap": harness.BesideHeap(churn),
	"churn-read":        churnRead,
	"first-growth":      firstGrowth,
	"shared-tree":       sharedTree,
	"shared-chain":      sharedChain,
	"refill":            refill,
	"create":            create,
	"range":             rangeOver,
	"tree":              tree,
	"walk":              walk,
	"shared-fill":       sharedFill,
	"handoff":           handoff,
	"resident":          residentMemory,
	"shrink":            shrink,
	"collect":           collect,
	"latency":           latency,
	"cache-miss":        cacheMiss,
}

func main() { harness.Run(workloads) }

type value struct{ words [valueSize / 8]uint64 }

// Values escape through these.
var (
	lastRef ref[value]
	allRefs []ref[value]
)

func newRefs(n int) []ref[value] {
	allRefs = make([]ref[value], n)
	return allRefs
}

// maker returns a function literal, since the compiler inlines far larger
// literals than functions.
func maker(p *pool[value]) func(int) ref[value] {
	return func(i int) ref[value] {
		r := p.New()
		r.Get().words[1] = uint64(i)
		return r
	}
}

func releaser() func(ref[value]) { return func(r ref[value]) { r.Release() } }

func fillAll(p *pool[value], refs []ref[value]) { workload.Fill(refs, maker(p)) }

func drainAll(refs []ref[value]) { workload.Drain(refs, releaser()) }

func churnAll(p *pool[value], refs []ref[value], n int, random *workload.Random) {
	workload.Churn(n, refs, random, func(old ref[value]) ref[value] {
		old.Release()
		return maker(p)(n)
	})
}

func fillAndDrain(p *pool[value], n int) harness.Pass {
	refs := newRefs(n)
	return func() int {
		fillAll(p, refs)
		drainAll(refs)
		return n
	}
}

func filledPool(n int) (*pool[value], []ref[value]) {
	p, refs := newPool[value](false), newRefs(n)
	fillAll(p, refs)
	return p, refs
}

func one(j harness.Job) {
	p := newPool[value](false)
	j.Time(func() int {
		workload.One(harness.PassOperations, &lastRef, maker(p), releaser())
		return harness.PassOperations
	})
}

func fill(j harness.Job) { j.Time(fillAndDrain(newPool[value](false), j.Live)) }

func churn(j harness.Job) {
	p, refs := filledPool(j.Live)
	var random workload.Random
	j.Time(func() int {
		churnAll(p, refs, harness.PassOperations, &random)
		return harness.PassOperations
	})
}

// churnRead is churn by a program that looks at what it replaces.
func churnRead(j harness.Job) {
	p, refs := filledPool(j.Live)
	var random workload.Random
	j.Time(func() int {
		var total uint64
		workload.Churn(harness.PassOperations, refs, &random, func(old ref[value]) ref[value] {
			total += old.Get().words[0]
			old.Release()
			return maker(p)(1)
		})
		harness.Require(total == 0, "a value was not zeroed")
		return harness.PassOperations
	})
}

// firstGrowth is one fill, in a process that has allocated nothing yet.
func firstGrowth(j harness.Job) {
	p, refs, _ := emptyPool(j.Live)
	start := time.Now()
	fillAll(p, refs)
	harness.Report(float64(time.Since(start))/float64(j.Live), "ns/op")
}

func refill(j harness.Job) {
	p, refs := newPool[value](false), newRefs(j.Live)
	order := rand.New(rand.NewPCG(1, 2)).Perm(j.Live)
	j.Time(func() int {
		fillAll(p, refs)
		for _, i := range order {
			refs[i].Release()
		}
		clear(refs)
		return j.Live
	})
}

func create(j harness.Job) {
	refs := newRefs(j.Live)
	j.Time(func() int {
		p := newPool[value](false)
		fillAll(p, refs)
		harness.Require(p.Close() == nil, "cannot close the pool")
		return j.Live
	})
}

// One operation is reading one value.
func rangeOver(j harness.Job) {
	_, refs := filledPool(j.Live)
	j.Time(func() int {
		var total uint64
		for _, r := range refs {
			total += r.Get().words[1]
		}
		requireAllRead(total, j.Live)
		return j.Live
	})
}

// requireAllRead checks the sum of what maker wrote to n values.
func requireAllRead(total uint64, n int) {
	harness.Require(total == uint64(n)*uint64(n-1)/2, "a value was missed")
}
