package apitest

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/instrument"
	"github.com/stretchr/testify/assert"
)

// A deadlock in these tests ends at the test binary's timeout.

func TestADropNeverRunsUnderAnotherGoroutinesLock(t *testing.T) {
	h := openHeap(t, 0)
	var mu sync.Mutex
	var locked, unlocked atomic.Int64
	rounds := scaled(100_000)
	together(4, func(int) {
		for range rounds {
			a, _ := Clone(h, []hooked{withHook(func() {
				mu.Lock()
				defer mu.Unlock()
				locked.Add(1)
			})})
			a.Release()
			b, _ := Clone(h, []struct{ hooked }{{withHook(func() { unlocked.Add(1) })}})
			mu.Lock()
			b.Release()
			mu.Unlock()
		}
	})
	assert.Equal(t, []int{4 * rounds, 4 * rounds}, []int{int(locked.Load()), int(unlocked.Load())})
}

func TestBlockedDropsWaitForOneAnotherAndHoldNoThreads(t *testing.T) {
	eachSharedStore(t, 0, func(t *testing.T, s store[hooked]) {
		waiters := scaled(20_000)
		var blocked sync.WaitGroup
		blocked.Add(waiters)
		opened, threadsBefore := make(chan struct{}), pprof.Lookup("threadcreate").Count()
		together(waiters+1, func(worker int) {
			if worker == waiters {
				blocked.Wait()
				s.add(withHook(func() { close(opened) })).Release()
				return
			}
			s.add(withHook(func() {
				s.add(withHook(func() {
					blocked.Done()
					<-opened
				})).Release()
			})).Release()
		})
		assert.Less(t, pprof.Lookup("threadcreate").Count()-threadsBefore, waiters/50)
		assert.Zero(t, s.Stats().Live)
	})
}

func TestReleaseWaitsForNoOtherGoroutinesDrop(t *testing.T) {
	setProcessors(t, 1)
	eachSharedStore(t, 0, func(t *testing.T, s store[hooked]) {
		first, second := make(chan struct{}), make(chan struct{})
		var others sync.WaitGroup
		s.add(withHook(func() {
			others.Go(s.add(withHook(func() {
				close(first)
				<-second
			})).Release)
			<-first
		})).Release()
		assert.Equal(t, 1, s.Stats().Live, "the other Drop is still running")
		close(second)
		others.Wait()
	})
}

func TestParentDropsBeforeItsChildrenAndTheyInOrder(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[hooked]) {
		var log dropLog
		node := func(name string, children ...eitherRef[hooked]) eitherRef[hooked] {
			return s.add(withHook(func() {
				log = append(log, name)
				releaseAll(children)
			}))
		}
		node("1", node("2", node("3"), node("4")), node("5"), node("6", node("7"))).Release()
		assert.Equal(t, dropLog{"1", "2", "3", "4", "5", "6", "7"}, log)
	})
}

func TestSharedChildsPanicCutsItsParentShort(t *testing.T) {
	eachSharedStore(t, 0, func(t *testing.T, s store[hooked]) {
		var log dropLog
		child := s.add(withHook(func() { panic(errFirst) }))
		parent := s.add(withHook(func() {
			defer s.add(log.value("deferred")).Release()
			child.Release()
			log = append(log, "not reached")
		}))
		requirePanic(t, parent.Release, errFirst)
		assert.Equal(t, dropLog{"deferred"}, log)
		assert.Zero(t, s.Stats().Live)
	})
}

// A branch is a link of a list, which may have a list of leaves too.
type branch struct{ next, leaves Ref[branch] }

func (b *branch) Drop() {
	b.next.Release()
	b.leaves.Release()
}

func listOf(p *Pool[branch], length int) (first Ref[branch]) {
	for range length {
		next := first
		first = p.New()
		first.Get().next = next
	}
	return first
}

func TestDeepSharedDropsMakeNoGoAllocationForEachValue(t *testing.T) {
	if instrument.Watched {
		t.Skip("the tools allocate")
	}
	const length = 10_000
	p := openPool(t, PoolOptions[hooked]{Shared: true})
	links := openPool(t, PoolOptions[branch]{Shared: true})
	for _, leaves := range []int{0, 62, 63, 64, 65, 200} {
		assert.Less(t, testing.AllocsPerRun(3, func() {
			list, others := listOf(links, length), fill(links, leaves)
			head := p.New()
			*head.Get() = withHook(func() {
				releaseAll(others)
				list.Release()
			})
			head.Release()
		}), float64(length/5), leaves) // without cgo, a call to C allocates
	}
}

func TestLongSharedChainsDropInBoundedStackOnManyGoroutines(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(4 << 20))
	p := openPool(t, PoolOptions[branch]{Shared: true})
	chains := []Ref[branch]{listOf(p, scaled(10_000_000)), listOf(p, scaled(1_000_000)), listOf(p, scaled(1_000_000)), listOf(p, scaled(1_000_000))}
	together(len(chains), func(worker int) { chains[worker].Release() })
	assert.Zero(t, p.Len())
}

// A family is what one goroutine releases at once. Nothing in it is synchronised, so the
// race detector objects if another goroutine runs one of its Drops.
type family struct {
	stores        []store[hooked]
	mu            *sync.Mutex
	random        *rand.Rand
	made, dropped int
	panicked      bool
	ownPanic      error
}

// grow returns a value with up to size descendants, whose Drops block, lock, release and panic.
func (f *family) grow(size int) eitherRef[hooked] {
	var children []eitherRef[hooked]
	for size > 0 {
		part := size // mostly a chain, so that some families are too deep to nest
		if f.random.IntN(20) == 0 {
			part = 1 + f.random.IntN(size)
		}
		children, size = append(children, f.grow(part-1)), size-part
	}
	f.made++
	deed := f.random.IntN(200)
	return f.stores[f.random.IntN(len(f.stores))].add(withHook(func() {
		f.dropped++
		for _, child := range children {
			defer child.Release()
		}
		switch {
		case deed == 0:
			f.panicked = true
			panic(f.ownPanic)
		case deed == 1:
			time.Sleep(time.Microsecond)
		case deed < 40:
			f.mu.Lock()
			defer f.mu.Unlock()
			runtime.Gosched()
		}
	}))
}

func TestEachGoroutineRunsItsOwnDropsAndGetsItsOwnPanics(t *testing.T) {
	for _, processors := range []int{1, 8} {
		setProcessors(t, processors)
		stores := []store[hooked]{poolStore(openPool(t, PoolOptions[hooked]{Shared: true})), heapStore[hooked](openHeap(t, 0))}
		var mu sync.Mutex
		together(32, func(worker int) {
			random := rand.New(rand.NewPCG(7, uint64(worker)))
			for range 4 + scaled(40) {
				f := &family{stores: stores, mu: &mu, random: random, ownPanic: errors.New("a family's own")}
				err := panicOf(f.grow(random.IntN(1 << random.IntN(11))).Release)
				assert.Equal(t, f.made, f.dropped)
				if !f.panicked {
					f.ownPanic = nil
				}
				assert.ErrorIs(t, err, f.ownPanic)
			}
		})
		for _, s := range stores {
			assert.Zero(t, s.Stats().Live)
		}
	}
}

func TestLimitIsNeverFalselyReached(t *testing.T) {
	setProcessors(t, 8)
	p := openPool(t, PoolOptions[point]{Shared: true, LimitBytes: 225*40 + 200, Drop: func(*point) { runtime.Gosched() }})
	together(16, func(int) {
		var held [6]Ref[point]
		for i := range scaled(100_000) {
			var err error
			held[i%len(held)].Release()
			if held[i%len(held)], err = p.TryNew(); !assert.NoError(t, err) {
				return
			}
		}
	})
}
