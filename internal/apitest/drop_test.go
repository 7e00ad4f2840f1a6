package apitest

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"

	. "github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	errFirst  = errors.New("the first panic")
	errSecond = errors.New("a later panic")
)

func TestLastReleaseRunsDropOnce(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[hooked]) {
		var log dropLog
		r := s.add(log.value("a")).Retain()
		r.Release()
		assert.Empty(t, log)
		r.Release()
		assert.Equal(t, dropLog{"a"}, log)
		require.NoError(t, s.Close())
		assert.Equal(t, dropLog{"a"}, log)
	})
}

func TestDropOptionReplacesTheMethod(t *testing.T) {
	var log dropLog
	p := openPool(t, PoolOptions[hooked]{Drop: func(v *hooked) {
		v.hook.Delete()
		log = append(log, "option")
	}})
	r := p.New()
	*r.Get() = log.value("method")
	r.Release()
	assert.Equal(t, dropLog{"option"}, log)
}

type (
	dropsByValue struct{ inner hooked }
	embedsDrop   struct {
		before int64
		hooked
	}
	genericDropper[T any] struct {
		before T
		inner  hooked
	}
)

func (v dropsByValue) Drop()       { v.inner.Drop() }
func (v *genericDropper[T]) Drop() { v.inner.Drop() }

func TestEveryFormOfDropMethodRuns(t *testing.T) {
	var log dropLog
	s := openStack(t, 200, nil)
	Alloc(s, dropsByValue{log.value("by value")})
	Alloc(s, embedsDrop{before: 1, hooked: log.value("promoted")})
	Alloc(s, genericDropper[int16]{before: 1, inner: log.value("generic")})
	s.Reset()
	assert.Equal(t, dropLog{"generic", "promoted", "by value"}, log)
}

func TestDropMayAllocateReleaseAndTrim(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[hooked]) {
		drops := 0
		counted := func(int) hooked { return withHook(func() { drops++ }) }
		var r eitherRef[hooked]
		var survivors []eitherRef[hooked]
		r = s.add(withHook(func() {
			releaseAll(s.fill(500, counted))
			s.Trim()
			survivors = s.fill(100, counted)
			assert.EqualValues(t, 7, r.Get().ID, "the dying value keeps its slot")
		}))
		r.Get().ID = 7
		r.Release()
		assert.Equal(t, 500, drops)
		assert.Equal(t, 100, s.Stats().Live)
		releaseAll(survivors)
		assert.Equal(t, 600, drops)
	})
}

// An dropGroup is a way to make many values die in one call. It stores the values,
// and returns that call and a check that the allocator is whole afterwards.
type dropGroup func(t *testing.T, values []hooked) (kill, check func())

func storeGroups(name string, open func(*testing.T) store[hooked]) map[string]dropGroup {
	return map[string]dropGroup{
		name + " released by a Drop": func(t *testing.T, values []hooked) (kill, check func()) {
			s := open(t)
			children := s.fill(len(values), func(i int) hooked { return values[i] })
			return s.add(withHook(func() { releaseAll(children) })).Release, func() { storeIsWhole(t, s) }
		},
		name + " closed": func(t *testing.T, values []hooked) (kill, check func()) {
			s := open(t)
			s.fill(len(values), func(i int) hooked { return values[i] })
			return func() { assert.NoError(t, s.Close()) }, func() { assert.Zero(t, s.Stats()) }
		},
	}
}

func storeIsWhole(t *testing.T, s store[hooked]) {
	assert.Zero(t, s.Stats().Live)
	var log dropLog
	s.add(log.value("later")).Release()
	assert.Equal(t, dropLog{"later"}, log)
	s.Trim()
	assert.Zero(t, s.Stats().HeldBytes)
}

// orderedGroups drop their values last to first.
func orderedGroups() map[string]dropGroup {
	each := func(s *Stack, values []hooked) {
		for _, v := range values {
			Alloc(s, v)
		}
	}
	onStack := func(prepare func(s *Stack, values []hooked) (kill func())) dropGroup {
		return func(t *testing.T, values []hooked) (kill, check func()) {
			s := openStack(t, 40, &StackOptions{Grow: true})
			return prepare(s, values), func() {
				assert.Zero(t, s.Len())
				var log dropLog
				s.Scope(func() { Alloc(s, log.value("later")) })
				assert.Equal(t, dropLog{"later"}, log)
			}
		}
	}
	return map[string]dropGroup{
		"stack reset": onStack(func(s *Stack, values []hooked) func() {
			each(s, values)
			return s.Reset
		}),
		"stack reset to a marker": onStack(func(s *Stack, values []hooked) func() {
			m := s.Marker()
			each(s, values)
			return func() { s.ResetTo(m) }
		}),
		"stack scope": onStack(func(s *Stack, values []hooked) func() {
			return func() { s.Scope(func() { each(s, values) }) }
		}),
		"stack arrays": onStack(func(s *Stack, values []hooked) func() {
			Copy(s, values[:len(values)/2])
			Copy(s, values[len(values)/2:])
			return s.Reset
		}),
		"stack defers": onStack(func(s *Stack, values []hooked) func() {
			for _, v := range values {
				s.Defer(v.Drop)
			}
			return s.Reset
		}),
		"stack closed": func(t *testing.T, values []hooked) (kill, check func()) {
			s := openStack(t, 32*len(values), nil)
			each(s, values)
			return func() { assert.NoError(t, s.Close()) }, func() { assert.Zero(t, s.Cap()) }
		},
		"double-ended stack closed": func(t *testing.T, values []hooked) (kill, check func()) {
			d := openDoubleEnded(t, 64*len(values), nil)
			each(d.Resident(), values[:len(values)/2])
			each(d.Temp(), values[len(values)/2:])
			return func() { assert.NoError(t, d.Close()) }, func() { assert.Zero(t, d.Temp().Cap()+d.Resident().Cap()) }
		},
		"slice released": func(t *testing.T, values []hooked) (kill, check func()) {
			h := openHeap(t, 0)
			array := mustSlice[hooked](t, h, len(values))
			copy(array.Get(), values)
			return array.Release, func() { storeIsWhole(t, heapStore[hooked](h)) }
		},
		"slice in a closed heap": func(t *testing.T, values []hooked) (kill, check func()) {
			h := openHeap(t, 0)
			copy(mustSlice[hooked](t, h, len(values)).Get(), values)
			return func() { assert.NoError(t, h.Close()) }, func() { assert.Zero(t, h.Stats()) }
		},
	}
}

func eachGroup(t *testing.T, test func(t *testing.T, group dropGroup, ordered bool)) {
	for name, group := range orderedGroups() {
		t.Run(name, func(t *testing.T) { test(t, group, true) })
	}
	pool := func(opts PoolOptions[hooked]) func(*testing.T) store[hooked] {
		return func(t *testing.T) store[hooked] { return poolStore(openPool(t, opts)) }
	}
	for kind, open := range map[string]func(*testing.T) store[hooked]{
		"pool":                pool(PoolOptions[hooked]{}),
		"pool without spares": pool(PoolOptions[hooked]{SpareBytes: NoSpare}),
		"shared pool":         pool(PoolOptions[hooked]{Shared: true}),
		"unshared heap":       func(t *testing.T) store[hooked] { return heapStore[hooked](openUnsharedHeap(t, 0)) },
		"heap":                func(t *testing.T) store[hooked] { return heapStore[hooked](openHeap(t, 0)) },
	} {
		for name, group := range storeGroups(kind, open) {
			if (kind == "shared pool" || kind == "heap") && strings.HasSuffix(name, "released by a Drop") {
				continue // these Drops nest: see TestSharedChildsPanicCutsItsParentShort
			}
			t.Run(name, func(t *testing.T) { test(t, group, false) })
		}
	}
}

func TestInterruptedDropsSkipNoOtherValue(t *testing.T) {
	const values = 200
	panicWith := func(err error) func() { return func() { panic(err) } }
	for name, scenario := range map[string]struct {
		interrupt map[int]func() // by the order in which the Drops run
		always    func()
		panics    error
		exits     bool
	}{
		"none":               {},
		"first panics":       {interrupt: map[int]func(){0: panicWith(errFirst)}, panics: errFirst},
		"last panics":        {interrupt: map[int]func(){values - 1: panicWith(errFirst)}, panics: errFirst},
		"two panic":          {interrupt: map[int]func(){1: panicWith(errFirst), 150: panicWith(errSecond)}, panics: errFirst},
		"all panic":          {interrupt: map[int]func(){0: panicWith(errFirst)}, always: panicWith(errSecond), panics: errFirst},
		"one exits":          {interrupt: map[int]func(){1: runtime.Goexit}, exits: true},
		"last exits":         {interrupt: map[int]func(){values - 1: runtime.Goexit}, exits: true},
		"all exit":           {always: runtime.Goexit, exits: true},
		"a panic, then exit": {interrupt: map[int]func(){1: panicWith(errFirst), 2: runtime.Goexit}, panics: errFirst, exits: true},
		"an exit, then panic": {
			interrupt: map[int]func(){1: runtime.Goexit, 2: runtime.Goexit, 3: panicWith(errFirst), 150: panicWith(errSecond)},
			panics:    errFirst, exits: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachGroup(t, func(t *testing.T, group dropGroup, ordered bool) {
				var dropped, want []int
				hooks := make([]hooked, values)
				for i := range hooks {
					want = append(want, values-1-i)
					hooks[i] = withHook(func() {
						dropped = append(dropped, i)
						if interrupt := scenario.interrupt[len(dropped)-1]; interrupt != nil {
							interrupt()
						} else if scenario.always != nil {
							scenario.always()
						}
					})
				}
				kill, check := group(t, hooks)
				var panicked error
				exited := true
				together(1, func(int) {
					func() {
						defer func() { panicked, _ = recover().(error) }()
						kill()
					}()
					exited = false
				})
				assert.Equal(t, scenario.panics, panicked)
				assert.Equal(t, scenario.exits, exited)
				if !ordered {
					slices.Sort(dropped)
					slices.Reverse(dropped)
				}
				assert.Equal(t, want, dropped)
				check()
			})
		})
	}
}

func TestPanickingDropStillDropsWhatItReleased(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[hooked]) {
		var log dropLog
		child := s.add(log.value("child"))
		requirePanic(t, s.add(withHook(func() {
			child.Release()
			panic(errFirst)
		})).Release, errFirst)
		assert.Equal(t, dropLog{"child"}, log)
		storeIsWhole(t, s)
	})
}

func TestPanicThroughAnotherAllocatorsDropLeavesBothWhole(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[hooked]) {
		parents := poolStore(openPool(t, PoolOptions[hooked]{}))
		var log dropLog
		sibling := parents.add(log.value("sibling"))
		child := s.add(withHook(func() { panic(errFirst) }))
		requirePanic(t, parents.add(withHook(func() {
			sibling.Release()
			child.Release()
		})).Release, errFirst)
		assert.Equal(t, dropLog{"sibling"}, log)
		storeIsWhole(t, parents)
		storeIsWhole(t, s)
	})
}

func TestDropsRunDuringAnUnrelatedPanicLeaveItAlone(t *testing.T) {
	eachGroup(t, func(t *testing.T, group dropGroup, _ bool) {
		var log dropLog
		kill, check := group(t, []hooked{log.value("a"), log.value("b")})
		requirePanic(t, func() {
			defer kill()
			panic(errFirst)
		}, errFirst)
		assert.Len(t, log, 2)
		check()
	})
}

// An chainLink is a node of a chain that may run through pools and heaps.
type chainLink struct{ next eitherRef[chainLink] }

// chainSeen is what the Drops of chainLinks have seen.
var chainSeen struct{ drops, deepest int }

func (l *chainLink) Drop() {
	if chainSeen.drops++; chainSeen.drops%1009 == 0 {
		chainSeen.deepest = max(chainSeen.deepest, runtime.Callers(0, make([]uintptr, 5000)))
	}
	l.next.Release()
}

func TestLongChainsDropInBoundedStack(t *testing.T) {
	setProcessors(t, 2) // a shared store may nest some way for each
	pool := func(t *testing.T, shared bool) store[chainLink] {
		return poolStore(openPool(t, PoolOptions[chainLink]{Shared: shared}))
	}
	check := func(t *testing.T, length, mostFrames int, stores ...store[chainLink]) {
		var first eitherRef[chainLink]
		for i := range length {
			first = stores[i%len(stores)].add(chainLink{first})
		}
		chainSeen.drops, chainSeen.deepest = 0, 0
		first.Release()
		assert.Equal(t, length, chainSeen.drops)
		assert.Less(t, chainSeen.deepest, mostFrames)
		for _, s := range stores {
			assert.Zero(t, s.Stats().Live)
		}
	}
	long, shorter := scaled(10_000_000), scaled(1_000_000)
	t.Run("one pool", func(t *testing.T) { check(t, long, 100, pool(t, false)) })
	t.Run("two pools", func(t *testing.T) { check(t, long, 100, pool(t, false), pool(t, false)) })
	t.Run("one shared pool", func(t *testing.T) { check(t, shorter, 4000, pool(t, true)) })
	t.Run("two shared pools", func(t *testing.T) { check(t, shorter, 4000, pool(t, true), pool(t, true)) })
	t.Run("an unshared heap", func(t *testing.T) { check(t, shorter, 100, heapStore[chainLink](openUnsharedHeap(t, 0))) })
	t.Run("a heap", func(t *testing.T) { check(t, shorter, 4000, heapStore[chainLink](openHeap(t, 0))) })
	t.Run("a heap and a pool", func(t *testing.T) { check(t, shorter, 4000, heapStore[chainLink](openHeap(t, 0)), pool(t, false)) })
}

func TestWideDropReleasesEverythingBeforeItReturns(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[hooked]) {
		drops := 0
		children := s.fill(scaled(40_000), func(int) hooked { return withHook(func() { drops++ }) })
		s.add(withHook(func() { releaseAll(children) })).Release()
		assert.Len(t, children, drops)
		storeIsWhole(t, s)
	})
}

// makeRing links n values, taken from the stores in turn, into a cycle. Each Drop
// reads its successor if reads is set, and releases it.
func makeRing(t *testing.T, n int, reads bool, stores ...store[hooked]) (drops []int) {
	drops = make([]int, n)
	refs := make([]eitherRef[hooked], n)
	for i := range refs {
		next := (i + n/2 + 1) % n // far away, in another block
		refs[i] = stores[i%len(stores)].add(withHook(func() {
			drops[i]++
			if reads {
				assert.EqualValues(t, next, refs[next].Get().ID)
			}
			refs[next].Release()
		}))
		refs[i].Get().ID = int64(i)
	}
	return drops
}

func TestCloseDropsCyclesOnce(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[hooked]) {
		var log dropLog
		s.add(log.value("dead before")).Release()
		ring, selfLoop := makeRing(t, 1000, true, s), makeRing(t, 1, true, s)
		require.NoError(t, s.Close())
		assert.Equal(t, slices.Repeat([]int{1}, 1001), append(ring, selfLoop...))
		assert.Len(t, log, 1)
	})
}

func TestStoresThatReferToEachOtherCloseInAnyOrder(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, first store[hooked]) {
		second := poolStore(openPool(t, PoolOptions[hooked]{}))
		third := heapStore[hooked](openHeap(t, 0))
		drops := makeRing(t, 999, false, third, first, second)
		second.add(withHook(first.add(hooked{}).Release)) // outlives the first store
		for _, s := range []store[hooked]{first, second, third} {
			require.NoError(t, s.Close())
		}
		assert.Equal(t, slices.Repeat([]int{1}, 999), drops)
	})
}

func TestWhatADropMayDoDuringClose(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[hooked]) {
		var other eitherRef[hooked]
		var allocate, retain, trim, closeAgain error
		var log dropLog
		s.add(withHook(func() {
			_, allocate = s.tryNew()
			retain, trim, closeAgain = panicOf(func() { other.Retain() }), panicOf(s.Trim), s.Close()
			other.Release()
			other.Release()
			s.Stats()
		}))
		other = s.add(log.value("other"))
		s.add(hooked{}).Release() // leaves a slot at hand
		require.NoError(t, s.Close())
		requireError(t, allocate, ErrClosed, "New")
		requireError(t, retain, ErrStaleRef, "Retain")
		requireError(t, trim, ErrClosed, "Trim")
		requireError(t, closeAgain, ErrReentrant, "Close")
		assert.Equal(t, dropLog{"other"}, log)
	})
}

func TestCloseFromInsideADropIsRefused(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[hooked]) {
		var direct, throughAnother error
		other := poolStore(openPool(t, PoolOptions[hooked]{})).add(withHook(func() { throughAnother = s.Close() }))
		s.add(withHook(func() {
			direct = s.Close()
			other.Release()
		})).Release()
		requireError(t, direct, ErrReentrant, "Close")
		requireError(t, throughAnother, ErrReentrant, "Close")
		storeIsWhole(t, s)
	})
}

func TestDropMayCloseAnotherAllocatorThatReleasesBack(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[hooked]) {
		var log dropLog
		inner := poolStore(openPool(t, PoolOptions[hooked]{}))
		inner.add(withHook(s.add(log.value("held by a pool")).Release))
		stack := openStack(t, 100, nil)
		stack.Defer(s.add(log.value("held by a stack")).Release)
		s.add(withHook(func() { assert.NoError(t, errors.Join(inner.Close(), stack.Close())) })).Release()
		assert.ElementsMatch(t, dropLog{"held by a pool", "held by a stack"}, log)
		storeIsWhole(t, s)
	})
}
