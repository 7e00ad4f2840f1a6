package apitest

import (
	"testing"

	. "github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStatsAreExactWhenNobodyWorks(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[[20]byte]) {
		assert.Equal(t, Stats{Allocators: 1}, s.Stats())
		refs := s.fill(1000, func(int) [20]byte { return [20]byte{} })
		refs[0].Retain().Retain()
		for live := len(refs); live > 0; live-- {
			stats := s.Stats()
			require.Equal(t, Stats{Live: live, LiveBytes: 20 * live, HeldBytes: stats.HeldBytes, Allocators: 1}, stats)
			require.GreaterOrEqual(t, stats.HeldBytes, (8+20)*live)
			refs[live-1].Release()
		}
		require.NoError(t, s.Close())
		assert.Zero(t, s.Stats())
	})
}

// statsSince returns how the process's totals have changed.
func statsSince(before Stats) Stats {
	now := ReadStats()
	return Stats{
		Live:       now.Live - before.Live,
		LiveBytes:  now.LiveBytes - before.LiveBytes,
		HeldBytes:  now.HeldBytes - before.HeldBytes,
		Allocators: now.Allocators - before.Allocators,
	}
}

func TestReadStatsSumsEveryAllocator(t *testing.T) {
	before := ReadStats()
	pool, shared := openPool(t, PoolOptions[point]{}), openPool(t, PoolOptions[int16]{Shared: true})
	heap, stack := openHeap(t, 0), openStack(t, 10, &StackOptions{Grow: true})
	fill(pool, 4)[0].Release()
	fill(shared, 6)[0].Release()
	mustSlice[int32](t, heap, 100)
	MakeSlice[byte](stack, 7)
	MakeSlice[byte](stack, 5000)

	got := statsSince(before)
	assert.Equal(t, Stats{
		Live:       3 + 5 + 1,
		LiveBytes:  3*32 + 5*2 + 400 + 5007,
		HeldBytes:  pool.Stats().HeldBytes + shared.Stats().HeldBytes + heap.Stats().HeldBytes + stack.Cap(),
		Allocators: 4,
	}, got)

	for _, closeIt := range []func() error{pool.Close, shared.Close, heap.Close, stack.Close} {
		require.NoError(t, closeIt())
	}
	assert.Zero(t, statsSince(before))
}

func TestReadStatsRunsBesideUnsharedAllocators(t *testing.T) {
	before := ReadStats()
	repeatWhile(func() {
		change := statsSince(before)
		assert.True(t, change.Live >= 0 && change.Live <= 300 && change.Allocators <= 2, "%+v", change)
	}, func() {
		for range scaled(2000) {
			p, err := NewPool(&PoolOptions[int]{SpareBytes: NoSpare})
			require.NoError(t, err)
			s, err := NewStack(8, &StackOptions{Grow: true})
			require.NoError(t, err)
			s.Scope(func() { Copy(s, make([]int, 1000)) })
			releaseAll(fill(p, 300)[100:])
			require.NoError(t, p.Close())
			require.NoError(t, s.Close())
		}
	})
	assert.Zero(t, statsSince(before))
}
