package apitest

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	. "github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNilAndEmptySlices(t *testing.T) {
	var none Slice[int]
	assert.True(t, none.IsNil())
	assert.Nil(t, none.Get())
	assert.True(t, none.Retain().IsNil())
	assert.NotPanics(t, none.Release)

	h, err := NewHeap(nil)
	closeLater(t, h, err)
	empty, other := mustSlice[hooked](t, h, 0), mustSlice[hooked](t, h, 0)
	assert.False(t, empty.IsNil())
	assert.NotEqual(t, empty, other)
	assert.Empty(t, empty.Get())
	empty.Release()
	requirePanic(t, func() { empty.Get() }, ErrStaleRef)
	assert.Equal(t, 1, h.Stats().Live)
}

// edgeSizes has every small size, and those around each larger size class.
func edgeSizes() (sizes []int) {
	for size := range 1100 {
		sizes = append(sizes, size)
	}
	for power := 1024; power < 512<<10; power *= 2 {
		for edge := power; edge < 2*power; edge += power / 8 {
			sizes = append(sizes, edge-1, edge, edge+1)
		}
	}
	return append(sizes, 3<<20+1)
}

func TestSlicesOfEverySizeAreZeroedExactAndApart(t *testing.T) {
	h := openHeap(t, 0)
	for _, size := range edgeSizes() {
		neighbours := make([]Slice[byte], 3)
		for range 2 {
			for i := range neighbours {
				neighbours[i] = mustSlice[byte](t, h, size)
				memory := neighbours[i].Get()
				require.Len(t, memory, size)
				require.Equal(t, size, cap(memory))
				require.True(t, isZero(memory), size)
				soil(memory)
			}
			require.Equal(t, 3*size, h.Stats().LiveBytes)
			for _, s := range neighbours {
				require.Equal(t, size, bytes.Count(s.Get(), []byte{0xff}))
				s.Release()
			}
		}
	}
	assert.Zero(t, h.Stats().Live)
}

func TestSliceShowsNothingOfAnotherTypesArray(t *testing.T) {
	h := openHeap(t, 0)
	var log dropLog
	for range 100 {
		dropping := mustSlice[hooked](t, h, 3)
		dropping.Get()[2] = log.value("a")
		dropping.Release()
		soiled := mustSlice[byte](t, h, 48)
		soil(soiled.Get())
		soiled.Release()
		padded := mustSlice[paddedValue](t, h, 3)
		require.True(t, isZero(bytesOf((*[3]paddedValue)(padded.Get()))))
		padded.Release()
	}
	assert.Len(t, log, 100)
}

func TestAppendLeavesAHeapNeighbourAlone(t *testing.T) {
	h := openHeap(t, 0)
	first, second := mustSlice[byte](t, h, 13), mustSlice[byte](t, h, 13)
	soil(append(first.Get(), make([]byte, 40)...))
	assert.True(t, isZero(first.Get()), "append made a copy")
	assert.Equal(t, make([]byte, 13), second.Get())
}

func TestSliceOfZeroSizeElementsKeepsItsLength(t *testing.T) {
	h := openHeap(t, 4096)
	assert.Len(t, mustSlice[struct{}](t, h, 1<<29).Get(), 1<<29)
	emptyDrops = 0
	mustSlice[emptyDropper](t, h, 1000).Release()
	mustSlice[emptyDropper](t, h, 0).Release()
	assert.Equal(t, 1000, emptyDrops)
}

func TestHeapCloseDropsOnlyTheArraysThatNeedIt(t *testing.T) {
	h := openHeap(t, 0)
	var log, want dropLog
	for _, n := range []int{1, 2, 100, 20_000} {
		soil(mustSlice[byte](t, h, 16*n).Get())
		mustSlice[hooked](t, h, n).Retain().Get()[n-1] = log.value("last")
		want = append(want, "last")
	}
	require.NoError(t, h.Close())
	assert.Equal(t, want, log)
}

func TestNewSliceRefusesWithoutChange(t *testing.T) {
	const limit = 1 << 20
	h := openHeap(t, limit)
	refs := heapStore[point](h).fill(10, numbered)
	before := h.Stats()
	for n, want := range map[int]error{
		-1: ErrInvalidSize, math.MinInt: ErrInvalidSize, math.MaxInt: ErrInvalidSize, math.MaxInt/16 + 1: ErrInvalidSize,
		limit/32 + 1: ErrLimit, limit / 32: ErrLimit,
	} {
		s, err := NewSlice[point](h, n)
		requireError(t, err, want, "NewSlice", "heap")
		assert.True(t, s.IsNil())
		assert.Equal(t, before, h.Stats(), n)
	}
	_, err := NewSlice[byte](h, math.MaxInt-7)
	requireError(t, err, ErrInvalidSize)
	_, err = NewSlice[struct{}](h, -1)
	requireError(t, err, ErrInvalidSize)
	requireIntact(t, refs)
	mustSlice[point](t, h, 1000)
}

// fillHeap makes arrays of one size until the heap is at its limit.
func fillHeap(t *testing.T, h *Heap, size int) (arrays []Slice[byte]) {
	for {
		s, err := NewSlice[byte](h, size)
		if err != nil {
			require.ErrorIs(t, err, ErrLimit)
			return arrays
		}
		arrays = append(arrays, s)
	}
}

func TestHeapAtItsLimitGivesUpItsSpares(t *testing.T) {
	const limit = 2 << 20
	h := openHeap(t, limit)
	for _, size := range []int{128, 1024, 256, 32 << 10, 512, limit * 7 / 8, 128} {
		arrays := fillHeap(t, h, size)
		assert.Greater(t, len(arrays)*size, limit*3/4, size)
		assert.LessOrEqual(t, h.Stats().HeldBytes, limit)
		releaseAll(arrays)
	}
}

func TestHeapMemoryFollowsDriftingSizes(t *testing.T) {
	const limit = 4 << 20
	h := openHeap(t, limit)
	random := rand.New(rand.NewPCG(4, 4))
	var queue []Slice[byte] // a cache that evicts its oldest
	for _, typical := range []int{100, 400, 3000, 20_000, 800, 150} {
		for written := 0; written < 3*limit; {
			size := typical + random.IntN(typical)
			s, err := NewSlice[byte](h, size)
			if err != nil {
				require.ErrorIs(t, err, ErrLimit)
				queue[0].Release()
				queue = queue[1:]
				continue
			}
			queue = append(queue, s)
			written += size
		}
		stats := h.Stats()
		assert.LessOrEqual(t, stats.HeldBytes, limit)
		assert.Greater(t, stats.LiveBytes, limit*6/10, typical)
	}
}

func TestHeapClassesShareOneSpareBudget(t *testing.T) {
	h := openHeap(t, 0)
	for size := 40 << 10; size <= 2<<20; size += size / 4 {
		var arrays []Slice[byte]
		for range 4 << 20 / size {
			arrays = append(arrays, mustSlice[byte](t, h, size))
		}
		releaseAll(arrays)
	}
	assert.Less(t, h.Stats().HeldBytes, 12<<20, "4 MiB of spares, and what the caches hold")
}

func TestHeapWastesAtMostAFifthOnMixedSizes(t *testing.T) {
	h := openHeap(t, 0)
	random := rand.New(rand.NewPCG(5, 5))
	for range 20_000 {
		mustSlice[byte](t, h, int(64*math.Exp2(7*random.Float64())))
	}
	stats := h.Stats()
	assert.LessOrEqual(t, stats.HeldBytes, stats.LiveBytes+stats.LiveBytes/5)
}
