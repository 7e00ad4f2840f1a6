//go:build !asan && !dima_debug

package apitest

import (
	"math/rand/v2"
	"runtime"
	"testing"

	. "github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func crossings(work func()) int64 {
	before := runtime.NumCgoCall()
	work()
	return runtime.NumCgoCall() - before
}

// staysInGo checks that round, once warm, neither calls C nor uses the Go heap.
func staysInGo(t *testing.T, round func()) {
	t.Helper()
	setProcessors(t, 1) // as AllocsPerRun does; each processor warms its own cache
	for range 20 {
		round()
	}
	assert.Zero(t, crossings(func() {
		for range 20 {
			round()
		}
	}), "cgo calls")
	assert.Zero(t, testing.AllocsPerRun(20, round), "Go allocations")
}

func TestCrossingsAreCounted(t *testing.T) {
	p := openPool(t, PoolOptions[point]{})
	assert.Positive(t, crossings(func() { p.New() }), "the first block comes from C")
}

// eachWarmPool runs test on the pools that keep spares.
func eachWarmPool(t *testing.T, test func(*testing.T, *Pool[point])) {
	for name, opts := range map[string]PoolOptions[point]{
		"plain":            {},
		"with Drop":        {Drop: func(v *point) { v.X++ }},
		"zero on release":  {ZeroOnRelease: true, Default: point{Y: 1}},
		"shared":           {Shared: true},
		"shared with Drop": {Shared: true, Drop: func(v *point) { v.X++ }},
	} {
		t.Run(name, func(t *testing.T) { test(t, openPool(t, opts)) })
	}
}

func TestOneValueAtATimeStaysInGo(t *testing.T) {
	eachWarmPool(t, func(t *testing.T, p *Pool[point]) {
		for _, live := range []int{0, 16, 18} { // each ends at a block's edge
			fill(p, live)
			staysInGo(t, func() {
				r := p.New()
				r.Retain().Get().X = int64(r.Count())
				r.Release()
				r.Release()
			})
		}
	})
}

func TestFillAndDrainStaysInGo(t *testing.T) {
	eachWarmPool(t, func(t *testing.T, p *Pool[point]) {
		refs := make([]Ref[point], scaled(10_000))
		staysInGo(t, func() {
			for i := range refs {
				refs[i] = p.New()
			}
			releaseAll(refs)
		})
	})
}

func TestChurnInAFullPoolStaysInGo(t *testing.T) {
	eachWarmPool(t, func(t *testing.T, p *Pool[point]) {
		refs := fill(p, 10_000)
		refs = append(refs, fill(p, p.Cap()-p.Len())...)
		random := rand.New(rand.NewPCG(8, 8))
		staysInGo(t, func() {
			for range 1000 {
				i, j := random.IntN(len(refs)/2), len(refs)/2+random.IntN(len(refs)/2)
				refs[i].Release()
				refs[j].Release()
				refs[i], refs[j] = p.New(), p.New()
			}
		})
	})
}

type treeNode struct{ left, right Ref[treeNode] }

func (n *treeNode) Drop() {
	n.left.Release()
	n.right.Release()
}

func growTree(p *Pool[treeNode], depth int) Ref[treeNode] {
	r := p.New()
	if depth > 0 {
		*r.Get() = treeNode{growTree(p, depth-1), growTree(p, depth-1)}
	}
	return r
}

func TestTreesWithDropStayInGo(t *testing.T) {
	for _, shared := range []bool{false, true} {
		p := openPool(t, PoolOptions[treeNode]{Shared: shared})
		staysInGo(t, func() { growTree(p, 10).Release() })
		assert.Zero(t, p.Len())
	}
}

func TestIterationAndUpgradeStayInGo(t *testing.T) {
	p := openPool(t, PoolOptions[point]{})
	w := fill(p, 1000)[0].Weak()
	staysInGo(t, func() {
		for r := range p.All() {
			r.Get().X++
		}
		if !canUpgrade(w) || p.Len() != 1000 {
			t.Error("the pool changed")
		}
	})
}

func TestFrameLoopStaysInGo(t *testing.T) {
	frame := func(s *Stack) {
		bottom := s.Marker()
		for i := range 100 {
			Alloc(s, paddedValue{A: 1})
			PtrTo(s, Alloc(s, numbered(i)))
			m := s.Marker()
			AllocFunc(s, func() emptyDropper { return emptyDropper{} })
			Copy(s, MakeSlice[emptyDropper](s, 2))
			s.ResetTo(m)
			s.Scope(func() { Alloc(s, hooked{ID: int64(i)}) })
			Alloc(s, hooked{})
		}
		s.ResetTo(bottom)
		Alloc(s, emptyDropper{})
		s.Reset()
	}
	d := openDoubleEnded(t, 1<<20, nil)
	for _, s := range []*Stack{openStack(t, 1<<20, nil), openStack(t, 1<<20, &StackOptions{Grow: true}), d.Temp(), d.Resident()} {
		emptyDrops = 0
		frame(s)
		require.Equal(t, 501, emptyDrops)
		staysInGo(t, func() { frame(s) })
	}
}

func TestSliceChurnStaysInGo(t *testing.T) {
	h := openHeap(t, 0)
	staysInGo(t, func() {
		for size := 1; size <= 64<<10; size *= 4 {
			bytes, err := NewSlice[byte](h, size)
			dropping, dropErr := NewSlice[hooked](h, size/16)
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
	v := new(point)
	staysInGo(t, func() {
		h := NewHandle(v)
		h.Get().X++
		h.Delete()
	})
}

func TestSparsePoolShrinksWithFewCallsToC(t *testing.T) {
	setProcessors(t, 1)
	for _, shared := range []bool{false, true} {
		p, random := openPool(t, PoolOptions[point]{Shared: shared}), rand.New(rand.NewPCG(1, 1))
		refs := fill(p, 20_000+scaled(500_000))
		random.Shuffle(len(refs), func(i, j int) { refs[i], refs[j] = refs[j], refs[i] })
		kept := refs[:len(refs)/100]
		assert.Less(t, crossings(func() {
			releaseAll(refs[len(kept):])
			for range refs {
				r := &kept[random.IntN(len(kept))]
				r.Release()
				*r = p.New()
			}
		}), int64(len(refs)/20))
	}
}

func TestShortListsStayInGo(t *testing.T) {
	s := openStack(t, 1<<16, nil)
	eachHeap(t, 0, func(t *testing.T, h *Heap) {
		staysInGo(t, func() {
			var inHeap Slice[int]
			var onStack []int
			for i := range 1000 {
				inHeap, onStack = mustAppend(t, h, inHeap, i), Append(s, onStack, i)
			}
			inHeap.Release()
			s.Reset()
		})
	})
}
