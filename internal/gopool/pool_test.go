package gopool

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newPool[T any](t *testing.T, opts PoolOptions[T]) *Pool[T] {
	p, err := NewPool(&opts)
	require.NoError(t, err)
	return p
}

func fill[T any](p *Pool[T], n int) []Ref[T] {
	refs := make([]Ref[T], n)
	for i := range refs {
		refs[i] = p.New()
	}
	return refs
}

func TestValueLivesUntilItsLastRelease(t *testing.T) {
	p := newPool(t, PoolOptions[int]{Default: 7})
	r := p.New()
	*r.Get() = 8
	assert.Equal(t, 2, r.Retain().Count())
	r.Release()
	assert.Equal(t, 8, *r.Get())
	r.Release()

	next := p.New()
	assert.Equal(t, 7, *next.Get())
	for _, use := range []func(){func() { r.Get() }, func() { r.Retain() }, func() { r.Count() }, r.Release} {
		assert.PanicsWithValue(t, ErrStaleRef, use)
	}
	assert.Equal(t, 1, next.Count())
}

func TestBlocksGrowAndShrink(t *testing.T) {
	for spareBytes, wantHeld := range map[int]int{NoSpare: 0, 1: 16, 0: 54} {
		p := newPool(t, PoolOptions[int]{SpareBytes: spareBytes})
		refs := fill(p, 35)
		assert.Equal(t, 16+18+20, p.Cap())
		for _, r := range refs {
			r.Release()
		}
		assert.Zero(t, p.Len())
		assert.Zero(t, p.Cap())
		assert.Equal(t, wantHeld, p.heldSlots)
		p.Trim()
		assert.Empty(t, p.blocks)
	}
}

func TestReserveAndLimit(t *testing.T) {
	p := newPool(t, PoolOptions[int]{LimitBytes: 1000, SpareBytes: NoSpare})
	most := slotsIn[int](1000)
	require.ErrorIs(t, p.Reserve(most+1), ErrLimit)
	require.NoError(t, p.Reserve(most))
	refs := fill(p, most)
	_, err := p.TryNew()
	require.ErrorIs(t, err, ErrLimit)
	for _, r := range refs {
		r.Release()
	}
	assert.Equal(t, most, p.Cap())
	p.Trim()
	assert.Zero(t, p.Cap())
}

type node struct{ next Ref[node] }

func (n *node) Drop() { n.next.Release() }

func TestLongChainAndCycle(t *testing.T) {
	p := newPool(t, PoolOptions[node]{})
	refs := fill(p, 100_000)
	for i, r := range refs[1:] {
		refs[i].Get().next = r
	}
	refs[0].Release()
	assert.Zero(t, p.Len())

	loop := p.New()
	loop.Get().next = loop.Retain()
	require.NoError(t, p.Close())
	assert.NotPanics(t, loop.Release)
	assert.PanicsWithValue(t, ErrStaleRef, func() { loop.Get() })
	assert.PanicsWithValue(t, ErrClosed, func() { p.New() })
}

func TestEveryDropRunsAfterAPanicOrGoexit(t *testing.T) {
	drops := 0
	p := newPool(t, PoolOptions[node]{Drop: func(n *node) {
		n.Drop()
		if drops++; drops == 2 {
			runtime.Goexit()
		}
		panic(drops)
	}})
	refs := fill(p, 3)
	refs[0].Get().next, refs[1].Get().next = refs[1], refs[2]
	firstPanic := make(chan any)
	go func() {
		defer func() { firstPanic <- recover() }()
		refs[0].Release()
	}()
	assert.Equal(t, 1, <-firstPanic)
	assert.Equal(t, 3, drops)
	assert.Zero(t, p.Len())
}
