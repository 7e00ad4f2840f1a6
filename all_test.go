package dima

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAllYieldsEachLiveValueInBlockOrder(t *testing.T) {
	apiEachPool(t, PoolOptions[apiPoint]{}, func(t *testing.T, p *Pool[apiPoint]) {
		assert.Empty(t, slices.Collect(p.All()))
		var live []Ref[apiPoint]
		for i, r := range apiFill(p, 500) {
			if i%3 == 0 || i > 10 && i < 100 {
				r.Release()
			} else {
				live = append(live, r)
			}
		}
		got := slices.Collect(p.All())
		assert.ElementsMatch(t, live, got)
		for i, r := range got {
			require.Equal(t, 1, r.Count(), "the Refs are borrowed")
			if i > 0 && got[i-1].ref.block() == r.ref.block() {
				require.Less(t, apiAddress(got[i-1].Get()), apiAddress(r.Get()))
			}
		}
	})
}

func TestAllLeavesCountsAloneHoweverTheLoopEnds(t *testing.T) {
	apiEachPool(t, PoolOptions[int]{}, func(t *testing.T, p *Pool[int]) {
		refs := apiFill(p, 3)
		all := p.All()
		for range all {
			break
		}
		apiPanics(t, func() {
			for range all {
				panic(errAPIFirst)
			}
		}, errAPIFirst)
		apiRelease(refs)
		assert.Zero(t, p.Len())
	})
}

func TestAllLoopMayReleaseEachValue(t *testing.T) {
	apiEachPool(t, PoolOptions[apiEmpty]{}, func(t *testing.T, p *Pool[apiEmpty]) {
		apiFill(p, 500)
		apiEmptyDrops = 0
		for r := range p.All() {
			r.Release()
			p.Trim()
		}
		assert.Equal(t, 500, apiEmptyDrops)
		assert.Zero(t, p.Len())
	})
}

func TestAllSkipsValuesThatDieBeforeTheirTurn(t *testing.T) {
	apiEachPool(t, PoolOptions[int]{}, func(t *testing.T, p *Pool[int]) {
		apiFill(p, 500)
		order := slices.Collect(p.All())
		var visited []Ref[int]
		for r := range p.All() {
			if visited = append(visited, r); len(visited) == 1 {
				apiRelease(order[:499])
				p.Trim()
			}
		}
		assert.Equal(t, []Ref[int]{order[0], order[499]}, visited)
	})
}

func TestAllEndsThoughTheLoopAllocates(t *testing.T) {
	apiEachPool(t, PoolOptions[int]{}, func(t *testing.T, p *Pool[int]) {
		original := apiFill(p, 100)
		visits := map[Ref[int]]int{}
		for r := range p.All() {
			visits[r]++
			require.Less(t, len(visits), 1000)
			apiFill(p, 50)
		}
		for _, r := range original {
			assert.Equal(t, 1, visits[r])
		}
	})
}

func TestAllSkipsDyingValues(t *testing.T) {
	apiEachPool(t, PoolOptions[apiHooked]{}, func(t *testing.T, p *Pool[apiHooked]) {
		live, parent, child := p.New(), p.New(), p.New()
		var seen []Ref[apiHooked]
		*parent.Get() = apiHook(func() {
			child.Release()
			seen = slices.Collect(p.All())
		})
		parent.Release()
		assert.Equal(t, []Ref[apiHooked]{live}, seen)
	})
}

func TestAllRefusesToGoOnAfterClose(t *testing.T) {
	apiEachPool(t, PoolOptions[int]{Name: "numbers"}, func(t *testing.T, p *Pool[int]) {
		apiFill(p, 3)
		apiPanics(t, func() {
			for range p.All() {
				require.NoError(t, p.Close())
			}
		}, ErrClosed, "All", "numbers")
	})
}

func TestSharedAllRefusesToOverflowACount(t *testing.T) {
	p := apiPool(t, PoolOptions[int]{Shared: true, Name: "popular"})
	r := p.New()
	apiSetCount(apiRef[int]{value: r}, countMask)
	apiPanics(t, func() { _ = slices.Collect(p.All()) }, ErrCountOverflow, "All", "popular")
	assert.Equal(t, countMask, r.Count())
}
