package main

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A table is a group of rows. Its id starts each row's name.
type table struct {
	id, title string
	rows      []row
}

// A row is one figure for each contestant, dima first. Less is always better.
type row struct {
	name  string
	unit  string
	size  int // of a pool's values
	cells []cell
}

type cell struct {
	contestant contestant
	job        job
}

const (
	nanoseconds = "ns/op"

	allRounds   = 5
	largeRounds = 3 // from 4M values up, and beside a large heap

	thousand = 1000
	million  = 1000 * thousand

	quickMostLive = 100 * thousand
)

// A spec is a row before its contestants are known.
type spec struct {
	workload            string
	size, live, threads int
	unit                string // nanoseconds if empty
	milliseconds        int    // by the size of the work if 0
	rounds              int    // by the size of the work if 0
}

func (s spec) name() string {
	parts := []string{s.workload}
	if s.size > 0 {
		parts = append(parts, fmt.Sprint(s.size, "B"))
	}
	if s.live > 0 {
		parts = append(parts, shortCount(s.live))
	}
	if s.threads > 0 {
		parts = append(parts, fmt.Sprint("x", s.threads))
	}
	if s.unit != "" {
		parts = append(parts, s.unit)
	}
	return strings.Join(parts, "/")
}

func shortCount(n int) string {
	switch {
	case n%million == 0:
		return fmt.Sprint(n/million, "M")
	case n%thousand == 0:
		return fmt.Sprint(n/thousand, "k")
	}
	return fmt.Sprint(n)
}

// effort is long enough to span several collections, or time slices of every thread.
func (s spec) effort() (milliseconds, rounds int) {
	milliseconds, rounds = 36, allRounds
	switch {
	case strings.HasSuffix(s.workload, "beside-heap"):
		milliseconds, rounds = 450, largeRounds
	case s.live >= 4*million:
		milliseconds, rounds = 300, largeRounds
	case s.live >= million || s.live*s.size >= 50*million || s.threads > 0:
		milliseconds = 120
	}
	return cmp.Or(s.milliseconds, milliseconds), cmp.Or(s.rounds, rounds)
}

// A planner turns specs into rows.
type planner struct{ quick, withMimalloc3 bool }

func (p planner) rows(f family, contestants []contestant, specs ...spec) (rows []row) {
	for _, s := range specs {
		milliseconds, rounds := s.effort()
		live := max(s.live, 1)
		if p.quick {
			milliseconds, rounds, live = milliseconds/6, 1, min(live, quickMostLive)
		}
		r := row{name: s.name(), unit: s.unit, size: s.size}
		if s.unit == "" {
			r.unit = nanoseconds
		}
		arguments := fmt.Sprint(s.workload, " ", live, max(s.threads, 1), milliseconds)
		for _, c := range contestants {
			r.cells = append(r.cells, cell{c, job{f.program(c, s.size), arguments, rounds}})
		}
		rows = append(rows, r)
	}
	return rows
}

// testJob runs one benchmark of a test binary.
func (p planner) testJob(test program, benchmark, benchtime string, rounds int) job {
	if p.quick {
		rounds = 1
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta("Benchmark"+benchmark), "/", "$/^") + "$"
	return job{test, fmt.Sprintf("-test.run=^$ -test.bench=%s -test.benchtime=%s -test.short=%t", pattern, benchtime, p.quick), rounds}
}

// example compares an example with the same program on the Go heap.
func (p planner) example(directory, benchmark, benchtime string, rounds int, name, unit string) row {
	test := testProgram(directory, ".", "./examples/"+directory)
	return row{name: directory + "/" + name, unit: unit, cells: []cell{
		{dima, p.testJob(test, benchmark+"/dima", benchtime, rounds)},
		{plainGo, p.testJob(test, benchmark+"/go", benchtime, rounds)},
	}}
}

// root is a figure from the root's bench_test.go.
func (p planner) root(benchmark, name, unit string) row {
	return row{name: name + "/" + unit, unit: unit, cells: []cell{{dima, p.testJob(testProgram("dima", ".", "."), benchmark, "100x", 1)}}}
}

// own is a figure without a peer, from a package's own benchmark.
func (p planner) own(source, benchmark, benchtime, name, unit string) row {
	test := testProgram(path.Base(source), ".", source)
	return row{name: name + "/" + unit, unit: unit, cells: []cell{{dima, p.testJob(test, benchmark, benchtime, 1)}}}
}

func (p planner) arrow(rows int, benchtime string) row {
	r, test := row{name: "arrow/" + shortCount(rows), unit: nanoseconds}, testProgram("arrow", "clients/arrow", ".")
	for _, c := range []cell{{contestant: dima}, {contestant: mallocator}, {contestant: plainGo}} {
		side := strings.Replace(c.contestant.id, "new", "go", 1)
		c.job = p.testJob(test, fmt.Sprint("Builders/", rows, "/", side), benchtime, allRounds)
		r.cells = append(r.cells, c)
	}
	return r
}

func of(contestants ...contestant) []contestant { return contestants }

func pool(workload string, size, live int) spec {
	return spec{workload: workload, size: size, live: live}
}

func counted(workload string, live int) spec { return spec{workload: workload, live: live} }

// cost is a figure other than time. Those of memory repeat closely, so one round does.
func cost(workload string, live int, unit string, rounds int) spec {
	return spec{workload: workload, size: 32, live: live, unit: unit, rounds: rounds}
}

// The specs that Go and C have in common.
var (
	poolSpecs = []spec{
		pool("one", 32, 0), pool("one", 200, 0), pool("one", 1024, 0),
		pool("fill", 16, 100), pool("fill", 32, 10*thousand), pool("fill", 72, 30*thousand), pool("fill", 1024, 10*thousand),
		pool("churn", 16, 100), pool("churn", 32, 10*thousand), pool("churn", 200, 3*thousand), pool("churn", 1024, 10*thousand),
		pool("refill", 32, 10*thousand), pool("refill", 72, 300*thousand),
	}
	largePoolSpecs = []spec{pool("fill", 32, million), pool("fill", 32, 10*million), pool("churn", 32, million), pool("churn", 32, 10*million)}
	treeSpecs      = []spec{pool("tree", 32, thousand), pool("tree", 32, million)}
	readingSpecs   = []spec{pool("churn-read", 32, 10*thousand), pool("churn-read", 32, million), pool("churn-read", 32, 10*million)}
	growthSpecs    = []spec{pool("first-growth", 80, million), pool("first-growth", 528, 100*thousand)}
	sliceSpecs     = []spec{counted("slice", 16), counted("slice", 100), counted("slice", 1024), counted("slice", 9000), counted("slice", 65536)}
	retainSpec     = pool("retain", 32, 10*thousand)
	createSpec     = pool("create", 32, 100)
	stackSpecs     = []spec{
		counted("frame", 100), counted("frame", thousand), counted("frame", 100*thousand),
		counted("frame-padded", thousand), counted("frame-drop", thousand), counted("create", 100),
	}
	sharedSpecs = slices.Concat(atThreads("shared-fill", 10*thousand), atThreads("handoff", thousand))
	costSpecs   = []spec{
		cost("resident", 4*million, "resident-B/value", 1),
		{workload: "resident", size: 72, live: 4 * million, unit: "resident-B/value", rounds: 1},
		cost("shrink", 4*million, "resident-%", 1),
		cost("latency", million, "p99.9-ns", largeRounds), cost("latency", million, "worst-ns", largeRounds),
	}
	capacitySpec = cost("shrink", 4*million, "capacity-%", 1)
)

func atThreads(workload string, live int) (specs []spec) {
	for _, threads := range []int{1, 2, 16} {
		specs = append(specs, spec{workload: workload, size: 32, live: live, threads: threads})
	}
	return specs
}

func (p planner) goPools() []row {
	everyone, core := of(dima, dynamic, goNew, syncPool, gopool, modernc, cMalloc), of(dima, goNew, syncPool, gopool)
	return slices.Concat(
		p.rows(goPool, everyone, poolSpecs...),
		p.rows(goPool, core, largePoolSpecs...),
		p.rows(goPool, core, readingSpecs...),
		p.rows(goPool, of(dima, goNew, gopool, modernc), pool("first-growth", 72, million)),
		p.rows(goPool, core, pool("fill-beside-heap", 32, 10*thousand), pool("churn-beside-heap", 32, 10*thousand)),
		p.rows(goPool, everyone, treeSpecs[0]),
		p.rows(goPool, core, treeSpecs[1]),
		p.rows(goPool, of(dima, dynamic, goNew, gopool), pool("walk", 32, 10*thousand)),
		p.rows(goPool, of(dima, dynamic, gopool), retainSpec),
		p.rows(goPool, of(dima, dynamic, goNew, gopool, modernc), createSpec),
	)
}

func (p planner) goPrograms() []row {
	all := p.rows(goPool, of(dima), pool("all", 32, million))[0]
	all.cells = append(all.cells, p.rows(goPool, of(plainGo), pool("range", 32, million))[0].cells...)
	return append(p.rows(goHeap, of(dima, plainGo), counted("handle", 0)),
		all,
		p.example("parser", "Parse/1KB", "100ms", allRounds, "1KB", nanoseconds),
		p.example("parser", "Parse/10MB", "8x", largeRounds, "10MB", nanoseconds),
		p.example("parser", "Parse/10MB", "8x", largeRounds, "10MB/allocs/op", "allocs/op"),
		p.example("cache", "CacheCollection", "3x", 1, "collection", nanoseconds),
		p.example("cache", "CacheReplacement", "1x", largeRounds, "replacement", nanoseconds),
		p.example("cache", "CacheReplacement", "1x", largeRounds, "replacement/peak-MiB", "peak-MiB"),
		p.arrow(100, "100ms"), p.arrow(10*thousand, "100ms"), p.arrow(million, "5x"),
	)
}

func (p planner) goMaps() []row {
	operations := func(prefix string, live int) []spec {
		return []spec{counted(prefix+"insert", live), counted(prefix+"hit", live), counted(prefix+"miss", live)}
	}
	return slices.Concat(
		p.rows(goMaps, of(dima, dimaLocked, goMap, fastcache, freecache), operations("", 5*million)...),
		p.rows(goMaps, of(dima, goMap), slices.Concat(operations("", 10*thousand), operations("integer-", 5*million), operations("integer-", 10*thousand))...),
		p.rows(goMaps, of(dima, goMap, fastcache, freecache), spec{workload: "memory", live: 5 * million, unit: "peak-MiB", rounds: 1}),
	)
}

func (p planner) goAppends() (rows []row) {
	for _, length := range []int{10, thousand, 10 * million} {
		rows = slices.Concat(rows,
			p.rows(goHeap, of(dima, dimaShared, goAppend), counted("append", length)),
			p.rows(goHeap, of(dima, goAppend), counted("append-stack", length)))
	}
	return append(rows, p.rows(goHandler, of(dima, plainGo, syncPool), counted("handler", 20), counted("handler", 200), counted("handler", 5000))...)
}

func (p planner) goFigures() []row {
	return append(slices.Concat(
		p.rows(goPool, of(dima), pool("cache-miss", 32, 10*million),
			spec{workload: "level", size: 32, live: 100 * million, threads: 2, unit: "held-growth", rounds: 1}),
		p.rows(goHeap, of(dima), spec{workload: "waste", live: 50 * thousand, unit: "waste-%", rounds: 1})),
		p.root("Overhead/slot", "slot", "extra-B/value"),
		p.root("Overhead/stack", "stack", "extra-B/value"),
		p.root("OneAtATime/dima", "one", "allocs/op"),
		p.root("FillAndDrain/dima", "fill", "allocs/op"),
		p.root("StackFrame/dima", "frame", "allocs/op"),
		p.own("./hashmap", "FillAndThin/500000", "1x", "map/500k", "most-moved"),
		p.own("./hashmap", "FillAndThin/5000000", "1x", "map/5M", "most-moved"),
		p.own("./hashmap", "FillAndThin/5000000", "1x", "map/5M", "allocs/call"),
		p.own("./hashmap", "FillAndThin/5000000", "1x", "map/5M", "held-%"),
		p.own("./examples/cache", "CacheLargeSet/64MiB", "10x", "large-set/64MiB", nanoseconds),
		p.own("./examples/cache", "CacheLargeSet/640MiB", "10x", "large-set/640MiB", nanoseconds),
		p.own("./examples/cache", "CacheLargeSet/64MiB", "10x", "large-set/64MiB", "evicted-%"),
		p.own("./examples/cache", "CacheLargeSet/640MiB", "10x", "large-set/640MiB", "evicted-%"),
		p.own("./examples/cache", "CacheDrift", "1x", "drift", "unused-%"),
	)
}

// suite is the whole comparison.
func (p planner) suite() []table {
	goKeepers := of(dima, goNew, syncPool, gopool, modernc, cMalloc)
	mallocs := of(glibc, mimalloc, jemalloc, tcmalloc)
	if p.withMimalloc3 {
		mallocs = slices.Insert(mallocs, 2, mimalloc3)
	}
	cCore, cLinked := append(of(dima), mallocs...), append(of(dima, dimaSo), mallocs...)
	cEveryone := append(of(dima, macros, dimaSo), mallocs...)
	return []table{
		{"go-pool", "Go pools", p.goPools()},
		{"go-stack", "Go stacks", slices.Concat(
			p.rows(goStack, of(dima, dynamic, goNew, gopool, ristretto, arena), append(stackSpecs, counted("frame-built", thousand))...),
			p.rows(goStack, of(dima, goNew, arena), counted("frame-beside-heap", thousand)))},
		{"go-shared", "Go shared pools", slices.Concat(
			p.rows(goPool, of(dima, goNew, syncPool, cMalloc), sharedSpecs...),
			p.rows(goPool, of(dima, goNew, syncPool), pool("shared-tree", 32, thousand), pool("shared-chain", 32, 100*thousand)))},
		{"go-slice", "Go slices", p.rows(goHeap, of(dima, dimaShared, dynamic, goMake, modernc, cMalloc), sliceSpecs...)},
		{"go-append", "Go lists and text that grow", p.goAppends()},
		{"go-map", "Go maps", p.goMaps()},
		{"go-program", "Go handles, iteration and programs", p.goPrograms()},
		{"go-cost", "Go memory, collection and latency", slices.Concat(
			p.rows(goPool, goKeepers, costSpecs...),
			p.rows(goPool, of(dima, goNew, gopool), cost("collect", 4*million, "collection-ms", largeRounds)),
			p.rows(goPool, of(dima, gopool), capacitySpec))},
		{"go-figure", "Go figures without a peer", p.goFigures()},
		{"c-pool", "C pools", slices.Concat(
			p.rows(cPool, cEveryone, poolSpecs...),
			p.rows(cPool, cCore, largePoolSpecs...),
			p.rows(cPool, cCore, slices.Concat(readingSpecs, growthSpecs)...),
			p.rows(cPool, cLinked, treeSpecs[0]),
			p.rows(cPool, cCore, treeSpecs[1]),
			p.rows(cPool, cLinked, retainSpec, createSpec))},
		{"c-heap", "C heaps, and programs on them", p.rows(cHeap, append(of(dima, dimaShared), mallocs...),
			counted("array", 24), counted("array", thousand), counted("mixed", 10*thousand), counted("grow", 4*million),
			spec{workload: "lua", live: 2000, milliseconds: 240}, counted("cjson", 100), spec{workload: "cjson", live: 20 * thousand, milliseconds: 240},
			spec{workload: "lua-states", live: thousand, unit: "resident-B/state", rounds: 1})},
		{"c-stack", "C stacks", p.rows(cStack, of(dima, dimaSo, obstack, apr), stackSpecs...)},
		{"c-shared", "C shared pools", p.rows(cPool, cCore, sharedSpecs...)},
		{"c-cost", "C memory and latency", slices.Concat(
			p.rows(cPool, cCore, costSpecs...),
			p.rows(cPool, of(dima), capacitySpec))},
	}
}

// selectRows keeps the rows whose full names match, and the tables that then have any.
func selectRows(tables []table, pattern *regexp.Regexp) (kept []table) {
	for _, t := range tables {
		t.rows = slices.DeleteFunc(slices.Clone(t.rows), func(r row) bool { return !pattern.MatchString(t.id + "/" + r.name) })
		if len(t.rows) > 0 {
			kept = append(kept, t)
		}
	}
	return kept
}
