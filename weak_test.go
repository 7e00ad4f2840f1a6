package dima

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func apiUpgrades[T any](w Weak[T]) bool {
	r, ok := w.Upgrade()
	r.Release()
	return ok
}

func TestZeroWeak(t *testing.T) {
	assert.Equal(t, Weak[int]{}, Ref[int]{}.Weak())
	r, ok := Weak[int]{}.Upgrade()
	assert.False(t, ok)
	assert.True(t, r.IsNil())
}

func TestUpgradeRetainsAndWeakDoesNot(t *testing.T) {
	apiEachPool(t, PoolOptions[apiPoint]{}, func(t *testing.T, p *Pool[apiPoint]) {
		r := p.New()
		w := r.Weak()
		assert.Equal(t, w, r.Weak())
		assert.Equal(t, 1, r.Count())

		upgraded, ok := w.Upgrade()
		require.True(t, ok)
		assert.Equal(t, r, upgraded)
		assert.Equal(t, 3, r.Retain().Count())
		r.Release()
		r.Release()
		assert.True(t, apiUpgrades(w))
		upgraded.Release()
		assert.Zero(t, p.Len())

		upgraded, ok = w.Upgrade()
		assert.False(t, ok)
		assert.True(t, upgraded.IsNil())
		apiPanics(t, func() { r.Weak() }, ErrStaleRef, "Weak", "apiPoint")
	})
}

func apiCheckWeaksFollowTheirValues[T any](t *testing.T, opts PoolOptions[T]) {
	apiEachPool(t, opts, func(t *testing.T, p *Pool[T]) {
		var dead []Weak[T]
		for round := range 4 {
			refs := apiFill(p, 200)
			weaks := make([]Weak[T], len(refs))
			for i, r := range refs {
				weaks[i] = r.Weak()
			}
			for _, w := range dead {
				require.False(t, apiUpgrades(w))
			}
			apiRelease(refs[100:])
			for i, w := range weaks {
				require.Equal(t, i < 100, apiUpgrades(w))
			}
			apiRelease(refs[:100])
			dead = append(dead, weaks...)
			if round%2 == 1 {
				p.Trim()
			}
		}
		last := p.New().Weak()
		require.NoError(t, p.Close())
		for _, w := range append(dead, last) {
			require.False(t, apiUpgrades(w))
		}
	})
}

func TestWeaksFollowTheirValuesThroughReuseTrimAndClose(t *testing.T) {
	apiCheckWeaksFollowTheirValues(t, PoolOptions[apiHooked]{})
	apiCheckWeaksFollowTheirValues(t, PoolOptions[struct{}]{})
	apiCheckWeaksFollowTheirValues(t, PoolOptions[byte]{Align: 4096})
}

func TestWeakOutlastsTheStampsPeriod(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a million values")
	}
	for _, shared := range []bool{false, true} {
		p := apiPool(t, PoolOptions[int]{Shared: shared})
		p.New() // keeps the block
		first := p.New()
		w := first.Weak()
		first.Release()
		repeats, upgrades := 0, 0
		for range 1<<20 + 1000 {
			r := p.New()
			if r == first {
				repeats++
				r.Weak()
			}
			if apiUpgrades(w) {
				upgrades++
			}
			r.Release()
		}
		assert.Zero(t, upgrades)
		if !shared { // which slot a shared pool reuses is up to the scheduler
			assert.Positive(t, repeats, "the stamp came round")
		}
	}
}

func TestDyingValueCannotBeUpgraded(t *testing.T) {
	for _, end := range []string{"Release", "Close"} {
		t.Run(end, func(t *testing.T) {
			apiEachPool(t, PoolOptions[apiHooked]{}, func(t *testing.T, p *Pool[apiHooked]) {
				r := p.New()
				w := r.Weak()
				upgraded := true
				var weaken error
				*r.Get() = apiHook(func() { upgraded, weaken = apiUpgrades(w), apiRecover(func() { r.Weak() }) })
				if end == "Release" {
					r.Release()
				} else {
					require.NoError(t, p.Close())
				}
				assert.False(t, upgraded)
				apiFails(t, weaken, ErrStaleRef, "Weak")
			})
		})
	}
}

func TestUpgradeRefusesToOverflowTheCount(t *testing.T) {
	apiEachPool(t, PoolOptions[int]{Name: "popular"}, func(t *testing.T, p *Pool[int]) {
		r := p.New()
		w := r.Weak()
		apiSetCount(apiRef[int]{value: r}, countMask)
		apiPanics(t, func() { w.Upgrade() }, ErrCountOverflow, "Upgrade", "popular")
		apiPanics(t, func() { r.Retain() }, ErrCountOverflow, "Retain", "popular")
		assert.Equal(t, countMask, r.Count())
	})
}
