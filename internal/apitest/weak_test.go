package apitest

import (
	"testing"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/hot"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func canUpgrade[T any](w Weak[T]) bool {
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
	eachPool(t, PoolOptions[point]{}, func(t *testing.T, p *Pool[point]) {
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
		assert.True(t, canUpgrade(w))
		upgraded.Release()
		assert.Zero(t, p.Len())

		upgraded, ok = w.Upgrade()
		assert.False(t, ok)
		assert.True(t, upgraded.IsNil())
		requirePanic(t, func() { r.Weak() }, ErrStaleRef, "Weak", "point")
	})
}

func checkWeaksFollowTheirValues[T any](t *testing.T, opts PoolOptions[T]) {
	eachPool(t, opts, func(t *testing.T, p *Pool[T]) {
		var dead []Weak[T]
		for round := range 4 {
			refs := fill(p, 200)
			weaks := make([]Weak[T], len(refs))
			for i, r := range refs {
				weaks[i] = r.Weak()
			}
			for _, w := range dead {
				require.False(t, canUpgrade(w))
			}
			releaseAll(refs[100:])
			for i, w := range weaks {
				require.Equal(t, i < 100, canUpgrade(w))
			}
			releaseAll(refs[:100])
			dead = append(dead, weaks...)
			if round%2 == 1 {
				p.Trim()
			}
		}
		last := p.New().Weak()
		require.NoError(t, p.Close())
		for _, w := range append(dead, last) {
			require.False(t, canUpgrade(w))
		}
	})
}

func TestWeaksFollowTheirValuesThroughReuseTrimAndClose(t *testing.T) {
	checkWeaksFollowTheirValues(t, PoolOptions[hooked]{})
	checkWeaksFollowTheirValues(t, PoolOptions[struct{}]{})
	checkWeaksFollowTheirValues(t, PoolOptions[byte]{Align: 4096})
}

func TestWeakOutlastsTheStampsPeriod(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a million values")
	}
	for _, shared := range []bool{false, true} {
		p := openPool(t, PoolOptions[int]{Shared: shared})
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
			if canUpgrade(w) {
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
			eachPool(t, PoolOptions[hooked]{}, func(t *testing.T, p *Pool[hooked]) {
				r := p.New()
				w := r.Weak()
				upgraded := true
				var weaken error
				*r.Get() = withHook(func() { upgraded, weaken = canUpgrade(w), panicOf(func() { r.Weak() }) })
				if end == "Release" {
					r.Release()
				} else {
					require.NoError(t, p.Close())
				}
				assert.False(t, upgraded)
				requireError(t, weaken, ErrStaleRef, "Weak")
			})
		})
	}
}

func TestUpgradeRefusesToOverflowTheCount(t *testing.T) {
	eachPool(t, PoolOptions[int]{Name: "popular"}, func(t *testing.T, p *Pool[int]) {
		r := p.New()
		w := r.Weak()
		setCount(eitherRef[int]{value: r}, hot.MaxCount)
		requirePanic(t, func() { w.Upgrade() }, ErrCountOverflow, "Upgrade", "popular")
		requirePanic(t, func() { r.Retain() }, ErrCountOverflow, "Retain", "popular")
		assert.Equal(t, hot.MaxCount, r.Count())
	})
}
