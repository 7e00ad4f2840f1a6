//go:build !asan && !dima_debug

package dima

import (
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func apiCrossings(work func()) int64 {
	before := runtime.NumCgoCall()
	work()
	return runtime.NumCgoCall() - before
}

// apiStaysInGo checks that round, once warm, neither calls C nor uses the Go heap.
func apiStaysInGo(t *testing.T, round func()) {
	t.Helper()
	apiProcessors(t, 1) // as AllocsPerRun does; each processor warms its own cache
	for range 20 {
		round()
	}
	assert.Zero(t, apiCrossings(func() {
		for range 20 {
			round()
		}
	}), "cgo calls")
	assert.Zero(t, testing.AllocsPerRun(20, round), "Go allocations")
}

func TestCrossingsAreCounted(t *testing.T) {
	p := apiPool(t, PoolOptions[apiPoint]{})
	assert.Positive(t, apiCrossings(func() { p.New() }), "the first block comes from C")
}

// apiEachWarmPool runs test on the pools that keep spares.
func apiEachWarmPool(t *testing.T, test func(*testing.T, *Pool[apiPoint])) {
	for name, opts := range map[string]PoolOptions[apiPoint]{
		"plain":            {},
		"with Drop":        {Drop: func(v *apiPoint) { v.X++ }},
		"zero on release":  {ZeroOnRelease: true, Default: apiPoint{Y: 1}},
		"shared":           {Shared: true},
		"shared with Drop": {Shared: true, Drop: func(v *apiPoint) { v.X++ }},
	} {
		t.Run(name, func(t *testing.T) { test(t, apiPool(t, opts)) })
	}
}

func TestOneValueAtATimeStaysInGo(t *testing.T) {
	apiEachWarmPool(t, func(t *testing.T, p *Pool[apiPoint]) {
		for _, live := range []int{0, 16, 18} { // each ends at a block's edge
			apiFill(p, live)
			apiStaysInGo(t, func() {
				r := p.New()
				r.Retain().Get().X = int64(r.Count())
				r.Release()
				r.Release()
			})
		}
	})
}

func TestFillAndDrainStaysInGo(t *testing.T) {
	apiEachWarmPool(t, func(t *testing.T, p *Pool[apiPoint]) {
		refs := make([]Ref[apiPoint], apiScale(10_000))
		apiStaysInGo(t, func() {
			for i := range refs {
				refs[i] = p.New()
			}
			apiRelease(refs)
		})
	})
}

func TestChurnInAFullPoolStaysInGo(t *testing.T) {
	apiEachWarmPool(t, func(t *testing.T, p *Pool[apiPoint]) {
		refs := apiFill(p, 10_000)
		refs = append(refs, apiFill(p, p.Cap()-p.Len())...)
		random := rand.New(rand.NewPCG(8, 8))
		apiStaysInGo(t, func() {
			for range 1000 {
				i, j := random.IntN(len(refs)/2), len(refs)/2+random.IntN(len(refs)/2)
				refs[i].Release()
				refs[j].Release()
				refs[i], refs[j] = p.New(), p.New()
			}
		})
	})
}

type apiTree struct{ left, right Ref[apiTree] }

func (n *apiTree) Drop() {
	n.left.Release()
	n.right.Release()
}

func apiGrowTree(p *Pool[apiTree], depth int) Ref[apiTree] {
	r := p.New()
	if depth > 0 {
		*r.Get() = apiTree{apiGrowTree(p, depth-1), apiGrowTree(p, depth-1)}
	}
	return r
}

func TestTreesWithDropStayInGo(t *testing.T) {
	for _, shared := range []bool{false, true} {
		p := apiPool(t, PoolOptions[apiTree]{Shared: shared})
		apiStaysInGo(t, func() { apiGrowTree(p, 10).Release() })
		assert.Zero(t, p.Len())
	}
}

func TestIterationAndUpgradeStayInGo(t *testing.T) {
	p := apiPool(t, PoolOptions[apiPoint]{})
	w := apiFill(p, 1000)[0].Weak()
	apiStaysInGo(t, func() {
		for r := range p.All() {
			r.Get().X++
		}
		if !apiUpgrades(w) || p.Len() != 1000 {
			t.Error("the pool changed")
		}
	})
}

func TestFrameLoopStaysInGo(t *testing.T) {
	frame := func(s *Stack) {
		bottom := s.Marker()
		for i := range 100 {
			Alloc(s, apiPadded{A: 1})
			PtrTo(s, Alloc(s, apiNumbered(i)))
			m := s.Marker()
			AllocFunc(s, func() apiEmpty { return apiEmpty{} })
			Copy(s, MakeSlice[apiEmpty](s, 2))
			s.ResetTo(m)
			s.Scope(func() { Alloc(s, apiHooked{ID: int64(i)}) })
			Alloc(s, apiHooked{})
		}
		s.ResetTo(bottom)
		Alloc(s, apiEmpty{})
		s.Reset()
	}
	d := apiDoubleEnded(t, 1<<20, nil)
	for _, s := range []*Stack{apiStack(t, 1<<20, nil), apiStack(t, 1<<20, &StackOptions{Grow: true}), d.Temp(), d.Resident()} {
		apiEmptyDrops = 0
		frame(s)
		require.Equal(t, 501, apiEmptyDrops)
		apiStaysInGo(t, func() { frame(s) })
	}
}

func TestSliceChurnStaysInGo(t *testing.T) {
	h := apiHeap(t, 0)
	apiStaysInGo(t, func() {
		for size := 1; size <= 64<<10; size *= 4 {
			bytes, err := NewSlice[byte](h, size)
			dropping, dropErr := NewSlice[apiHooked](h, size/16)
			if err != nil || dropErr != nil {
				t.Error(err, dropErr)
			}
			bytes.Retain().Release()
			bytes.Release()
			dropping.Release()
		}
	})
}

func TestHandleOfAPointerAllocatesNothing(t *testing.T) {
	v := new(apiPoint)
	apiStaysInGo(t, func() {
		h := NewHandle(v)
		h.Get().X++
		h.Delete()
	})
}
