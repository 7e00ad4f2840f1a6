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

// lockedAgainst is against, for dima behind a mutex.
func lockedAgainst(rivals ...contestant) score {
	return func(r result, _ []result) (float64, bool) {
		own, foundOwn := r.best(dimaLocked)
		rival, found := r.best(rivals...)
		return rival.median / own.median, found && foundOwn
	}
}

// overRow scores dima's figure over its own in another row.
func overRow(fullName string) score {
	return func(r result, all []result) (float64, bool) {
		other, found := findResult(all, fullName)
		if !found {
			return 0, false
		}
		return r.dima() / other.dima(), true
	}
}

const (
	cPoolRows  = `c-pool/(one|fill|churn|refill)/`
	smallCount = `/\d+B/(100|3k|10k)$`
	steadyRows = `-(pool|stack|slice)/(one|fill|churn|refill|tree|walk|retain|frame|slice)`
)

var targets = []target{
	mean("C pool, against tcmalloc", cPoolRows, against(tcmalloc), atLeast, 1.5, 2),
	mean("… against the faster mimalloc", cPoolRows, against(mimalloc, mimalloc3), atLeast, 1.7, 2),
	mean("… against jemalloc", cPoolRows, against(jemalloc), atLeast, 1.3, 2),
	mean("… against glibc", cPoolRows, against(glibc), atLeast, 2, 3),
	each("Each C row, against its best peer", `^c-(pool|stack|shared|heap/(array|mixed|lua/|cjson))`, against(), atLeast, 0.85, 1, "×"),
	mean("C pool, first growth, against mimalloc 3", `c-pool/first-growth`, against(mimalloc3), atLeast, 0.8, 1.2),
	mean("C shared pools, against the faster mimalloc", `c-shared/`, against(mimalloc, mimalloc3), atLeast, 1, 1.5),
	mean("C stack, against the faster of obstack and APR", `c-stack/`, against(obstack, apr), atLeast, 1.2, 2),
	each("Lua and cJSON on an unshared heap, against the faster mimalloc", `c-heap/(lua|cjson)/`, against(mimalloc, mimalloc3), atLeast, 1, 1.3, "×"),
	each("A Lua state with a heap of its own: memory over glibc's", `c-heap/lua-states`, shareOf(glibc), atMost, 2, 0, "×"),
	each("C: growing to 4 MB in steps of 4 KB, against glibc's `realloc`", `c-heap/grow`, against(glibc), atLeast, 0.7, 1, "×"),

	mean("Go pool, one at a time and fill, up to 10,000 values, against modernc", `go-pool/(one/|fill`+smallCount+`)`, against(modernc), atLeast, 1.6, 2),
	mean("… all fills, against the faster of `new` and `sync.Pool`", `go-pool/fill`, against(goNew, syncPool), atLeast, 2, 3),
	mean("… churn, up to 10,000 values, against the faster of those", `go-pool/churn`+smallCount, against(goNew, syncPool), atLeast, 1.7, 2),
	mean("… churn that reads the old value, at 1M and 10M, against `new`", `go-pool/churn-read/32B/\d+M`, against(goNew), atLeast, 1, 1.5),
	each("Go trees with Drop, against `new`", `go-pool/tree`, against(goNew), atLeast, 1.5, 2, "×"),
	mean("Go pool, against gopool", `go-pool/`, against(gopool), atLeast, 0.8, 1),
	each("Go shared pool, against `new` and `sync.Pool`", `go-shared/(shared-fill|handoff)`, against(goNew, syncPool), above, 1, 0, "×"),
	each("Shared pools, Go and C: two cores against one", `-shared/shared-fill/.*/x2$`, overOneThread, atLeast, 1.7, 0, "×"),
	mean("Go stack frames, against `new`", `go-stack/frame`, against(goNew), atLeast, 4, 8),
	mean("… against the faster of ristretto z and `arena`", `go-stack/frame`, against(ristretto, arena), atLeast, 2, 5),
	each("… each, against gopool", `go-stack/frame`, against(gopool), atLeast, 0.85, 1, "×"),
	each("Slices of an unshared heap, against `make`", `go-slice/`, against(goMake), atLeast, 1.8, 3, "×"),
	each("… against modernc", `go-slice/`, against(modernc), atLeast, 1, 1.5, "×"),
	each("Appending in an unshared heap, against `append`", `go-append/append/`, against(goAppend), atLeast, 1, 2, "×"),
	each("… on a stack", `go-append/append-stack/`, against(goAppend), atLeast, 1.5, 2, "×"),
	mean("The handler, against plain Go", `go-append/handler`, against(plainGo), atLeast, 1.5, 2),
	mean("… against `sync.Pool`", `go-append/handler`, against(syncPool), atLeast, 1, 1.3),
	mean("Arrow's builders, against its mallocator", `go-program/arrow`, against(mallocator), atLeast, 1.1, 1.5),

	mean("Map of 5M string keys, against Go's", `go-map/(insert|hit|miss)/5M`, against(goMap), atLeast, 1.7, 2.5),
	each("… hits alone", `go-map/hit/5M`, against(goMap), atLeast, 1, 0, "×"),
	mean("… with a mutex, against the faster of fastcache and freecache", `go-map/(insert|hit|miss)/5M`, lockedAgainst(fastcache, freecache), atLeast, 1.5, 2),
	mean("Map of 10,000 string keys, against Go's", `go-map/(insert|hit|miss)/10k`, against(goMap), atLeast, 0.8, 1.2),
	mean("… of 10,000 integer keys", `go-map/integer-.*/10k`, against(goMap), atLeast, 0.8, 1.2),
	mean("… of 5M integer keys", `go-map/integer-.*/5M`, against(goMap), atLeast, 0.8, 1.2),
	each("Map of 5M: peak resident memory, over Go's", `go-map/memory`, shareOf(goMap), atMost, 0.8, 0.6, "×"),
	each("… Go allocations for each call", `go-figure/map/5M/allocs`, ownFigure, atMost, 0.001, 0, ""),
	each("… the most entries that one call moves, over that at 500,000", `go-figure/map/5M/most-moved`, overRow("go-figure/map/500k/most-moved"), atMost, 1, 0, "×"),
	each("… memory held after deleting 99%, of the peak", `go-figure/map/5M/held`, ownFigure, atMost, 10, 3, "%"),

	each("`Handle`, against `runtime/cgo.Handle`", `go-program/handle$`, against(plainGo), atLeast, 3, 0, "×"),
	each("`Pool.All`: time over a range of pointers", `go-program/all`, shareOf(plainGo), atMost, 1.5, 0, "×"),
	each("Parser, 1 KB and 10 MB, against the Go heap", `go-program/parser/\w+$`, against(plainGo), atLeast, 2, 0, "×"),
	each("Cache of 5M entries: a full collection, against the Go heap", `go-program/cache/collection`, against(plainGo), atLeast, 20, 0, "×"),
	each("… steady replacement", `go-program/cache/replacement$`, against(plainGo), atLeast, 1, 0, "×"),
	each("… peak resident memory, over the Go heap's", `go-program/cache/.*peak-MiB`, shareOf(plainGo), atMost, 0.7, 0, "×"),
	each("Cache: entries evicted by one `Set` of 1 MB", `go-figure/large-set/.*evicted`, ownFigure, atMost, 5, 0, "%"),
	each("… its time at 640 MiB, over that at 64", `go-figure/large-set/640MiB/ns`, overRow("go-figure/large-set/64MiB/ns/op"), atMost, 2, 0, "×"),
	each("… the most of the limit that is unused as sizes drift", `go-figure/drift`, ownFigure, atMost, 30, 0, "%"),

	each("Go allocations in pools and stacks", `go-figure/.*allocs/op`, ownFigure, atMost, 0, 0, ""),
	each("Go churn: cache misses' worth of time added from 10k to 10M live", `go-pool/churn/32B/10M`, addedCacheMisses, atMost, 2, 0, ""),
	mean("Go's dynamic build: time over the cgo build's", `^go`+steadyRows, against(dynamic), atMost, 1.1, 0),
	mean("C's shared library: time over the static one's", `^c`+steadyRows, against(dimaSo), atMost, 1.1, 0),
	each("Overhead of a slot", `go-figure/slot/`, ownBytes, atMost, 8, 0, " B"),
	each("Overhead of a stack value without Drop", `go-figure/stack/`, ownBytes, atMost, 0, 0, " B"),
	each("Resident memory over each value's size, at 4M values", `-cost/resident/`, bytesOverSize, atMost, 10, 8, " B"),
	each("Capacity after shrinking to 1% and 100 turnovers, of the peak", `-cost/.*capacity-%`, ownFigure, atMost, 3, 0, "%"),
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
