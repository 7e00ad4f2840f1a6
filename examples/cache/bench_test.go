package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/dima/dima/internal/resident"
	"github.com/stretchr/testify/require"
)

// Keys are 16 bytes, and values 16 to 256.
const (
	firstKey           = int64(1e15)
	minValue, maxValue = 16, 256
	meanCharge         = 16 + (minValue+maxValue)/2 + entryOverhead
)

var sides = []string{"dima", "go"}

func benchEntries() int {
	if testing.Short() {
		return 200_000
	}
	return 5_000_000
}

// A workload drives one side's cache. The closures call each cache directly, so
// that a key escapes only if that cache keeps it.
type workload struct {
	set     func(key, value []byte) error
	view    func(key []byte) bool
	stats   func() Stats
	random  *rand.Rand
	nextKey int64
	key     []byte
	value   [maxValue]byte
}

// fill returns a workload whose cache has just become full.
func fill(b *testing.B, side string) *workload {
	w := &workload{random: rand.New(rand.NewPCG(1, 2)), nextKey: firstKey}
	read := func(value []byte) { copy(w.value[:], value) }
	if limit := benchEntries() * meanCharge / 7 * 8; side == "dima" {
		cache := openCache(b, limit)
		w.set = func(key, value []byte) error { return cache.Set(string(key), value) }
		w.view = func(key []byte) bool { return cache.View(string(key), read) }
		w.stats = cache.Stats
	} else {
		cache := newGoCache(limit)
		w.set = func(key, value []byte) error { return cache.Set(string(key), value) }
		w.view = func(key []byte) bool { return cache.View(string(key), read) }
		w.stats = cache.Stats
	}
	for range benchEntries() {
		w.insert(b)
	}
	return w
}

func (w *workload) format(key int64) []byte {
	w.key = strconv.AppendInt(w.key[:0], key, 10)
	return w.key
}

func (w *workload) insert(b *testing.B) {
	if err := w.set(w.format(w.nextKey), w.value[:minValue+w.random.IntN(maxValue-minValue+1)]); err != nil {
		b.Fatal(err)
	}
	w.nextKey++
}

// BenchmarkCacheCollection times a full collection beside a full cache.
func BenchmarkCacheCollection(b *testing.B) {
	for _, side := range sides {
		b.Run(side, func(b *testing.B) {
			w := fill(b, side)
			runtime.GC()
			for b.Loop() {
				runtime.GC()
			}
			b.ReportMetric(float64(w.stats().Entries), "entries")
		})
	}
}

// childVariable is set in a process that runs one side of BenchmarkCacheReplacement.
const childVariable = "CACHE_BENCHMARK_CHILD"

var reportLine = regexp.MustCompile(`(?m)^replaced: .*`)

const reportFormat = "replaced: %g ns/op, %g peak-MiB, %g entries, %g hits/op\n"

// BenchmarkCacheReplacement turns a full cache over twice. An operation inserts a
// new key, which evicts, and looks up a recent one. Each side runs in a process of
// its own, so that the peak of resident memory is that side's alone.
func BenchmarkCacheReplacement(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("reads the peak of resident memory from /proc")
	}
	for _, side := range sides {
		b.Run(side, func(b *testing.B) {
			if os.Getenv(childVariable) != "" {
				replaceAndReport(b, side)
				return
			}
			var printed []byte
			for b.Loop() {
				child := exec.Command(os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkCacheReplacement$/^"+side+"$",
					"-test.benchtime=1x", "-test.short="+strconv.FormatBool(testing.Short()))
				child.Env = append(os.Environ(), childVariable+"=1")
				var err error
				printed, err = child.CombinedOutput()
				require.NoError(b, err, "%s", printed)
			}
			var nanoseconds, peak, entries, hits float64
			_, err := fmt.Sscanf(string(reportLine.Find(printed)), reportFormat, &nanoseconds, &peak, &entries, &hits)
			require.NoError(b, err, "%s", printed)
			b.ReportMetric(nanoseconds, "ns/op")
			b.ReportMetric(peak, "peak-MiB")
			b.ReportMetric(entries, "entries")
			b.ReportMetric(hits, "hits/op")
		})
	}
}

func replaceAndReport(b *testing.B, side string) {
	w, entries := fill(b, side), benchEntries()
	start, operations := time.Now(), 2*entries
	for range operations {
		w.insert(b)
		w.view(w.format(w.nextKey - 1 - w.random.Int64N(int64(entries))))
	}
	perOperation := float64(time.Since(start)) / float64(operations)
	stats := w.stats()
	fmt.Printf("\n"+reportFormat, perOperation, float64(resident.Peak())/(1<<20), float64(stats.Entries), float64(stats.Hits)/float64(operations))
}
