package main

import (
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/dima/dima/internal/resident"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A driver sets new keys, and reads recent ones at random.
type driver struct {
	testing.TB
	cache  *Cache
	random *rand.Rand
	keys   int
}

var zeros = make([]byte, 8<<20)

func newDriver(tb testing.TB, limit int) *driver {
	return &driver{TB: tb, cache: openCache(tb, limit), random: rand.New(rand.NewPCG(3, 3))}
}

// write sets values of least to most bytes until they come to total. It calls each after every Set.
func (d *driver) write(total, least, most int, each func()) {
	for written := 0; written < total; d.keys++ {
		size := least + d.random.IntN(most-least+1)
		if err := d.cache.Set(strconv.Itoa(d.keys), zeros[:size]); err != nil {
			d.Fatal(err)
		}
		d.cache.View(strconv.Itoa(d.keys-d.random.IntN(d.cache.index.Len())), func([]byte) {})
		if d.cache.stats.HeldBytes > d.cache.limit {
			d.Fatalf("%d bytes held", d.cache.stats.HeldBytes)
		}
		each()
		written += size
	}
}

func TestOneLargeValueEvictsLittle(t *testing.T) {
	const limit = 64 << 20
	if testing.Short() {
		t.Skip("fills 64 MiB")
	}
	d := newDriver(t, limit)
	for round := range 3 {
		d.write(limit, 100, 2000, func() {})
		before := d.cache.Stats()
		require.NoError(t, d.cache.Set("large"+strconv.Itoa(round), zeros[:1_000_000]))
		assert.Less(t, int(d.cache.Stats().Evictions-before.Evictions), before.Entries/20)
	}
}

func TestMemoryFollowsDriftingSizesAndHotKeysSurvive(t *testing.T) {
	const limit = 16 << 20
	d := newDriver(t, limit)
	var hot []string
	steps := 0
	keepHot := func() {
		if steps++; len(hot) < 50 && steps%1000 == 0 {
			hot = append(hot, strconv.Itoa(d.keys))
		}
		for i := 0; steps%20 == 0 && i < len(hot); i++ {
			if !d.cache.View(hot[i], func([]byte) {}) {
				t.Fatalf("hot key %s was evicted at step %d", hot[i], steps)
			}
		}
	}
	for _, typical := range []int{100, 1000, 10_000, 300} {
		for range 4 {
			d.write(limit/2, typical, 2*typical, keepHot)
			if d.cache.Stats().Evictions > 0 {
				assert.Greater(t, d.cache.Stats().Bytes, limit*7/10, typical)
			}
		}
	}
}

func TestResidentMemoryHoldsTheLimitOnManyGoroutines(t *testing.T) {
	resident.Alone(t, func() {
		const limit = 128 << 20
		clear(zeros)
		start := resident.Settled()
		cache := openCache(t, limit)
		var group sync.WaitGroup
		for worker := range 16 {
			group.Go(func() {
				random := rand.New(rand.NewPCG(4, uint64(worker)))
				for _, largest := range []float64{1000, 2 << 20, 20_000, 8 << 20, 400} {
					for written := 0; written < limit/8; {
						size, key := int(16*math.Pow(largest/16, random.Float64())), strconv.Itoa(random.IntN(1_000_000))
						if !cache.View(key, func([]byte) {}) && !assert.NoError(t, cache.Set(key, zeros[:size])) {
							return
						}
						written += size + entryOverhead
					}
				}
			})
		}
		group.Wait()
		t.Logf("peak %d MiB", (resident.Peak()-start)>>20)
		assert.Less(t, resident.Peak()-start, limit*115/100+16<<20)
		require.NoError(t, cache.Close())
		assert.Less(t, resident.Settled()-start, 16<<20)
	}, "GOMAXPROCS=8")
}

// BenchmarkCacheLargeSet times one Set of 1 MB in a cache that is full of small values.
func BenchmarkCacheLargeSet(b *testing.B) {
	for _, mib := range []int{64, 640} {
		b.Run(strconv.Itoa(mib)+"MiB", func(b *testing.B) {
			if testing.Short() {
				mib /= 8
			}
			d := newDriver(b, mib<<20)
			d.write(2*mib<<20, 100, 2000, func() {})
			worst := 0.0
			for b.Loop() {
				before := d.cache.Stats()
				require.NoError(b, d.cache.Set("large"+strconv.Itoa(d.keys), zeros[:1_000_000]))
				b.StopTimer()
				worst = max(worst, 100*float64(d.cache.Stats().Evictions-before.Evictions)/float64(before.Entries))
				d.write(mib<<20/8, 100, 2000, func() {})
				b.StartTimer()
			}
			b.ReportMetric(worst, "evicted-%")
		})
	}
}

// BenchmarkCacheDrift reports the least share of the limit that keys and values fill, as they grow tenfold twice.
func BenchmarkCacheDrift(b *testing.B) {
	const limit = 64 << 20
	least := 100.0
	for b.Loop() {
		d := newDriver(b, limit)
		d.write(limit, 1000, 2000, func() {})
		for _, typical := range []int{10_000, 100_000} {
			d.write(3*limit, typical, 2*typical, func() {
				least = min(least, 100*float64(d.cache.stats.Bytes-entryOverhead*d.cache.index.Len())/limit)
			})
		}
	}
	b.ReportMetric(100-least, "unused-%")
}
