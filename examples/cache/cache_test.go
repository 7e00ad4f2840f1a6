package main

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func openCache(tb testing.TB, limit int) *Cache {
	cache, err := NewCache(limit)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, cache.Close()) })
	return cache
}

// lookUp returns the value that view lends, or "missing".
func lookUp(view func(string, func([]byte)) bool, key string) string {
	text := "missing"
	view(key, func(value []byte) { text = string(value) })
	return text
}

func TestAgreesWithGoCache(t *testing.T) {
	const limit = 2 << 20
	cache, model := openCache(t, limit), newGoCache(limit)
	random := rand.New(rand.NewPCG(1, 2))
	for step := range 100_000 {
		key := strconv.Itoa(random.IntN(25_000))
		if random.IntN(2) == 0 {
			require.Equal(t, lookUp(model.View, key), lookUp(cache.View, key), "step %d", step)
			continue
		}
		value := bytes.Repeat([]byte{byte(step)}, random.IntN(60))
		require.NoError(t, cache.Set(key, value))
		require.NoError(t, model.Set(key, value))
	}
	stats := cache.Stats()
	stats.HeldBytes = 0
	assert.Equal(t, model.Stats(), stats)
	assert.Positive(t, stats.Evictions)
	assert.Equal(t, stats.Entries, cache.heap.Stats().Live, "an evicted entry releases its data")
}

func TestEmptyKeyAndValue(t *testing.T) {
	cache := openCache(t, 1<<20)
	assert.Equal(t, "missing", lookUp(cache.View, ""))
	require.NoError(t, cache.Set("", nil))
	assert.Empty(t, lookUp(cache.View, ""))
}

func TestEvictsWhenTheHeapIsAtItsLimit(t *testing.T) {
	const limit = 1 << 20
	cache := openCache(t, limit)
	for _, size := range []int{4100, 300, 33_000} { // each is rounded far up
		value := bytes.Repeat([]byte{'x'}, size)
		for i := range 2 * limit / size {
			key := strconv.Itoa(i)
			require.NoError(t, cache.Set(key, value))
			require.Equal(t, string(value), lookUp(cache.View, key))
			require.LessOrEqual(t, cache.Stats().HeldBytes, limit)
		}
		assert.Greater(t, cache.Stats().Bytes, limit/2, "memory moves to the size in use")
	}
}

func TestRefusals(t *testing.T) {
	for _, limit := range []int{0, -1} {
		_, err := NewCache(limit)
		require.ErrorIs(t, err, dima.ErrInvalidSize)
	}

	const limit = 1_000_000
	cache := openCache(t, limit)
	require.NoError(t, cache.Set("small", []byte("kept")))
	require.ErrorIs(t, cache.Set("huge", make([]byte, limit)), ErrTooLarge)
	assert.Equal(t, "kept", lookUp(cache.View, "small"))

	err := cache.Set("rounded past the limit", make([]byte, limit-200))
	require.ErrorIs(t, err, ErrTooLarge)
	require.ErrorIs(t, err, dima.ErrLimit)
	require.NoError(t, cache.Set("small", []byte("again")))
	assert.Equal(t, "again", lookUp(cache.View, "small"))
}

func TestValueOutlivesItsEntry(t *testing.T) {
	cache := openCache(t, 1<<20)
	require.NoError(t, cache.Set("key", []byte("old")))
	assert.True(t, cache.View("key", func(value []byte) {
		require.NoError(t, cache.Set("key", []byte("new")))
		assert.Equal(t, "old", string(value))
	}))
	assert.Equal(t, "new", lookUp(cache.View, "key"))
	assert.Equal(t, 1, cache.heap.Stats().Live)
}

func TestManyGoroutines(t *testing.T) {
	const goroutines, lookups = 8, 3000
	cache := openCache(t, 256<<10)
	var group sync.WaitGroup
	for seed := range uint64(goroutines) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range lookups {
				n := random.IntN(1000)
				key, want := strconv.Itoa(n), bytes.Repeat([]byte{byte(n)}, n+1)
				if !cache.View(key, func(value []byte) { assert.Equal(t, want, value) }) {
					assert.NoError(t, cache.Set(key, want))
				}
			}
		})
	}
	group.Wait()
	stats := cache.Stats()
	assert.EqualValues(t, goroutines*lookups, stats.Hits+stats.Misses)
	assert.Positive(t, stats.Hits)
	assert.Positive(t, stats.Evictions)
	assert.Equal(t, stats.Entries, cache.heap.Stats().Live)
}

func TestDemoPrintsItsStatistics(t *testing.T) {
	var printed bytes.Buffer
	require.NoError(t, run(&printed, 0))
	var published struct {
		Cache Stats
		Dima  dima.Stats
	}
	require.NoError(t, json.Unmarshal(printed.Bytes(), &published))
	assert.EqualValues(t, demoClients*demoLookups, published.Cache.Hits+published.Cache.Misses)
	assert.Positive(t, published.Cache.Evictions)
	assert.Equal(t, published.Cache.HeldBytes, published.Dima.HeldBytes)
	assert.Zero(t, dima.ReadStats(), "the cache is closed")
}
