package apitest

import (
	"io"
	"runtime"
	"sync/atomic"
	"testing"
	"weak"

	. "github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func roundTrip[T any](t *testing.T, v T) {
	t.Helper()
	h := NewHandle(v)
	defer h.Delete()
	assert.False(t, h.IsNil())
	assert.Equal(t, v, h.Get())
}

func TestHandleHoldsAnyGoValue(t *testing.T) {
	roundTrip(t, "text")
	roundTrip(t, []int{1, 2})
	roundTrip(t, numbered(3))
	roundTrip(t, struct{}{})
	roundTrip[*int](t, nil)
	roundTrip(t, io.EOF)
	roundTrip[error](t, nil)
}

func TestNilHandle(t *testing.T) {
	var h Handle[string]
	assert.True(t, h.IsNil())
	assert.NotPanics(t, h.Delete)
	requirePanic(t, func() { h.Get() }, ErrStaleRef, "Get", "Handle[string]")
}

func TestDeletedHandleIsRefusedWhileItsEntryIsReused(t *testing.T) {
	deleted := NewHandle("deleted")
	deleted.Delete()
	for range 100 {
		successor := NewHandle("successor")
		requirePanic(t, func() { deleted.Get() }, ErrStaleRef, "Get", "Handle[string]")
		requirePanic(t, deleted.Delete, ErrStaleRef, "Delete", "Handle[string]")
		require.Equal(t, "successor", successor.Get())
		successor.Delete()
	}
}

func TestHandleKeepsItsValueUntilDelete(t *testing.T) {
	r := openPool(t, PoolOptions[Handle[*point]]{Drop: func(h *Handle[*point]) { h.Delete() }}).New()
	*r.Get() = NewHandle(&point{X: 7})
	watcher := weak.Make(r.Get().Get())
	runtime.GC()
	require.NotNil(t, watcher.Value())
	assert.EqualValues(t, 7, r.Get().Get().X)
	r.Release()
	runtime.GC()
	assert.Nil(t, watcher.Value())
}

func TestClosedAllocatorsAndSpentDefersHoldNoGoValue(t *testing.T) {
	watchers := map[string]weak.Pointer[point]{}
	captured := func(name string) *point {
		p := new(point)
		watchers[name] = weak.Make(p)
		return p
	}
	s := openStack(t, 24, nil)
	func() {
		inDrop, ran, refused := captured("a pool's Drop"), captured("a Defer that ran"), captured("a refused Defer")
		p, err := NewPool(&PoolOptions[int]{Drop: func(*int) { inDrop.X++ }})
		require.NoError(t, err)
		require.NoError(t, p.Close())
		s.Defer(func() { ran.X++ })
		requirePanic(t, func() { s.Defer(func() { refused.X++ }) }, ErrStackFull)
		s.Reset()
	}()
	runtime.GC()
	for name, watcher := range watchers {
		assert.Nil(t, watcher.Value(), name)
	}
}

func TestGoroutinesNeverShareAHandle(t *testing.T) {
	var wrong atomic.Int32
	together(8, func(worker int) {
		held := make([]Handle[[2]int], 3000)
		for range scaled(40) {
			for i := range held {
				held[i] = NewHandle([2]int{worker, i})
			}
			for i, h := range held {
				if h.Get() != [2]int{worker, i} {
					wrong.Add(1)
				}
				h.Delete()
			}
		}
	})
	assert.Zero(t, wrong.Load())
}

func TestOneOfManyRacingDeletesWins(t *testing.T) {
	for range scaled(2000) {
		h := NewHandle(1)
		errs := make([]error, 3)
		together(len(errs), func(i int) { errs[i] = panicOf(h.Delete) })
		oneWins(t, errs)
	}
}

// oneWins checks that all but one of errs are ErrStaleRef.
func oneWins(t *testing.T, errs []error) {
	t.Helper()
	wins := 0
	for _, err := range errs {
		if err == nil {
			wins++
		} else {
			require.ErrorIs(t, err, ErrStaleRef)
		}
	}
	require.Equal(t, 1, wins)
}
