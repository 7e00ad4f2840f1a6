package dima

import (
	"errors"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	errAPIFirst  = errors.New("the first panic")
	errAPISecond = errors.New("a later panic")
)

func TestLastReleaseRunsDropOnce(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiHooked]) {
		var log apiLog
		r := s.add(log.value("a")).Retain()
		r.Release()
		assert.Empty(t, log)
		r.Release()
		assert.Equal(t, apiLog{"a"}, log)
		require.NoError(t, s.Close())
		assert.Equal(t, apiLog{"a"}, log)
	})
}

func TestDropOptionReplacesTheMethod(t *testing.T) {
	var log apiLog
	p := apiPool(t, PoolOptions[apiHooked]{Drop: func(v *apiHooked) {
		v.hook.Delete()
		log = append(log, "option")
	}})
	r := p.New()
	*r.Get() = log.value("method")
	r.Release()
	assert.Equal(t, apiLog{"option"}, log)
}

type (
	apiByValue   struct{ inner apiHooked }
	apiEmbedding struct {
		before int64
		apiHooked
	}
	apiGeneric[T any] struct {
		before T
		inner  apiHooked
	}
)

func (v apiByValue) Drop()     { v.inner.Drop() }
func (v *apiGeneric[T]) Drop() { v.inner.Drop() }

func TestEveryFormOfDropMethodRuns(t *testing.T) {
	var log apiLog
	s := apiStack(t, 200, nil)
	Alloc(s, apiByValue{log.value("by value")})
	Alloc(s, apiEmbedding{before: 1, apiHooked: log.value("promoted")})
	Alloc(s, apiGeneric[int16]{before: 1, inner: log.value("generic")})
	s.Reset()
	assert.Equal(t, apiLog{"generic", "promoted", "by value"}, log)
}

func TestDropMayAllocateReleaseAndTrim(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiHooked]) {
		drops := 0
		counted := func(int) apiHooked { return apiHook(func() { drops++ }) }
		var r apiRef[apiHooked]
		var survivors []apiRef[apiHooked]
		r = s.add(apiHook(func() {
			apiRelease(s.fill(500, counted))
			s.Trim()
			survivors = s.fill(100, counted)
			assert.EqualValues(t, 7, r.Get().ID, "the dying value keeps its slot")
		}))
		r.Get().ID = 7
		r.Release()
		assert.Equal(t, 500, drops)
		assert.Equal(t, 100, s.Stats().Live)
		apiRelease(survivors)
		assert.Equal(t, 600, drops)
	})
}

// An apiGroup is a way to make many values die in one call. It stores the values,
// and returns that call and a check that the allocator is whole afterwards.
type apiGroup func(t *testing.T, values []apiHooked) (kill, check func())

func apiStoreGroups(name string, open func(*testing.T) apiStore[apiHooked]) map[string]apiGroup {
	return map[string]apiGroup{
		name + " released by a Drop": func(t *testing.T, values []apiHooked) (kill, check func()) {
			s := open(t)
			children := s.fill(len(values), func(i int) apiHooked { return values[i] })
			return s.add(apiHook(func() { apiRelease(children) })).Release, func() { apiStoreIsWhole(t, s) }
		},
		name + " closed": func(t *testing.T, values []apiHooked) (kill, check func()) {
			s := open(t)
			s.fill(len(values), func(i int) apiHooked { return values[i] })
			return func() { assert.NoError(t, s.Close()) }, func() { assert.Zero(t, s.Stats()) }
		},
	}
}

func apiStoreIsWhole(t *testing.T, s apiStore[apiHooked]) {
	assert.Zero(t, s.Stats().Live)
	var log apiLog
	s.add(log.value("later")).Release()
	assert.Equal(t, apiLog{"later"}, log)
	s.Trim()
	assert.Zero(t, s.Stats().HeldBytes)
}

// apiOrderedGroups drop their values last to first.
func apiOrderedGroups() map[string]apiGroup {
	each := func(s *Stack, values []apiHooked) {
		for _, v := range values {
			Alloc(s, v)
		}
	}
	onStack := func(prepare func(s *Stack, values []apiHooked) (kill func())) apiGroup {
		return func(t *testing.T, values []apiHooked) (kill, check func()) {
			s := apiStack(t, 40, &StackOptions{Grow: true})
			return prepare(s, values), func() {
				assert.Zero(t, s.Len())
				var log apiLog
				s.Scope(func() { Alloc(s, log.value("later")) })
				assert.Equal(t, apiLog{"later"}, log)
			}
		}
	}
	return map[string]apiGroup{
		"stack reset": onStack(func(s *Stack, values []apiHooked) func() {
			each(s, values)
			return s.Reset
		}),
		"stack reset to a marker": onStack(func(s *Stack, values []apiHooked) func() {
			m := s.Marker()
			each(s, values)
			return func() { s.ResetTo(m) }
		}),
		"stack scope": onStack(func(s *Stack, values []apiHooked) func() {
			return func() { s.Scope(func() { each(s, values) }) }
		}),
		"stack arrays": onStack(func(s *Stack, values []apiHooked) func() {
			Copy(s, values[:len(values)/2])
			Copy(s, values[len(values)/2:])
			return s.Reset
		}),
		"stack defers": onStack(func(s *Stack, values []apiHooked) func() {
			for _, v := range values {
				s.Defer(v.Drop)
			}
			return s.Reset
		}),
		"stack closed": func(t *testing.T, values []apiHooked) (kill, check func()) {
			s := apiStack(t, 32*len(values), nil)
			each(s, values)
			return func() { assert.NoError(t, s.Close()) }, func() { assert.Zero(t, s.Cap()) }
		},
		"double-ended stack closed": func(t *testing.T, values []apiHooked) (kill, check func()) {
			d := apiDoubleEnded(t, 64*len(values), nil)
			each(d.Resident(), values[:len(values)/2])
			each(d.Temp(), values[len(values)/2:])
			return func() { assert.NoError(t, d.Close()) }, func() { assert.Zero(t, d.Temp().Cap()+d.Resident().Cap()) }
		},
		"slice released": func(t *testing.T, values []apiHooked) (kill, check func()) {
			h := apiHeap(t, 0)
			array := apiSlice[apiHooked](t, h, len(values))
			copy(array.Get(), values)
			return array.Release, func() { apiStoreIsWhole(t, apiHeapStore[apiHooked](h)) }
		},
		"slice in a closed heap": func(t *testing.T, values []apiHooked) (kill, check func()) {
			h := apiHeap(t, 0)
			copy(apiSlice[apiHooked](t, h, len(values)).Get(), values)
			return func() { assert.NoError(t, h.Close()) }, func() { assert.Zero(t, h.Stats()) }
		},
	}
}

func apiEachGroup(t *testing.T, test func(t *testing.T, group apiGroup, ordered bool)) {
	// On one processor, a shared store's Drops all wait in one queue.
	apiProcessors(t, 1)
	for name, group := range apiOrderedGroups() {
		t.Run(name, func(t *testing.T) { test(t, group, true) })
	}
	pool := func(opts PoolOptions[apiHooked]) func(*testing.T) apiStore[apiHooked] {
		return func(t *testing.T) apiStore[apiHooked] { return apiPoolStore(apiPool(t, opts)) }
	}
	for kind, open := range map[string]func(*testing.T) apiStore[apiHooked]{
		"pool":                pool(PoolOptions[apiHooked]{}),
		"pool without spares": pool(PoolOptions[apiHooked]{SpareBytes: NoSpare}),
		"shared pool":         pool(PoolOptions[apiHooked]{Shared: true}),
		"heap":                func(t *testing.T) apiStore[apiHooked] { return apiHeapStore[apiHooked](apiHeap(t, 0)) },
	} {
		for name, group := range apiStoreGroups(kind, open) {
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
		"first panics":       {interrupt: map[int]func(){0: panicWith(errAPIFirst)}, panics: errAPIFirst},
		"last panics":        {interrupt: map[int]func(){values - 1: panicWith(errAPIFirst)}, panics: errAPIFirst},
		"two panic":          {interrupt: map[int]func(){1: panicWith(errAPIFirst), 150: panicWith(errAPISecond)}, panics: errAPIFirst},
		"all panic":          {interrupt: map[int]func(){0: panicWith(errAPIFirst)}, always: panicWith(errAPISecond), panics: errAPIFirst},
		"one exits":          {interrupt: map[int]func(){1: runtime.Goexit}, exits: true},
		"last exits":         {interrupt: map[int]func(){values - 1: runtime.Goexit}, exits: true},
		"all exit":           {always: runtime.Goexit, exits: true},
		"a panic, then exit": {interrupt: map[int]func(){1: panicWith(errAPIFirst), 2: runtime.Goexit}, panics: errAPIFirst, exits: true},
		"an exit, then panic": {
			interrupt: map[int]func(){1: runtime.Goexit, 2: runtime.Goexit, 3: panicWith(errAPIFirst), 150: panicWith(errAPISecond)},
			panics:    errAPIFirst, exits: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			apiEachGroup(t, func(t *testing.T, group apiGroup, ordered bool) {
				var dropped, want []int
				hooks := make([]apiHooked, values)
				for i := range hooks {
					want = append(want, values-1-i)
					hooks[i] = apiHook(func() {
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
				apiTogether(1, func(int) {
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
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiHooked]) {
		var log apiLog
		child := s.add(log.value("child"))
		apiPanics(t, s.add(apiHook(func() {
			child.Release()
			panic(errAPIFirst)
		})).Release, errAPIFirst)
		assert.Equal(t, apiLog{"child"}, log)
		apiStoreIsWhole(t, s)
	})
}

func TestPanicThroughAnotherAllocatorsDropLeavesBothWhole(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiHooked]) {
		parents := apiPoolStore(apiPool(t, PoolOptions[apiHooked]{}))
		var log apiLog
		sibling := parents.add(log.value("sibling"))
		child := s.add(apiHook(func() { panic(errAPIFirst) }))
		apiPanics(t, parents.add(apiHook(func() {
			sibling.Release()
			child.Release()
		})).Release, errAPIFirst)
		assert.Equal(t, apiLog{"sibling"}, log)
		apiStoreIsWhole(t, parents)
		apiStoreIsWhole(t, s)
	})
}

func TestDropsRunDuringAnUnrelatedPanicLeaveItAlone(t *testing.T) {
	apiEachGroup(t, func(t *testing.T, group apiGroup, _ bool) {
		var log apiLog
		kill, check := group(t, []apiHooked{log.value("a"), log.value("b")})
		apiPanics(t, func() {
			defer kill()
			panic(errAPIFirst)
		}, errAPIFirst)
		assert.Len(t, log, 2)
		check()
	})
}

// An apiLink is a node of a chain that may run through pools and heaps.
type apiLink struct{ next apiRef[apiLink] }

// apiChain is what the Drops of apiLinks have seen.
var apiChain struct{ drops, deepest int }

func (l *apiLink) Drop() {
	if apiChain.drops++; apiChain.drops%1009 == 0 {
		apiChain.deepest = max(apiChain.deepest, runtime.Callers(0, make([]uintptr, 500)))
	}
	l.next.Release()
}

func TestLongChainsDropInBoundedStack(t *testing.T) {
	apiProcessors(t, 2) // a shared store may nest once for each
	pool := func(t *testing.T, shared bool) apiStore[apiLink] {
		return apiPoolStore(apiPool(t, PoolOptions[apiLink]{Shared: shared}))
	}
	check := func(t *testing.T, length int, stores ...apiStore[apiLink]) {
		var first apiRef[apiLink]
		for i := range length {
			first = stores[i%len(stores)].add(apiLink{first})
		}
		apiChain.drops, apiChain.deepest = 0, 0
		first.Release()
		assert.Equal(t, length, apiChain.drops)
		assert.Less(t, apiChain.deepest, 100)
		for _, s := range stores {
			assert.Zero(t, s.Stats().Live)
		}
	}
	long, shorter := apiScale(10_000_000), apiScale(1_000_000)
	t.Run("one pool", func(t *testing.T) { check(t, long, pool(t, false)) })
	t.Run("two pools", func(t *testing.T) { check(t, long, pool(t, false), pool(t, false)) })
	t.Run("one shared pool", func(t *testing.T) { check(t, shorter, pool(t, true)) })
	t.Run("two shared pools", func(t *testing.T) { check(t, shorter, pool(t, true), pool(t, true)) })
	t.Run("a heap", func(t *testing.T) { check(t, shorter, apiHeapStore[apiLink](apiHeap(t, 0))) })
	t.Run("a heap and a pool", func(t *testing.T) { check(t, shorter, apiHeapStore[apiLink](apiHeap(t, 0)), pool(t, false)) })
}

func TestWideDropReleasesEverythingBeforeItReturns(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiHooked]) {
		drops := 0
		children := s.fill(apiScale(40_000), func(int) apiHooked { return apiHook(func() { drops++ }) })
		s.add(apiHook(func() { apiRelease(children) })).Release()
		assert.Len(t, children, drops)
		apiStoreIsWhole(t, s)
	})
}

// apiRing links n values, taken from the stores in turn, into a cycle. Each Drop
// reads its successor if reads is set, and releases it.
func apiRing(t *testing.T, n int, reads bool, stores ...apiStore[apiHooked]) (drops []int) {
	drops = make([]int, n)
	refs := make([]apiRef[apiHooked], n)
	for i := range refs {
		next := (i + n/2 + 1) % n // far away, in another block
		refs[i] = stores[i%len(stores)].add(apiHook(func() {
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
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiHooked]) {
		var log apiLog
		s.add(log.value("dead before")).Release()
		ring, selfLoop := apiRing(t, 1000, true, s), apiRing(t, 1, true, s)
		require.NoError(t, s.Close())
		assert.Equal(t, slices.Repeat([]int{1}, 1001), append(ring, selfLoop...))
		assert.Len(t, log, 1)
	})
}

func TestStoresThatReferToEachOtherCloseInAnyOrder(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, first apiStore[apiHooked]) {
		second := apiPoolStore(apiPool(t, PoolOptions[apiHooked]{}))
		third := apiHeapStore[apiHooked](apiHeap(t, 0))
		drops := apiRing(t, 999, false, third, first, second)
		second.add(apiHook(first.add(apiHooked{}).Release)) // outlives the first store
		for _, s := range []apiStore[apiHooked]{first, second, third} {
			require.NoError(t, s.Close())
		}
		assert.Equal(t, slices.Repeat([]int{1}, 999), drops)
	})
}

func TestWhatADropMayDoDuringClose(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiHooked]) {
		var other apiRef[apiHooked]
		var allocate, retain, trim, closeAgain error
		var log apiLog
		s.add(apiHook(func() {
			_, allocate = s.tryNew()
			retain, trim, closeAgain = apiRecover(func() { other.Retain() }), apiRecover(s.Trim), s.Close()
			other.Release()
			other.Release()
			s.Stats()
		}))
		other = s.add(log.value("other"))
		s.add(apiHooked{}).Release() // leaves a slot at hand
		require.NoError(t, s.Close())
		apiFails(t, allocate, ErrClosed, "New")
		apiFails(t, retain, ErrStaleRef, "Retain")
		apiFails(t, trim, ErrClosed, "Trim")
		apiFails(t, closeAgain, ErrReentrant, "Close")
		assert.Equal(t, apiLog{"other"}, log)
	})
}

func TestCloseFromInsideADropIsRefused(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiHooked]) {
		var direct, throughAnother error
		other := apiPoolStore(apiPool(t, PoolOptions[apiHooked]{})).add(apiHook(func() { throughAnother = s.Close() }))
		s.add(apiHook(func() {
			direct = s.Close()
			other.Release()
		})).Release()
		apiFails(t, direct, ErrReentrant, "Close")
		apiFails(t, throughAnother, ErrReentrant, "Close")
		apiStoreIsWhole(t, s)
	})
}

func TestDropMayCloseAnotherAllocatorThatReleasesBack(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiHooked]) {
		var log apiLog
		inner := apiPoolStore(apiPool(t, PoolOptions[apiHooked]{}))
		inner.add(apiHook(s.add(log.value("held by a pool")).Release))
		stack := apiStack(t, 100, nil)
		stack.Defer(s.add(log.value("held by a stack")).Release)
		s.add(apiHook(func() { assert.NoError(t, errors.Join(inner.Close(), stack.Close())) })).Release()
		assert.ElementsMatch(t, apiLog{"held by a pool", "held by a stack"}, log)
		apiStoreIsWhole(t, s)
	})
}
