package apitest

import (
	"math"
	"math/rand/v2"
	"testing"

	. "github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fillToTheLimit returns the set of arrays that it made.
func fillToTheLimit(t *testing.T, h *Heap, size func() int) map[Slice[byte]]bool {
	arrays := map[Slice[byte]]bool{}
	for {
		s, err := NewSlice[byte](h, size())
		if err != nil {
			requireError(t, err, ErrLimit)
			return arrays
		}
		arrays[s] = true
	}
}

func TestEvacuateMakesRoomForAnySizeAtAProportionateCost(t *testing.T) {
	const limit = 16 << 20
	eachHeap(t, limit, func(t *testing.T, h *Heap) {
		random := rand.New(rand.NewPCG(2, 2))
		for _, wanted := range []int{3000, 100_000, 1_000_000, 5_000_000} {
			fillToTheLimit(t, h, func() int { return 100 + random.IntN(1900) })
			evicted := 0
			for s := range h.Evacuate(wanted) {
				evicted += s.Len()
				s.Release()
			}
			assert.Less(t, evicted, wanted*5/4+limit/128)
			mustSlice[byte](t, h, wanted).Release()
		}
	})
}

func TestEvacuateYieldsFullBlocksFarSmallerThanTheRequest(t *testing.T) {
	eachHeap(t, 1<<20, func(t *testing.T, h *Heap) {
		mustSlice[byte](t, h, 200_000)
		for s := range h.Evacuate(900_000) {
			s.Release()
		}
		mustSlice[byte](t, h, 900_000)
	})
}

func TestEvacuateCompactsASparseHeapWithNoLoss(t *testing.T) {
	const limit = 8 << 20
	eachHeap(t, limit, func(t *testing.T, h *Heap) {
		arrays, seen := fillToTheLimit(t, h, func() int { return 200 }), 0
		for s := range arrays {
			if seen++; seen%4 != 0 {
				delete(arrays, s)
				s.Release()
			}
		}
		_, err := NewSlice[byte](h, limit/4)
		requireError(t, err, ErrLimit)
		for s := range h.Evacuate(limit / 4) {
			require.True(t, arrays[s], "a copy is not yielded again")
			mustClone(t, h, s.Get()...)
			s.Release()
		}
		mustSlice[byte](t, h, limit/4)
		assert.Equal(t, len(arrays)+1, h.Stats().Live)
	})
}

func TestEvacuateLeavesTheHeapWholeHoweverTheLoopEnds(t *testing.T) {
	eachHeap(t, 1<<20, func(t *testing.T, h *Heap) {
		arrays := fillToTheLimit(t, h, func() int { return 500 })
		before := h.Stats()
		for range h.Evacuate(math.MaxInt) {
		}
		for range h.Evacuate(1000) {
			break
		}
		requirePanic(t, func() { h.Evacuate(1000)(func(Slice[byte]) bool { panic(errFirst) }) }, errFirst)
		requirePanic(t, func() { h.Evacuate(-1)(nil) }, ErrInvalidSize, "Evacuate")
		require.Equal(t, before, h.Stats())
		require.NoError(t, modelCheckHeap(cHeapOf(h)))
		for s := range arrays {
			s.Release()
		}
		require.Zero(t, h.Stats().Live)

		fillToTheLimit(t, h, func() int { return 500 })
		requirePanic(t, func() { h.Evacuate(1 << 20)(func(Slice[byte]) bool { return h.Close() == nil }) }, ErrClosed)
	})
}

func TestEvacuateRunsBesideOtherGoroutines(t *testing.T) {
	h := openHeap(t, 0)
	repeatWhile(func() {
		for range h.Evacuate(100_000) {
		}
	}, func() {
		together(4, func(worker int) {
			held := make([]Slice[int], 100)
			for i := range scaled(100_000) {
				s := &held[i*7%len(held)]
				assert.True(t, s.IsNil() || s.Get()[0] == worker)
				s.Release()
				*s, _ = NewSlice[int](h, 1+i%50)
				s.Get()[0] = worker
			}
			releaseAll(held)
		})
	})
	require.NoError(t, modelCheckHeap(cHeapOf(h)))
	h.Trim()
	assert.Equal(t, Stats{Allocators: 1}, h.Stats())
}
