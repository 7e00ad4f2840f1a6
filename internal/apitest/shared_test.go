package apitest

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// churn has each worker replace values at random, and checks that no slot
// was handed to two of them.
func churn(t *testing.T, s store[point], workers, steps int) {
	var overwritten atomic.Int32
	together(workers, func(worker int) {
		random := rand.New(rand.NewPCG(6, uint64(worker)))
		mark := func(i int) point { return point{X: int64(i), Y: int64(worker)} }
		for done := 0; done < steps; {
			refs := s.fill(1+random.IntN(600), mark)
			for range len(refs) {
				i := random.IntN(len(refs))
				refs[i].Release()
				refs[i] = s.add(mark(i))
			}
			for i, r := range refs {
				if *r.Get() != mark(i) {
					overwritten.Add(1)
				}
				r.Release()
			}
			done += 2 * len(refs)
			runtime.Gosched()
		}
	})
	assert.Zero(t, overwritten.Load())
}

func isEmptyAfterTrim(t *testing.T, s counted) {
	t.Helper()
	s.Trim()
	assert.Equal(t, Stats{Allocators: 1}, s.Stats())
}

func TestTrimAndStatsDuringChurn(t *testing.T) {
	run := func(t *testing.T, s store[point]) {
		repeatWhile(func() {
			s.Trim()
			assert.GreaterOrEqual(t, s.Stats().Live, 0)
		}, func() { churn(t, s, 4, scaled(200_000)) })
		isEmptyAfterTrim(t, s)
	}
	eachSharedStore(t, 0, run)
	run(t, poolStore(openPool(t, PoolOptions[point]{Shared: true, SpareBytes: NoSpare})))
}

func TestReserveAndCapDuringChurn(t *testing.T) {
	p := openPool(t, PoolOptions[point]{Shared: true})
	repeatWhile(func() {
		if assert.NoError(t, p.Reserve(3000)) {
			assert.GreaterOrEqual(t, p.Cap(), 3000)
		}
		p.Trim()
	}, func() { churn(t, poolStore(p), 4, scaled(200_000)) })
	isEmptyAfterTrim(t, p)
}

func TestChurnWhileGOMAXPROCSChanges(t *testing.T) {
	setProcessors(t, 1)
	var drops, made atomic.Int64
	run := func(t *testing.T, s store[point]) {
		counts, next := []int{7, 1, 200, 2, 33}, 0
		repeatWhile(func() {
			runtime.GOMAXPROCS(counts[next%len(counts)])
			next++
		}, func() { churn(t, s, 16, scaled(20_000)) })
		isEmptyAfterTrim(t, s)
	}
	withDrop := poolStore(openPool(t, PoolOptions[point]{Shared: true, Drop: func(*point) { drops.Add(1) }}))
	run(t, store[point]{withDrop, func() (eitherRef[point], error) {
		made.Add(1)
		return withDrop.tryNew()
	}})
	assert.Equal(t, made.Load(), drops.Load())
	eachSharedStore(t, 0, run)
}

func TestTrimRecoversTheCachesOfIdleProcessors(t *testing.T) {
	eachSharedStore(t, 0, func(t *testing.T, s store[point]) {
		setProcessors(t, 200)
		churn(t, s, 200, scaled(2000))
		runtime.GOMAXPROCS(1)
		stats := s.Stats()
		assert.Zero(t, stats.Live)
		assert.Positive(t, stats.HeldBytes)
		isEmptyAfterTrim(t, s)
	})
}

func TestLimitReclaimsWhatOtherProcessorsHaveCached(t *testing.T) {
	eachSharedStore(t, 200_000, func(t *testing.T, s store[point]) {
		setProcessors(t, 8)
		fillUp := func() (refs []eitherRef[point]) {
			for r, err := s.tryNew(); err == nil; r, err = s.tryNew() {
				refs = append(refs, r)
			}
			return refs
		}
		refs := fillUp()
		together(8, func(worker int) {
			for i := worker; i < len(refs); i += 8 {
				refs[i].Release()
				runtime.Gosched()
			}
		})
		assert.Len(t, fillUp(), len(refs))
	})
}

func TestProducersAndConsumersHoldLevelMemory(t *testing.T) {
	const producers, batch, queued = 4, 100, 8
	eachSharedStore(t, 0, func(t *testing.T, s store[hooked]) {
		setProcessors(t, 2) // each may cache a megabyte
		batches := scaled(4000)
		queue := make(chan []eitherRef[hooked], queued)
		var drops atomic.Int64
		counted := func(int) hooked { return withHook(func() { drops.Add(1) }) }
		go func() {
			defer close(queue)
			together(producers, func(int) {
				for range batches {
					queue <- s.fill(batch, counted)
				}
			})
		}()
		together(2, func(int) {
			most := 0
			for refs := range queue {
				most = max(most, s.Stats().HeldBytes)
				releaseAll(refs)
			}
			assert.Less(t, most, 3<<20)
		})
		assert.EqualValues(t, producers*batch*batches, drops.Load())
		isEmptyAfterTrim(t, s)
	})
}

// The race detector must see that every release comes before the Drop.
func TestRacingOwnersDropOnceAndDropSeesTheirWrites(t *testing.T) {
	const owners = 4
	eachSharedStore(t, 0, func(t *testing.T, s store[hooked]) {
		type record struct {
			written     [owners]bool
			drops, seen int
		}
		records := make([]record, scaled(100_000))
		refs := s.fill(len(records), func(i int) hooked {
			return withHook(func() {
				records[i].drops++
				for _, written := range records[i].written {
					if written {
						records[i].seen++
					}
				}
			})
		})
		for range owners - 1 {
			for _, r := range refs {
				r.Retain()
			}
		}
		together(owners, func(owner int) {
			for i, r := range refs {
				r.Retain().Release()
				records[i].written[owner] = true
				r.Release()
				if i%500 == 0 {
					runtime.Gosched()
				}
			}
		})
		for i, got := range records {
			if got.drops != 1 || got.seen != owners {
				require.Failf(t, "a wrong Drop", "value %d: %+v", i, got)
			}
		}
		isEmptyAfterTrim(t, s)
	})
}

func TestContendedCountLosesNothing(t *testing.T) {
	r := openPool(t, PoolOptions[int]{Shared: true}).New()
	rounds := scaled(100_000)
	weaks := make([]Weak[int], 4)
	together(len(weaks), func(worker int) {
		for range rounds {
			r.Retain().Retain().Release()
		}
		weaks[worker] = r.Weak()
	})
	assert.Equal(t, 1+len(weaks)*rounds, r.Count())
	for _, w := range weaks {
		assert.Equal(t, r.Weak(), w)
	}
}

func TestUpgradeRacesWithTheLastRelease(t *testing.T) {
	type target struct {
		weak Weak[point]
		id   int
	}
	for name, spareBytes := range map[string]int{"slots are reused": 0, "blocks are freed": NoSpare} {
		t.Run(name, func(t *testing.T) {
			var drops, wrong atomic.Int64
			p := openPool(t, PoolOptions[point]{Shared: true, SpareBytes: spareBytes, Drop: func(v *point) {
				*v = point{}
				drops.Add(1)
			}})
			var latest atomic.Pointer[target]
			latest.Store(new(target))
			values := scaled(100_000)
			repeatWhile(func() {
				for range 100 {
					target := latest.Load()
					if r, ok := target.weak.Upgrade(); ok {
						if *r.Get() != numbered(target.id) {
							wrong.Add(1)
						}
						r.Release()
					}
				}
			}, func() {
				for id := range values {
					r := p.New()
					*r.Get() = numbered(id)
					latest.Store(&target{r.Weak(), id})
					r.Release()
				}
			})
			assert.Zero(t, wrong.Load())
			assert.EqualValues(t, values, drops.Load())
			isEmptyAfterTrim(t, p)
		})
	}
}

func TestDoubleReleaseFromTwoGoroutines(t *testing.T) {
	eachSharedStore(t, 0, checkRacingReleases[point])
	eachSharedStore(t, 0, checkRacingReleases[hooked])
}

func checkRacingReleases[T any](t *testing.T, s store[T]) {
	zero := func(int) (v T) { return v }
	refs := s.fill(scaled(20_000), zero)
	var doomed []eitherRef[T]
	for i := 0; i < len(refs); i += 2 { // the others keep the blocks from being freed
		doomed = append(doomed, refs[i])
	}
	errs := make([][2]error, len(doomed))
	var arrivals atomic.Int64
	together(2, func(worker int) {
		for i, r := range doomed {
			// In step, or the winner's lead would soon end the race.
			arrivals.Add(1)
			for spins := 0; arrivals.Load() < 2*int64(i+1); spins++ {
				if spins > 10_000 {
					runtime.Gosched()
				}
			}
			errs[i][worker] = panicOf(r.Release)
		}
	})
	for _, pair := range errs {
		oneWins(t, pair[:])
	}
	assert.Equal(t, len(refs)-len(doomed), s.Stats().Live)

	slots := map[*T]bool{}
	for _, r := range s.fill(2*len(refs), zero) {
		slots[r.Get()] = true
	}
	assert.Len(t, slots, 2*len(refs), "no slot is handed out twice")
}

// blockADrop returns while another goroutine waits inside one of the store's Drops.
func blockADrop(s store[hooked]) (unblock func()) {
	entered, proceed := make(chan struct{}), make(chan struct{})
	var group sync.WaitGroup
	group.Go(s.add(withHook(func() {
		close(entered)
		<-proceed
	})).Release)
	<-entered
	return func() {
		close(proceed)
		group.Wait()
	}
}

func TestBlockedDropHoldsNoLock(t *testing.T) {
	eachSharedStore(t, 0, func(t *testing.T, s store[hooked]) {
		unblock := blockADrop(s)
		refs := s.fill(1000, func(int) hooked { return hooked{} })
		s.Trim()
		assert.Equal(t, 1001, s.Stats().Live)
		releaseAll(refs)
		unblock()
		isEmptyAfterTrim(t, s)
	})
}

func TestSharedAllVisitsLastingValuesOnceWhileOthersWork(t *testing.T) {
	const lasting = 300
	p := openPool(t, PoolOptions[point]{Shared: true, SpareBytes: 1})
	s := poolStore(p)
	kept := map[Ref[point]]bool{}
	for i, r := range fill(p, 10*lasting) {
		if kept[r] = i%10 == 0; !kept[r] {
			r.Release()
		}
	}
	repeatWhile(func() {
		visits, distinct := 0, map[Ref[point]]bool{}
		for r := range p.All() {
			r.Retain().Release() // panics unless the value is held for its turn
			if kept[r] {
				visits++
				distinct[r] = true
			}
		}
		assert.Equal(t, lasting, visits)
		assert.Len(t, distinct, lasting)
	}, func() { churn(t, s, 8, scaled(100_000)) })
	assert.Equal(t, lasting, p.Len())
}

func TestSharedAllNeverShowsADeadValuesBytes(t *testing.T) {
	type page [4096]byte
	p := openPool(t, PoolOptions[page]{Shared: true, Drop: func(v *page) { v[len(v)-1] = 0xff }})
	soiled := 0
	repeatWhile(func() {
		for r := range p.All() {
			if v := r.Get(); v[len(v)-1] != 0 {
				soiled++
			}
		}
	}, func() {
		for range scaled(500_000) {
			p.New().Release()
		}
	})
	assert.Zero(t, soiled)
}

func TestHeapServesGoroutinesThatEvictAtItsLimit(t *testing.T) {
	const limit = 2 << 20
	h := openHeap(t, limit)
	var damaged atomic.Int32
	together(4, func(worker int) {
		random := rand.New(rand.NewPCG(7, uint64(worker)))
		mark := uint32(worker + 1)
		var queue []Slice[uint32]
		for range scaled(40_000) {
			s, err := NewSlice[uint32](h, 1+random.IntN(1<<random.IntN(13)))
			if err == nil {
				words := s.Get()
				if words[0] != 0 || words[len(words)-1] != 0 {
					damaged.Add(1)
				}
				words[0], words[len(words)-1] = mark, mark
				queue = append(queue, s)
			} else if assert.ErrorIs(t, err, ErrLimit) && len(queue) > 0 {
				if words := queue[0].Get(); words[0] != mark || words[len(words)-1] != mark {
					damaged.Add(1)
				}
				queue[0].Release()
				queue = queue[1:]
			}
		}
		assert.LessOrEqual(t, h.Stats().HeldBytes, limit)
		releaseAll(queue)
	})
	assert.Zero(t, damaged.Load())
	isEmptyAfterTrim(t, h)
}

// The race detector must accept an unshared allocator that changes hands in good order.
func TestUnsharedAllocatorsMayChangeGoroutines(t *testing.T) {
	p, s := openPool(t, PoolOptions[int]{}), openStack(t, 1<<20, nil)
	total := p.New()
	var turn sync.Mutex
	together(4, func(int) {
		for range 100 {
			turn.Lock()
			*total.Get() += *Alloc(s, 1)
			p.New().Release()
			turn.Unlock()
		}
	})
	assert.Equal(t, 400, *total.Get())
}
