package apitest

import (
	"slices"
	"testing"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/hot"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAllYieldsEachLiveValueInBlockOrder(t *testing.T) {
	eachPool(t, PoolOptions[point]{}, func(t *testing.T, p *Pool[point]) {
		assert.Empty(t, slices.Collect(p.All()))
		var live []Ref[point]
		for i, r := range fill(p, 500) {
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
			if i > 0 && bitsOf(got[i-1]).Block() == bitsOf(r).Block() {
				require.Less(t, addressOf(got[i-1].Get()), addressOf(r.Get()))
			}
		}
	})
}

func TestAllLeavesCountsAloneHoweverTheLoopEnds(t *testing.T) {
	eachPool(t, PoolOptions[int]{}, func(t *testing.T, p *Pool[int]) {
		refs := fill(p, 3)
		all := p.All()
		for range all {
			break
		}
		requirePanic(t, func() {
			for range all {
				panic(errFirst)
			}
		}, errFirst)
		releaseAll(refs)
		assert.Zero(t, p.Len())
	})
}

func TestAllLoopMayReleaseEachValue(t *testing.T) {
	eachPool(t, PoolOptions[emptyDropper]{}, func(t *testing.T, p *Pool[emptyDropper]) {
		fill(p, 500)
		emptyDrops = 0
		for r := range p.All() {
			r.Release()
			p.Trim()
		}
		assert.Equal(t, 500, emptyDrops)
		assert.Zero(t, p.Len())
	})
}

func TestAllSkipsValuesThatDieBeforeTheirTurn(t *testing.T) {
	eachPool(t, PoolOptions[int]{}, func(t *testing.T, p *Pool[int]) {
		fill(p, 500)
		order := slices.Collect(p.All())
		var visited []Ref[int]
		for r := range p.All() {
			if visited = append(visited, r); len(visited) == 1 {
				releaseAll(order[:499])
				p.Trim()
			}
		}
		assert.Equal(t, []Ref[int]{order[0], order[499]}, visited)
	})
}

func TestAllEndsThoughTheLoopAllocates(t *testing.T) {
	eachPool(t, PoolOptions[int]{}, func(t *testing.T, p *Pool[int]) {
		original := fill(p, 100)
		visits := map[Ref[int]]int{}
		for r := range p.All() {
			visits[r]++
			require.Less(t, len(visits), 1000)
			fill(p, 50)
		}
		for _, r := range original {
			assert.Equal(t, 1, visits[r])
		}
	})
}

func TestAllSkipsDyingValues(t *testing.T) {
	eachPool(t, PoolOptions[hooked]{}, func(t *testing.T, p *Pool[hooked]) {
		live, parent, child := p.New(), p.New(), p.New()
		var seen []Ref[hooked]
		*parent.Get() = withHook(func() {
			child.Release()
			seen = slices.Collect(p.All())
		})
		parent.Release()
		assert.Equal(t, []Ref[hooked]{live}, seen)
	})
}

func TestAllRefusesToGoOnAfterClose(t *testing.T) {
	eachPool(t, PoolOptions[int]{Name: "numbers"}, func(t *testing.T, p *Pool[int]) {
		fill(p, 3)
		requirePanic(t, func() {
			for range p.All() {
				require.NoError(t, p.Close())
			}
		}, ErrClosed, "All", "numbers")
	})
}

func TestSharedAllRefusesToOverflowACount(t *testing.T) {
	p := openPool(t, PoolOptions[int]{Shared: true, Name: "popular"})
	r := p.New()
	setCount(eitherRef[int]{value: r}, hot.MaxCount)
	requirePanic(t, func() { _ = slices.Collect(p.All()) }, ErrCountOverflow, "All", "popular")
	assert.Equal(t, hot.MaxCount, r.Count())
}
