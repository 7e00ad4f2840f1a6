package main

import (
	"math"
	"regexp"
	"slices"
)

// A target judges the rows whose full names match.
type target struct {
	what       string
	rows       string
	score      score
	bound      bound
	must, goal float64 // a goal of 0 is none
	suffix     string  // after each number
	byMean     bool    // judge the geometric mean of the rows, not the worst
}

// A score is a row's figure for a target, or false if the row lacks what it needs.
type score func(r result, all []result) (float64, bool)

type bound string

const (
	atLeast bound = "≥"
	above   bound = ">"
	atMost  bound = "≤"
)

func (b bound) holds(measured, limit float64) bool {
	switch b {
	case atLeast:
		return measured >= limit
	case above:
		return measured > limit
	}
	return measured <= limit
}

// against scores how many times better dima is than the best of rivals.
func against(rivals ...contestant) score {
	return func(r result, _ []result) (float64, bool) {
		rival, found := r.best(rivals...)
		return r.ratio(rival), found
	}
}

// shareOf scores dima's figure over rival's.
func shareOf(rival contestant) score {
	return func(r result, all []result) (float64, bool) {
		ratio, found := against(rival)(r, all)
		return 1 / ratio, found
	}
}

func ownFigure(r result, _ []result) (float64, bool) { return r.dima(), true }

// tenths drops what fixed costs add to a figure for each of a million values.
func tenths(figure float64) float64 { return math.Round(10*figure) / 10 }

func ownBytes(r result, _ []result) (float64, bool) { return tenths(r.dima()), true }

func bytesOverSize(r result, _ []result) (float64, bool) {
	return tenths(r.dima() - float64(r.size)), true
}

func findResult(all []result, fullName string) (result, bool) {
	i := slices.IndexFunc(all, func(r result) bool { return r.fullName() == fullName })
	if i < 0 {
		return result{}, false
	}
	return all[i], true
}

func overOneThread(r result, all []result) (float64, bool) {
	one, found := findResult(all, r.table+"/shared-fill/32B/10k/x1")
	if !found {
		return 0, false
	}
	return one.dima() / r.dima(), true
}

func addedCacheMisses(r result, all []result) (float64, bool) {
	small, foundSmall := findResult(all, "go-pool/churn/32B/10k")
	miss, foundMiss := findResult(all, "go-figure/cache-miss/32B/10M")
	if !foundSmall || !foundMiss {
		return 0, false
	}
	return (r.dima() - small.dima()) / miss.dima(), true
}

func each(what, rows string, s score, b bound, must, goal float64, suffix string) target {
	return target{what: what, rows: rows, score: s, bound: b, must: must, goal: goal, suffix: suffix}
}

func mean(what, rows string, s score, b bound, must, goal float64) target {
	t := each(what, rows, s, b, must, goal, "×")
	t.byMean = true
	return t
}

const (
	coreRows   = `go-pool/(one/32B|fill/32B/10k)$`
	cPoolRows  = `c-pool/(one|fill|churn|refill)/`
	steadyRows = `-(pool|stack|slice)/(one|fill|churn|refill|tree|walk|retain|frame|slice)`
)

var targets = []target{
	each("Go pool, 32 B, one at a time and 10k, against `new`", coreRows, against(goNew), atLeast, 2, 0, "×"),
	each("… against `sync.Pool`", coreRows, against(syncPool), above, 1, 0, "×"),
	mean("Go pool, fill and drain, against the faster of those", `go-pool/fill`, against(goNew, syncPool), atLeast, 2, 3),
	mean("… one at a time", `go-pool/one`, against(goNew, syncPool), atLeast, 1.5, 3),
	mean("… random churn", `go-pool/churn`, against(goNew, syncPool), atLeast, 1.5, 2),
	mean("Go trees with Drop, against `new`", `go-pool/tree`, against(goNew), atLeast, 1.5, 2),
	each("Go stack, a frame of 1,000, against `new`", `go-stack/frame/1k$`, against(goNew), atLeast, 4, 0, "×"),
	mean("Go stack, all frames, against `new`", `go-stack/frame`, against(goNew), atLeast, 4, 8),
	mean("… against the faster of ristretto z and `arena`", `go-stack/frame`, against(ristretto, arena), atLeast, 2, 5),
	mean("Go pool, against gopool", `go-pool/`, against(gopool), atLeast, 0.8, 1),
	mean("Go stack, against gopool", `go-stack/`, against(gopool), atLeast, 0.8, 1),
	each("Go allocations in pools and stacks", `go-figure/.*allocs/op`, ownFigure, atMost, 0, 0, ""),
	each("Go churn: cache misses' worth of time added from 10k to 10M live", `go-pool/churn/32B/10M`, addedCacheMisses, atMost, 2, 0, ""),
	each("`NewSlice`, 16 B to 64 KiB, against `make`", `go-slice/`, against(goMake), above, 1, 0, "×"),
	each("`Handle`, against `runtime/cgo.Handle`", `go-program/handle`, against(plainGo), atLeast, 3, 0, "×"),
	each("`Pool.All`: time over a range of pointers", `go-program/all`, shareOf(plainGo), atMost, 1.5, 0, "×"),
	each("Parser, 1 KB and 10 MB, against the Go heap", `go-program/parser/\w+$`, against(plainGo), atLeast, 2, 0, "×"),
	each("… Go allocations in 10 MB, over the Go heap's: none for a node", `go-program/parser/.*allocs/op`, shareOf(plainGo), atMost, 0.001, 0, "×"),
	each("Cache of 5M entries: a full collection, against the Go heap", `go-program/cache/collection`, against(plainGo), atLeast, 20, 0, "×"),
	each("… steady replacement", `go-program/cache/replacement$`, against(plainGo), atLeast, 1, 0, "×"),
	each("… peak resident memory, over the Go heap's", `go-program/cache/.*peak-MiB`, shareOf(plainGo), atMost, 0.7, 0, "×"),
	each("Go shared pool, fill and drain, against `new` and `sync.Pool`", `go-shared/shared-fill`, against(goNew, syncPool), above, 1, 0, "×"),
	each("… handed to another goroutine", `go-shared/handoff`, against(goNew, syncPool), above, 1, 0, "×"),
	each("C shared pool, fill and drain, against mimalloc", `c-shared/shared-fill`, against(mimalloc), atLeast, 1, 0, "×"),
	each("… handed to another thread", `c-shared/handoff`, against(mimalloc), atLeast, 1, 0, "×"),
	each("Shared pools, Go and C: two cores against one", `-shared/shared-fill/.*/x2$`, overOneThread, atLeast, 1.7, 0, "×"),
	mean("C `dima_allocate` + `dima_release`, against glibc", cPoolRows, against(glibc), atLeast, 2, 3),
	mean("… against jemalloc", cPoolRows, against(jemalloc), atLeast, 1.3, 2),
	mean("… against mimalloc", cPoolRows, against(mimalloc), atLeast, 1.1, 2),
	mean("… against tcmalloc", cPoolRows, against(tcmalloc), atLeast, 1.1, 2),
	mean("C stack, against the faster of obstack and APR", `c-stack/`, against(obstack, apr), atLeast, 1.2, 2),
	each("Any one C row, against its best peer", `^c-(pool|stack|shared)/`, against(), atLeast, 0.8, 1, "×"),
	mean("Go's dynamic build: time over the cgo build's", `^go`+steadyRows, against(dynamic), atMost, 1.1, 0),
	mean("C's shared library: time over the static one's", `^c`+steadyRows, against(dimaSo), atMost, 1.1, 0),
	each("Overhead of a slot", `go-figure/slot/`, ownBytes, atMost, 8, 0, " B"),
	each("Overhead of a stack value without Drop", `go-figure/stack/`, ownBytes, atMost, 0, 0, " B"),
	each("Resident memory over each value's size, at 4M values", `-cost/resident/`, bytesOverSize, atMost, 10, 8, " B"),
	each("Capacity after shrinking to 1% and 100 turnovers, of the peak", `-cost/.*capacity-%`, ownFigure, atMost, 10, 3, "%"),
	each("`Heap` waste on mixed sizes above 64 B", `go-figure/waste`, ownFigure, atMost, 20, 0, "%"),
	each("Memory held over 100M handed-off values: second half over first", `go-figure/level`, ownFigure, atMost, 1.1, 0, "×"),
}

// A verdict is what a target's rows came to.
type verdict struct {
	measured, worst float64
	rows            int
}

func (t target) judge(all []result) (v verdict) {
	pattern, logarithms := regexp.MustCompile(t.rows), 0.0
	for _, r := range all {
		if !pattern.MatchString(r.fullName()) {
			continue
		}
		if score, found := t.score(r, all); found {
			if v.rows == 0 || !t.bound.holds(score, v.worst) {
				v.worst = score
			}
			logarithms += math.Log(score)
			v.rows++
		}
	}
	v.measured = v.worst
	if t.byMean && v.rows > 1 {
		v.measured = math.Exp(logarithms / float64(v.rows))
	}
	return v
}

func (t target) outcome(v verdict) string {
	switch {
	case !t.bound.holds(v.measured, t.must):
		return "**missed**"
	case t.goal != 0 && t.bound.holds(v.measured, t.goal):
		return "met, goal too"
	}
	return "met"
}
