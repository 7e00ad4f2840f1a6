//go:build cgo && !dima_dynamic

package dima_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/ctest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// cgoPool returns one pool as each language sees it. When the test ends, it is
// checked and closed.
func cgoPool[T any](t *testing.T, opts PoolOptions[T]) (*Pool[T], ctest.Head[T]) {
	p, err := NewPool(&opts)
	require.NoError(t, err)
	c := ctest.HeadAt[T](p.CHead())
	t.Cleanup(func() {
		if !c.IsDestroyed() {
			assert.NoError(t, c.Check())
		}
		assert.NoError(t, p.Close())
	})
	return p, c
}

// cgoStack is cgoPool for a stack.
func cgoStack(t *testing.T, capacity int, opts *StackOptions) (*Stack, ctest.Stack) {
	s, err := NewStack(capacity, opts)
	require.NoError(t, err)
	c := ctest.StackAt(s.CStack())
	t.Cleanup(func() {
		if s.Cap() != 0 {
			assert.NoError(t, c.Check())
		}
		assert.NoError(t, s.Close())
		ctest.TakeDrops()
	})
	return s, c
}

// panicOf returns the error that f panics with, or nil.
func panicOf(f func()) (err error) {
	defer func() { err, _ = recover().(error) }()
	f()
	return nil
}

// cgoEachSharing runs test for an unshared and for a shared pool.
func cgoEachSharing(t *testing.T, test func(t *testing.T, shared bool)) {
	t.Run("unshared", func(t *testing.T) { test(t, false) })
	t.Run("shared", func(t *testing.T) { test(t, true) })
}

// A cgoLogged writes its Drop to the log that C's drops use. A negative one then panics.
type cgoLogged int32

func (v *cgoLogged) Drop() {
	ctest.LogDrop(int32(*v))
	if *v < 0 {
		panic(int(*v))
	}
}

func TestOneHeadFromBothLanguagesInTurn(t *testing.T) {
	type value struct{ id, untouched int64 }
	for name, opts := range map[string]PoolOptions[value]{
		"plain":    {},
		"drop":     {Drop: func(*value) {}},
		"no spare": {SpareBytes: NoSpare},
		"zeroing":  {ZeroOnRelease: true, SpareBytes: 1},
		"shared":   {Shared: true},
	} {
		t.Run(name, func(t *testing.T) {
			opts.Default = value{-1, 77}
			p, c := cgoPool(t, opts)
			random := rand.New(rand.NewPCG(1, 2))
			type held struct {
				ref Ref[value]
				id  int64
			}
			var live []held
			for step := range int64(3000) {
				inC, filling := random.IntN(2) == 0, step/500%2 == 0
				if len(live) == 0 || (random.IntN(8) != 0) == filling {
					var r Ref[value]
					if inC {
						r = p.RefOf(c.Allocate())
					} else {
						r = p.New()
					}
					require.Equal(t, opts.Default, *r.Get())
					r.Get().id = step
					live = append(live, held{r, step})
				} else {
					i := random.IntN(len(live))
					require.Equal(t, value{live[i].id, 77}, *live[i].ref.Get())
					if inC {
						c.Release(live[i].ref.Get())
					} else {
						live[i].ref.Release()
					}
					require.Panics(t, func() { live[i].ref.Get() })
					live = slices.Delete(live, i, i+1)
				}
				require.NoError(t, c.Check())
				require.Equal(t, len(live), p.Len())
				require.Equal(t, len(live), c.UsedCount())
			}
		})
	}
}

func TestBothLanguagesShareOneCount(t *testing.T) {
	cgoEachSharing(t, func(t *testing.T, shared bool) {
		var dropped []int
		p, c := cgoPool(t, PoolOptions[int]{Shared: shared, Drop: func(v *int) { dropped = append(dropped, *v) }})

		fromC := c.Allocate()
		*fromC = 1
		c.Retain(fromC)
		r := p.RefOf(fromC)
		assert.Same(t, fromC, r.Get())
		assert.Equal(t, 2, r.Count())
		c.Release(fromC)
		assert.Empty(t, dropped)
		r.Release()
		assert.False(t, c.IsValid(fromC))

		r = p.New().Retain()
		fromGo := r.Get()
		*fromGo = 2
		r.Release()
		assert.True(t, c.IsValid(fromGo))
		c.Release(fromGo)
		assert.Equal(t, []int{1, 2}, dropped)
		assert.Zero(t, p.Len())
	})
}

func TestWeakReferencesOfBothLanguagesAgree(t *testing.T) {
	cgoEachSharing(t, func(t *testing.T, shared bool) {
		p, c := cgoPool(t, PoolOptions[int]{Shared: shared})
		r := p.New()
		v := r.Get()
		cWeak, ok := c.Weak(v)
		require.True(t, ok)
		goWeak := r.Weak()
		require.Same(t, v, cWeak.Upgrade())
		r.Release()
		upgraded, ok := goWeak.Upgrade()
		require.True(t, ok)
		assert.Equal(t, 2, upgraded.Count())
		c.Release(v)
		c.Release(v)

		p.RefOf(c.Allocate()).Weak()
		assert.Nil(t, cWeak.Upgrade())
		_, ok = goWeak.Upgrade()
		assert.False(t, ok)
	})
}

func TestLastReleaseOnACThreadRunsTheGoDrop(t *testing.T) {
	type link struct {
		id   int
		next Ref[link]
	}
	cgoEachSharing(t, func(t *testing.T, shared bool) {
		var dropped []int
		p, c := cgoPool(t, PoolOptions[link]{Shared: shared, Drop: func(l *link) {
			runtime.GC() // the thread must be one that the collector can stop
			dropped = append(dropped, l.id)
			l.next.Release()
		}})
		first, second := p.New(), p.New()
		*first.Get(), *second.Get() = link{1, second}, link{id: 2}

		thread := c.StartReleaser()
		thread.Send(first.Get())
		thread.Finish()
		assert.Equal(t, []int{1, 2}, dropped)
		assert.Zero(t, p.Len())
	})
}

func TestManyGoroutinesAllocateAndOneCThreadReleases(t *testing.T) {
	type message struct {
		id int
		_  [1000]byte
	}
	const producers = 8
	each := 10_000
	if testing.Short() {
		each = 2000
	}
	drops := make([]atomic.Int32, producers*each)
	p, c := cgoPool(t, PoolOptions[message]{Shared: true, Drop: func(m *message) { drops[m.id].Add(1) }})

	thread := c.StartReleaser()
	peaks := make([]int, producers)
	var wg sync.WaitGroup
	for producer := range producers {
		wg.Go(func() {
			for i := range each {
				m := p.New().Get()
				m.id = producer*each + i
				thread.Send(m)
				if i%100 == 0 {
					peaks[producer] = max(peaks[producer], p.Stats().HeldBytes)
				}
			}
		})
	}
	wg.Wait()
	thread.Finish()

	for id := range drops {
		require.EqualValues(t, 1, drops[id].Load(), "drops of message %d", id)
	}
	assert.Zero(t, p.Len())
	assert.Less(t, slices.Max(peaks), 4<<20, "16 MB or more went through a queue of %d", ctest.QueueRoom)
	p.Trim()
	assert.Zero(t, p.Stats().HeldBytes, "Trim recovers what the finished thread had cached")
}

func TestChainReleasedThroughCKeepsTheStackShallow(t *testing.T) {
	type link struct{ next *link }
	cgoEachSharing(t, func(t *testing.T, shared bool) {
		const length = 20_000
		var c ctest.Head[link]
		drops, tooDeep := 0, false
		p, c := cgoPool(t, PoolOptions[link]{Shared: shared, CPointers: true, Drop: func(l *link) {
			var frame [1]uintptr
			if drops++; drops%100 == 0 && runtime.Callers(3000, frame[:]) != 0 {
				tooDeep = true
				return
			}
			c.Release(l.next)
		}})
		var first *link
		for range length {
			l := c.Allocate()
			l.next, first = first, l
		}
		c.Release(first)
		assert.False(t, tooDeep)
		assert.Equal(t, length, drops)
		assert.Zero(t, p.Len())
	})
}

func TestOneStackFromBothLanguagesInTurn(t *testing.T) {
	s, c := cgoStack(t, 100, nil)
	first := Alloc(s, byte(1))
	fromC := c.Alloc(3, 4)
	copy(fromC, "abc")
	assert.Equal(t, 7, s.Len())
	last := Alloc(s, int16(2))
	assert.Equal(t, 10, c.Used())
	assert.Equal(t, s.Marker().Offset(), c.Marker().Offset())
	assert.Same(t, &fromC[0], PtrTo(s, &fromC[0]).Get())

	assert.Nil(t, c.Alloc(91, 1))
	assert.Len(t, c.Alloc(90, 1), 90)
	_, err := TryAlloc(s, byte(3))
	require.ErrorIs(t, err, ErrStackFull)
	assert.Equal(t, byte(1), *first)
	assert.Equal(t, "abc", string(fromC))
	assert.Equal(t, int16(2), *last)

	s.Reset()
	assert.Equal(t, make([]byte, 100), c.Alloc(100, 1))
}

func TestDropsOfBothLanguagesRunInOneOrder(t *testing.T) {
	type rollBack func(*Stack, ctest.Stack)
	for name, test := range map[string]struct {
		// prepare runs after the first two values.
		prepare func(*Stack, ctest.Stack) rollBack
		want    []int32
	}{
		"Go resets": {
			func(*Stack, ctest.Stack) rollBack { return func(s *Stack, _ ctest.Stack) { s.Reset() } },
			[]int32{8, 7, 6, 5, 4, 3, 2, 1},
		},
		"C resets": {
			func(*Stack, ctest.Stack) rollBack { return func(_ *Stack, c ctest.Stack) { c.Reset() } },
			[]int32{8, 7, 6, 5, 4, 3, 2, 1},
		},
		"Go closes": {
			func(*Stack, ctest.Stack) rollBack {
				return func(s *Stack, _ ctest.Stack) { assert.NoError(t, s.Close()) }
			},
			[]int32{8, 7, 6, 5, 4, 3, 2, 1},
		},
		"Go resets to a marker": {
			func(s *Stack, _ ctest.Stack) rollBack {
				m := s.Marker()
				return func(s *Stack, _ ctest.Stack) { s.ResetTo(m) }
			},
			[]int32{8, 7, 6, 5, 4, 3},
		},
		"C resets to a marker": {
			func(_ *Stack, c ctest.Stack) rollBack {
				m := c.Marker()
				return func(_ *Stack, c ctest.Stack) { assert.True(t, c.ResetTo(m)) }
			},
			[]int32{8, 7, 6, 5, 4, 3},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, c := cgoStack(t, 64, &StackOptions{Grow: true})
			c.PushLogged(1)
			Alloc(s, cgoLogged(2))
			rollBack := test.prepare(s, c)
			c.PushLogged(3)
			Copy(s, []cgoLogged{4, 5})
			c.Alloc(10_000, 64)
			c.PushLogged(6)
			s.Defer(func() { ctest.LogDrop(7) })
			c.PushLogged(8)
			require.NoError(t, c.Check())

			rollBack(s, c)
			assert.Equal(t, test.want, ctest.TakeDrops())
		})
	}
}

func TestAResetInOneLanguageVoidsMarkersOfTheOther(t *testing.T) {
	s, c := cgoStack(t, 100, nil)
	goLow, cLow := s.Marker(), c.Marker()

	Alloc(s, int64(1))
	cHigh := c.Marker()
	s.ResetTo(goLow)
	Alloc(s, [2]int64{})
	assert.False(t, c.ResetTo(cHigh))

	goHigh := s.Marker()
	require.True(t, c.ResetTo(cLow))
	c.Alloc(24, 8)
	require.ErrorIs(t, panicOf(func() { s.ResetTo(goHigh) }), ErrBadMarker)
	assert.Equal(t, 24, s.Len())

	_, other := cgoStack(t, 100, nil)
	assert.False(t, c.ResetTo(other.Marker()))
	s.ResetTo(goLow)
	assert.Zero(t, c.Used())
}

func TestCIsRefusedWhileGoRollsBack(t *testing.T) {
	s, c := cgoStack(t, 100, nil)
	bottom := c.Marker()
	accepted := true
	s.Defer(func() { accepted = c.ResetTo(bottom) })
	s.Reset()
	assert.False(t, accepted)
}

func TestPoolDropThatPanicsUnderC(t *testing.T) {
	type link struct {
		id   cgoLogged
		next Ref[link]
	}
	cgoEachSharing(t, func(t *testing.T, shared bool) {
		p, c := cgoPool(t, PoolOptions[link]{Shared: shared, Drop: func(l *link) {
			ctest.LogDrop(int32(l.id))
			l.next.Release()
			if l.id < 0 {
				panic(int(l.id))
			}
		}})
		chain := func(ids ...cgoLogged) *link {
			var first Ref[link]
			for _, id := range slices.Backward(ids) {
				r := p.New()
				*r.Get() = link{id, first}
				first = r
			}
			return first.Get()
		}

		// A shared pool's Drops nest, so there the inner panic comes first.
		assert.PanicsWithValue(t, map[bool]int{false: -2, true: -3}[shared], func() { c.Release(chain(1, -2, -3, 4)) })
		assert.Equal(t, []int32{1, -2, -3, 4}, ctest.TakeDrops())
		require.NoError(t, c.Check())
		assert.Zero(t, c.UsedCount())

		c.Release(chain(5, 6))
		assert.Equal(t, []int32{5, 6}, ctest.TakeDrops())
	})
}

func TestPoolDropThatCallsGoexitUnderC(t *testing.T) {
	cgoEachSharing(t, func(t *testing.T, shared bool) {
		p, c := cgoPool(t, PoolOptions[int]{Shared: shared, Drop: func(*int) { runtime.Goexit() }})
		returned := false
		var wg sync.WaitGroup
		wg.Go(func() {
			c.Release(c.Allocate())
			returned = true
		})
		wg.Wait()
		assert.False(t, returned)
		assert.Zero(t, p.Len())
	})
}

func TestStackDropThatPanicsUnderC(t *testing.T) {
	s, c := cgoStack(t, 200, nil)
	c.PushLogged(1)
	m := c.Marker()
	Alloc(s, cgoLogged(-2))
	c.PushLogged(3)
	Alloc(s, cgoLogged(-4))
	c.PushLogged(5)

	assert.PanicsWithValue(t, -4, func() { c.ResetTo(m) })
	assert.Equal(t, []int32{5, -4, 3, -2}, ctest.TakeDrops())
	assert.Equal(t, m.Offset(), s.Len())
	require.NoError(t, c.Check())

	c.PushLogged(6)
	c.Reset()
	assert.Equal(t, []int32{6, 1}, ctest.TakeDrops())
}
