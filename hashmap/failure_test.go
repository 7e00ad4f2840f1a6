//go:build cgo && !dima_dynamic

package hashmap

import (
	"math"
	"testing"

	"github.com/dima/dima"
	"github.com/dima/dima/internal/ctest"
	"github.com/dima/dima/internal/instrument"
	"github.com/stretchr/testify/require"
)

// playWithFailures grows and shrinks a map while malloc fails, and returns how often it did.
func playWithFailures(t *testing.T, skipped, count int) (failures, refusals int) {
	backing := ctest.NewBacking()
	defer backing.Free()
	instrument.Backing = uintptr(backing.Pointer())
	defer func() { instrument.Backing = 0 }()
	backing.Fail(skipped, count)

	m, err := New[float64, [400]byte](nil)
	if err != nil {
		require.ErrorIs(t, err, dima.ErrOutOfMemory)
		return backing.Failures(), 1
	}
	model := map[float64][400]byte{}
	for i := range 700 {
		if err := m.Set(float64(i), [400]byte{byte(i)}); err != nil {
			require.ErrorIs(t, err, dima.ErrOutOfMemory)
			requireSame(t, m, model)
			refusals++
			backing.Fail(0, 0)
			require.NoError(t, m.Set(float64(i), [400]byte{byte(i)}))
		}
		model[float64(i)] = [400]byte{byte(i)}
	}
	for i := range 690 {
		require.True(t, m.Delete(float64(i)))
		delete(model, float64(i))
	}
	requireSame(t, m, model)
	if err := m.Set(math.NaN(), [400]byte{}); err != nil {
		require.ErrorIs(t, err, dima.ErrOutOfMemory)
		requireSame(t, m, model)
	}
	require.NoError(t, m.Close())
	require.Zero(t, backing.HeldBytes())
	return backing.Failures(), refusals
}

func TestEachAllocationFailsInTurn(t *testing.T) {
	for _, count := range []int{1, math.MaxInt32 / 2} {
		allRefusals := 0
		for skipped, failures := 0, 1; failures > 0; skipped++ {
			var refusals int
			failures, refusals = playWithFailures(t, skipped, count)
			allRefusals += refusals
		}
		require.Greater(t, allRefusals, 3)
	}
}
