package apitest

import (
	"bytes"
	"math"
	"strconv"
	"testing"
	"unsafe"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/handles"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func mustClone[T any](t *testing.T, h *Heap, values ...T) Slice[T] {
	t.Helper()
	s, err := Clone(h, values)
	require.NoError(t, err)
	return s
}

func mustAppend[T any](t *testing.T, h *Heap, s Slice[T], values ...T) Slice[T] {
	s, err := s.Append(h, values...)
	if err != nil {
		require.NoError(t, err)
	}
	return s
}

func mustResize[T any](t *testing.T, h *Heap, s Slice[T], n int) Slice[T] {
	t.Helper()
	s, err := s.Resize(h, n)
	require.NoError(t, err)
	return s
}

func TestCloneCopies(t *testing.T) {
	eachHeap(t, 0, func(t *testing.T, h *Heap) {
		source := []int32{1, 2, 3}
		s, empty := mustClone(t, h, source...), mustClone[int32](t, h)
		source[0] = 9
		assert.Equal(t, []int32{1, 2, 3}, s.Get())
		assert.Equal(t, []int{3, 0, 0}, []int{s.Len(), empty.Len(), Slice[int32]{}.Len()})
		assert.False(t, empty.IsNil())
		s.Release()
		requirePanic(t, func() { s.Len() }, ErrStaleRef, "Len")
		_, err := Clone(h, []string{"a"})
		requireError(t, err, ErrGoPointer, "Clone")
	})
}

func TestAppendingMovesSeldomAndLeavesOneArray(t *testing.T) {
	eachHeap(t, 0, func(t *testing.T, h *Heap) {
		for range 2 { // the second time, the slots are at hand
			var list Slice[int32]
			var want []int32
			copied := 0
			for i := range int32(scaled(300_000)) {
				before := list
				if list, want = mustAppend(t, h, list, i), append(want, i); list != before && !before.IsNil() {
					copied += len(want)
					requirePanic(t, func() { before.Get() }, ErrStaleRef)
				}
			}
			assert.Equal(t, want, list.Get())
			assert.Less(t, copied, 3*len(want))
			stats := h.Stats()
			assert.Equal(t, []int{1, 4 * len(want)}, []int{stats.Live, stats.LiveBytes})
			list.Release()
		}
	})
}

func TestAppendedValuesMayLieInTheArray(t *testing.T) {
	eachHeap(t, 0, func(t *testing.T, h *Heap) {
		for range 2 {
			s, want := mustClone[byte](t, h, 1, 2, 3), []byte{1, 2, 3}
			for range 18 {
				s, want = mustAppend(t, h, s, s.Get()[1:]...), append(want, want[1:]...)
			}
			require.True(t, bytes.Equal(want, s.Get()))
			s.Release()
		}
	})
}

func TestResizeZeroesWhatItAdds(t *testing.T) {
	eachHeap(t, 0, func(t *testing.T, h *Heap) {
		var s Slice[byte]
		for _, n := range []int{0, 10, 3, 12, 5000, 4000, 5001, 20, 300_000, 200_000, 300_000, 0, 9} {
			kept := min(n, s.Len())
			s = mustResize(t, h, s, n)
			require.Len(t, s.Get(), n)
			require.Equal(t, kept, bytes.Count(s.Get()[:kept], []byte{0xff}))
			require.True(t, isZero(s.Get()[kept:]), n)
			require.Equal(t, n, h.Stats().LiveBytes)
			soil(s.Get())
		}
		h.Trim()
		assert.Less(t, h.Stats().HeldBytes, 1000, "a shrunken array moves to a small slot")
	})
}

func TestGrowingCarriesNoPadding(t *testing.T) {
	eachHeap(t, 0, func(t *testing.T, h *Heap) {
		var soiled paddedValue
		soil(bytesOf(&soiled))
		soiled.A, soiled.B, soiled.C, soiled.D, soiled.E = 0, 0, 0, 0, 0
		s := mustClone(t, h, unsafe.Slice(&soiled, 1)...)
		for range 40 {
			s = mustAppend(t, h, s, unsafe.Slice(&soiled, 1)...)
		}
		for i := range s.Get() {
			require.True(t, isZero(bytesOf(&s.Get()[i])))
		}
	})
}

func TestMovedElementsDropOnceAndCutOnesAtOnce(t *testing.T) {
	eachHeap(t, 0, func(t *testing.T, h *Heap) {
		var log dropLog
		var s Slice[hooked]
		for i := range 100 {
			s = mustAppend(t, h, s, log.value(strconv.Itoa(i)))
		}
		s = mustResize(t, h, mustResize(t, h, s, 1000), 100)
		require.Empty(t, log)
		s = mustResize(t, h, s, 2)
		require.Len(t, log, 98)
		assert.Equal(t, []string{"99", "2"}, []string{log[0], log[97]})
		s.Release()
		assert.Equal(t, dropLog{"1", "0"}, log[98:])
	})
}

func TestArrayOfZeroSizeElementsGrowsAndShrinks(t *testing.T) {
	eachHeap(t, 0, func(t *testing.T, h *Heap) {
		emptyDrops = 0
		s := mustAppend(t, h, mustClone(t, h, emptyDropper{}), emptyDropper{}, emptyDropper{})
		assert.Equal(t, 3, s.Len())
		s = mustResize(t, h, mustResize(t, h, s, 1000), 10)
		assert.Equal(t, []int{10, 990}, []int{s.Len(), emptyDrops})
		s.Release()
		assert.Equal(t, 1000, emptyDrops)
	})
}

func TestDropsThatResizeRunsCannotHarmTheArray(t *testing.T) {
	eachHeap(t, 0, func(t *testing.T, h *Heap) {
		var log dropLog
		var s Slice[hooked]
		s = mustClone(t, h, log.value("kept"), log.value("cut"), withHook(func() {
			_, err := s.Append(h, hooked{})
			requireError(t, err, ErrOtherOwners)
			requireError(t, h.Close(), ErrReentrant)
			panic(errFirst)
		}))
		requirePanic(t, func() { mustResize(t, h, s, 1) }, errFirst)
		assert.Equal(t, 1, s.Len())
		s.Release()
		assert.Equal(t, dropLog{"cut", "kept"}, log)
		assert.Zero(t, h.Stats().LiveBytes)
	})
}

func TestArraysOwnTheirReferences(t *testing.T) {
	eachHeap(t, 0, func(t *testing.T, h *Heap) {
		p, handlesBefore := openPool(t, PoolOptions[point]{}), handles.Live()
		var refs Slice[Ref[point]]
		var rows Slice[Slice[byte]]
		var names Slice[Handle[string]]
		for range 50 {
			refs = mustAppend(t, h, refs, p.New(), Ref[point]{})
			rows = mustAppend(t, h, rows, mustClone[byte](t, h, 1), Slice[byte]{})
			names = mustAppend(t, h, names, NewHandle("name"), Handle[string]{})
		}
		owned := func() []int { return []int{p.Len(), h.Stats().Live, handles.Live() - handlesBefore} }
		assert.Equal(t, []int{50, 53, 50}, owned())
		refs, rows, names = mustResize(t, h, refs, 20), mustResize(t, h, rows, 20), mustResize(t, h, names, 20)
		assert.Equal(t, []int{10, 13, 10}, owned())
		refs.Release()
		rows.Release()
		names.Release()
		assert.Equal(t, []int{0, 0, 0}, owned())

		mustClone(t, h, mustClone(t, h, p.New()))
		require.NoError(t, h.Close())
		assert.Zero(t, p.Len())
	})
}

func TestGrowingRefusesWithoutChange(t *testing.T) {
	eachHeap(t, 100_000, func(t *testing.T, h *Heap) {
		other := openUnsharedHeap(t, 0)
		for _, heap := range []*Heap{h, other} { // so that the quick paths have slots at hand
			mustSlice[int64](t, heap, 8).Release()
		}
		s, dead := mustClone[int64](t, h, 1, 2, 3), mustClone[int64](t, h, 1)
		dead.Release()
		refused := func(s Slice[int64], heap *Heap, n int, want error) {
			t.Helper()
			before := h.Stats()
			resized, err := s.Resize(heap, n)
			requireError(t, err, want, "Resize")
			assert.Equal(t, s, resized)
			if n > 3 && n < 1<<20 {
				appended, err := s.Append(heap, make([]int64, n-3)...)
				requireError(t, err, want, "Append")
				assert.Equal(t, s, appended)
			}
			assert.Equal(t, []int{before.Live, before.LiveBytes}, []int{h.Stats().Live, h.Stats().LiveBytes})
		}
		for _, n := range []int{1, 4, 6} { // shrinking, growing in place, and moving
			refused(s.Retain(), h, n, ErrOtherOwners)
			s.Release()
			refused(s, other, n, ErrForeignPointer)
			refused(dead, h, n, ErrStaleRef)
			refused(s, new(Heap), n, ErrClosed)
			refused(Slice[int64]{}, new(Heap), n, ErrClosed)
		}
		refused(s, h, -1, ErrInvalidSize)
		refused(s, h, math.MaxInt/4, ErrInvalidSize)
		refused(s, h, 20_000, ErrLimit)
		assert.Equal(t, []int64{1, 2, 3}, s.Get())
	})
}

func TestGrowthNearTheLimitDoesWithoutSpareRoom(t *testing.T) {
	eachHeap(t, 100_000, func(t *testing.T, h *Heap) {
		s := mustResize(t, h, mustSlice[byte](t, h, 40_000), 45_000)
		for err := error(nil); err == nil; _, err = NewSlice[byte](h, 100) {
		}
		assert.Equal(t, 1, mustResize(t, h, s, 1).Len(), "shrinking needs no memory")
	})
}
