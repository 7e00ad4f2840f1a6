package apitest

import (
	"math"
	"testing"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/hot"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestConstructorsRefuseBadOptionsAndLeakNothing(t *testing.T) {
	before := ReadStats()
	for opts, want := range map[*PoolOptions[point]]error{
		{LimitBytes: -1}:  ErrInvalidSize,
		{SpareBytes: -2}:  ErrInvalidSize,
		{Align: -8}:       ErrBadAlignment,
		{Align: 3}:        ErrBadAlignment,
		{Align: 24}:       ErrBadAlignment,
		{Align: 1 << 17}:  ErrBadAlignment,
		{Align: -1 << 31}: ErrBadAlignment,
	} {
		p, err := NewPool(opts)
		requireError(t, err, want, "NewPool", "point")
		assert.Nil(t, p)
	}

	h, err := NewHeap(&HeapOptions{LimitBytes: -1})
	requireError(t, err, ErrInvalidSize, "NewHeap")
	assert.Nil(t, h)

	for _, bad := range []struct {
		capacity int
		opts     *StackOptions
		want     error
	}{
		{-1, nil, ErrInvalidSize},
		{math.MinInt, nil, ErrInvalidSize},
		{math.MaxInt - 7, nil, ErrInvalidSize},
		{10, &StackOptions{LimitBytes: -1}, ErrInvalidSize},
		{101, &StackOptions{LimitBytes: 100}, ErrLimit},
		{101, &StackOptions{LimitBytes: 100, Grow: true}, ErrLimit},
	} {
		s, err := NewStack(bad.capacity, bad.opts)
		requireError(t, err, bad.want, "NewStack")
		assert.Nil(t, s)
		if bad.capacity/2 > hot.MaxSize || bad.capacity < hot.MaxSize { // on 32 bits, half of MaxInt is possible
			d, err := NewDoubleEndedStack(bad.capacity, bad.opts)
			requireError(t, err, bad.want, "NewDoubleEndedStack")
			assert.Nil(t, d)
		}
	}
	assert.Zero(t, statsSince(before))
}

func TestErrorsNameThePool(t *testing.T) {
	eachPool(t, PoolOptions[point]{Name: "100% \"odd\"\x00name"}, func(t *testing.T, p *Pool[point]) {
		r := p.New()
		r.Release()
		requireDead(t, eitherRef[point]{value: r}, `pool "100% \"odd\"\x00name"`)
	})
}

// allRefused checks that each operation panics with want, and names itself and its subject.
func allRefused(t *testing.T, operations map[string]func(), want error, subject string) {
	t.Helper()
	for name, operation := range operations {
		requirePanic(t, operation, want, name, subject)
	}
}

func poolIsUnusable(t *testing.T, p *Pool[point], subject string) {
	t.Helper()
	allRefused(t, map[string]func(){
		"New":   func() { p.New() },
		"Trim":  p.Trim,
		"All":   func() { p.All()(func(Ref[point]) bool { return true }) },
		"CHead": func() { p.CHead() },
		"RefOf": func() { p.RefOf(new(point)) },
	}, ErrClosed, subject)
	_, err := p.TryNew()
	requireError(t, err, ErrClosed, "New", subject)
	requireError(t, p.Reserve(1), ErrClosed, "Reserve", subject)
	assert.Zero(t, p.Len())
	assert.Zero(t, p.Cap())
	assert.Zero(t, p.Stats())
}

func heapIsUnusable(t *testing.T, h *Heap, subject string) {
	t.Helper()
	_, err := NewSlice[byte](h, 1)
	requireError(t, err, ErrClosed, "NewSlice", subject)
	requirePanic(t, h.Trim, ErrClosed, "Trim", subject)
	assert.Zero(t, h.Stats())
}

// stackChanges lists what changes a stack.
func stackChanges(s *Stack, m Marker) map[string]func() {
	return map[string]func(){
		"Alloc":     func() { Alloc(s, struct{}{}) },
		"AllocFunc": func() { AllocFunc(s, func() int { return 1 }) },
		"MakeSlice": func() { MakeSlice[int](s, 0) },
		"Copy":      func() { Copy(s, []hooked{{}}) },
		"Append":    func() { Append(s, nil, 1) },
		"Defer":     func() { s.Defer(func() {}) },
		"ResetTo":   func() { s.ResetTo(m) },
		"Reset":     s.Reset,
		"Scope":     func() { s.Scope(func() {}) },
		"Trim":      s.Trim,
	}
}

func stackIsUnusable(t *testing.T, s *Stack, m Marker, subject string) {
	t.Helper()
	operations := stackChanges(s, m)
	operations["Marker"] = func() { s.Marker() }
	operations["Base"] = func() { s.Base() }
	operations["CStack"] = func() { s.CStack() }
	operations["PtrTo"] = func() { PtrTo(s, new(int)) }
	allRefused(t, operations, ErrClosed, subject)
	_, err := TryAlloc(s, 1)
	requireError(t, err, ErrClosed, "Alloc", subject)
	assert.Zero(t, s.Len())
	assert.Zero(t, s.Cap())
}

func TestClosedAllocatorsRefuseAllButAnotherClose(t *testing.T) {
	eachPool(t, PoolOptions[point]{Name: "points"}, func(t *testing.T, p *Pool[point]) {
		fill(p, 2)[0].Release()
		require.NoError(t, p.Close())
		poolIsUnusable(t, p, "points")
		assert.NoError(t, p.Close())
	})

	h, s, d := openHeap(t, 0), openStack(t, 100, nil), openDoubleEnded(t, 100, nil)
	mustSlice[byte](t, h, 1)
	Alloc(s, struct{}{})
	m := s.Marker()
	for range 2 {
		require.NoError(t, h.Close())
		require.NoError(t, s.Close())
		require.NoError(t, d.Close())
	}
	heapIsUnusable(t, h, "heap")
	stackIsUnusable(t, s, m, "stack")
	stackIsUnusable(t, d.Temp(), m, "temporary")
	stackIsUnusable(t, d.Resident(), m, "resident")
}

func TestZeroAllocatorsAreRefused(t *testing.T) {
	p, h, s, d := new(Pool[point]), new(Heap), new(Stack), new(DoubleEndedStack)
	poolIsUnusable(t, p, "zero Pool")
	heapIsUnusable(t, h, "Heap")
	stackIsUnusable(t, s, Marker{}, "zero Stack")
	stackIsUnusable(t, d.Temp(), Marker{}, "zero Stack")
	for _, closeIt := range []func() error{p.Close, h.Close, s.Close, d.Close} {
		requireError(t, closeIt(), ErrClosed, "Close", "zero")
	}
}

func TestClosingOneHalfIsRefused(t *testing.T) {
	d := openDoubleEnded(t, 200, nil)
	var log dropLog
	for _, half := range []*Stack{d.Temp(), d.Resident()} {
		Alloc(half, log.value("kept"))
		requireError(t, half.Close(), ErrCloseHalf, "Close")
		assert.Equal(t, 32, half.Len())
	}
	assert.Empty(t, log)
}

func TestStackRefusesChangesDuringARollBack(t *testing.T) {
	for name, rollBack := range map[string]func(*Stack, Marker){
		"Reset":   func(s *Stack, _ Marker) { s.Reset() },
		"ResetTo": (*Stack).ResetTo,
		"Close":   func(s *Stack, _ Marker) { assert.NoError(t, s.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			for _, opts := range []*StackOptions{nil, {Grow: true}} {
				s := openStack(t, 1000, opts)
				var log dropLog
				Alloc(s, struct{}{})
				m := s.Marker()
				Alloc(s, log.value("below"))
				s.Defer(func() {
					before := s.Len()
					allRefused(t, stackChanges(s, m), ErrReentrant, "stack")
					requireError(t, s.Close(), ErrReentrant, "Close")
					assert.Equal(t, before, s.Len())
					log = append(log, "checked")
				})
				rollBack(s, m)
				assert.Equal(t, dropLog{"checked", "below"}, log)
			}
		})
	}
}

func TestDoubleEndedCloseFromEitherHalfsDropIsRefused(t *testing.T) {
	d := openDoubleEnded(t, 200, nil)
	var log dropLog
	for half, other := range map[*Stack]*Stack{d.Temp(): d.Resident(), d.Resident(): d.Temp()} {
		var err error
		other.Scope(func() {
			Alloc(other, log.value("other"))
			half.Scope(func() { half.Defer(func() { err = d.Close() }) })
			assert.Equal(t, 32, other.Len())
		})
		requireError(t, err, ErrReentrant, "Close")
	}
	assert.Len(t, log, 2)
}
