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

func TestAllocatorGivesZeroedAlignedBytesThatKeepTheirStart(t *testing.T) {
	eachHeap(t, 0, func(t *testing.T, h *Heap) {
		a, random := h.Allocator(), rand.New(rand.NewPCG(1, 1))
		buffers := make([][]byte, 20)
		for range 3000 {
			i, n := random.IntN(len(buffers)), random.IntN(1<<random.IntN(14))
			old := bytes.Clone(buffers[i])
			if random.IntN(4) == 0 {
				a.Free(buffers[i])
				buffers[i], old = a.Allocate(n), nil
			} else {
				buffers[i] = a.Reallocate(n, buffers[i])
			}
			b, kept := buffers[i], min(n, len(old))
			require.Equal(t, []int{n, n}, []int{len(b), cap(b)})
			require.True(t, n == 0 || addressOf(&b[0])%64 == 0)
			require.True(t, bytes.Equal(old[:kept], b[:kept]) && isZero(b[kept:]))
			for j := range b {
				b[j] = byte(i+j) | 1
			}
		}
		for _, b := range buffers {
			a.Free(b)
		}
		assert.Zero(t, h.Stats().Live)
	})
}

func TestAllocatorRefusesWithoutChange(t *testing.T) {
	eachHeap(t, 10_000, func(t *testing.T, h *Heap) {
		a := h.Allocator()
		b, freed := a.Allocate(100), a.Allocate(1000)
		b[0] = 7
		a.Free(freed)
		for _, foreign := range [][]byte{make([]byte, 100), b[1:], freed, openHeap(t, 0).Allocator().Allocate(100), mustSlice[byte](t, h, 100).Get()} {
			requirePanic(t, func() { a.Free(foreign) }, ErrForeignPointer, "Free")
			requirePanic(t, func() { a.Reallocate(10, foreign) }, ErrForeignPointer, "Reallocate")
		}
		for n, want := range map[int]error{-1: ErrInvalidSize, math.MaxInt: ErrInvalidSize, 20_000: ErrLimit} {
			requirePanic(t, func() { a.Allocate(n) }, want, "Allocate")
			requirePanic(t, func() { a.Reallocate(n, b) }, want, "Reallocate")
		}
		assert.Equal(t, byte(7), b[0])
		a.Free(b[:0])
		assert.Equal(t, 1, h.Stats().Live)

		late := a.Allocate(1)
		require.NoError(t, h.Close())
		a.Free(late)
		requirePanic(t, func() { a.Allocate(1) }, ErrClosed)
		requirePanic(t, func() { h.Allocator() }, ErrClosed)
	})
}

func TestAllocatorServesManyGoroutines(t *testing.T) {
	h := openHeap(t, 0)
	together(8, func(worker int) {
		for range 200 {
			b := h.Allocator().Allocate(10)
			b[9] = byte(worker)
			b = h.Allocator().Reallocate(1000, b)
			assert.Equal(t, byte(worker), b[9])
			h.Allocator().Free(b)
		}
	})
	assert.Zero(t, h.Stats().Live)
}
