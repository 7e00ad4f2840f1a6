package dima

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestConstructorsRefuseBadOptionsAndLeakNothing(t *testing.T) {
	before := ReadStats()
	for opts, want := range map[*PoolOptions[apiPoint]]error{
		{LimitBytes: -1}:  ErrInvalidSize,
		{SpareBytes: -2}:  ErrInvalidSize,
		{Align: -8}:       ErrBadAlignment,
		{Align: 3}:        ErrBadAlignment,
		{Align: 24}:       ErrBadAlignment,
		{Align: 1 << 17}:  ErrBadAlignment,
		{Align: -1 << 31}: ErrBadAlignment,
	} {
		p, err := NewPool(opts)
		apiFails(t, err, want, "NewPool", "apiPoint")
		assert.Nil(t, p)
	}

	h, err := NewHeap(&HeapOptions{LimitBytes: -1})
	apiFails(t, err, ErrInvalidSize, "NewHeap")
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
		apiFails(t, err, bad.want, "NewStack")
		assert.Nil(t, s)
		if bad.capacity/2 > maxSize || bad.capacity < maxSize { // on 32 bits, half of MaxInt is possible
			d, err := NewDoubleEndedStack(bad.capacity, bad.opts)
			apiFails(t, err, bad.want, "NewDoubleEndedStack")
			assert.Nil(t, d)
		}
	}
	assert.Zero(t, apiStatsSince(before))
}

func TestErrorsNameThePool(t *testing.T) {
	apiEachPool(t, PoolOptions[apiPoint]{Name: "100% \"odd\"\x00name"}, func(t *testing.T, p *Pool[apiPoint]) {
		r := p.New()
		r.Release()
		apiIsDead(t, apiRef[apiPoint]{value: r}, `pool "100% \"odd\"\x00name"`)
	})
}

// apiAllRefused checks that each operation panics with want, and names itself and its subject.
func apiAllRefused(t *testing.T, operations map[string]func(), want error, subject string) {
	t.Helper()
	for name, operation := range operations {
		apiPanics(t, operation, want, name, subject)
	}
}

func apiPoolIsUnusable(t *testing.T, p *Pool[apiPoint], subject string) {
	t.Helper()
	apiAllRefused(t, map[string]func(){
		"New":   func() { p.New() },
		"Trim":  p.Trim,
		"All":   func() { p.All()(func(Ref[apiPoint]) bool { return true }) },
		"CHead": func() { p.CHead() },
		"RefOf": func() { p.RefOf(new(apiPoint)) },
	}, ErrClosed, subject)
	_, err := p.TryNew()
	apiFails(t, err, ErrClosed, "New", subject)
	apiFails(t, p.Reserve(1), ErrClosed, "Reserve", subject)
	assert.Zero(t, p.Len())
	assert.Zero(t, p.Cap())
	assert.Zero(t, p.Stats())
}

func apiHeapIsUnusable(t *testing.T, h *Heap, subject string) {
	t.Helper()
	_, err := NewSlice[byte](h, 1)
	apiFails(t, err, ErrClosed, "NewSlice", subject)
	apiPanics(t, h.Trim, ErrClosed, "Trim", subject)
	assert.Zero(t, h.Stats())
}

// apiStackChanges lists what changes a stack.
func apiStackChanges(s *Stack, m Marker) map[string]func() {
	return map[string]func(){
		"Alloc":     func() { Alloc(s, struct{}{}) },
		"AllocFunc": func() { AllocFunc(s, func() int { return 1 }) },
		"MakeSlice": func() { MakeSlice[int](s, 0) },
		"Copy":      func() { Copy(s, []apiHooked{{}}) },
		"Defer":     func() { s.Defer(func() {}) },
		"ResetTo":   func() { s.ResetTo(m) },
		"Reset":     s.Reset,
		"Scope":     func() { s.Scope(func() {}) },
		"Trim":      s.Trim,
	}
}

func apiStackIsUnusable(t *testing.T, s *Stack, m Marker, subject string) {
	t.Helper()
	operations := apiStackChanges(s, m)
	operations["Marker"] = func() { s.Marker() }
	operations["Base"] = func() { s.Base() }
	operations["CStack"] = func() { s.CStack() }
	operations["PtrTo"] = func() { PtrTo(s, new(int)) }
	apiAllRefused(t, operations, ErrClosed, subject)
	_, err := TryAlloc(s, 1)
	apiFails(t, err, ErrClosed, "Alloc", subject)
	assert.Zero(t, s.Len())
	assert.Zero(t, s.Cap())
}

func TestClosedAllocatorsRefuseAllButAnotherClose(t *testing.T) {
	apiEachPool(t, PoolOptions[apiPoint]{Name: "points"}, func(t *testing.T, p *Pool[apiPoint]) {
		apiFill(p, 2)[0].Release()
		require.NoError(t, p.Close())
		apiPoolIsUnusable(t, p, "points")
		assert.NoError(t, p.Close())
	})

	h, s, d := apiHeap(t, 0), apiStack(t, 100, nil), apiDoubleEnded(t, 100, nil)
	apiSlice[byte](t, h, 1)
	Alloc(s, struct{}{})
	m := s.Marker()
	for range 2 {
		require.NoError(t, h.Close())
		require.NoError(t, s.Close())
		require.NoError(t, d.Close())
	}
	apiHeapIsUnusable(t, h, "heap")
	apiStackIsUnusable(t, s, m, "stack")
	apiStackIsUnusable(t, d.Temp(), m, "temporary")
	apiStackIsUnusable(t, d.Resident(), m, "resident")
}

func TestZeroAllocatorsAreRefused(t *testing.T) {
	p, h, s, d := new(Pool[apiPoint]), new(Heap), new(Stack), new(DoubleEndedStack)
	apiPoolIsUnusable(t, p, "zero Pool")
	apiHeapIsUnusable(t, h, "Heap")
	apiStackIsUnusable(t, s, Marker{}, "zero Stack")
	apiStackIsUnusable(t, d.Temp(), Marker{}, "zero Stack")
	for _, closeIt := range []func() error{p.Close, h.Close, s.Close, d.Close} {
		apiFails(t, closeIt(), ErrClosed, "Close", "zero")
	}
}

func TestClosingOneHalfIsRefused(t *testing.T) {
	d := apiDoubleEnded(t, 200, nil)
	var log apiLog
	for _, half := range []*Stack{d.Temp(), d.Resident()} {
		Alloc(half, log.value("kept"))
		apiFails(t, half.Close(), ErrCloseHalf, "Close")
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
				s := apiStack(t, 1000, opts)
				var log apiLog
				Alloc(s, struct{}{})
				m := s.Marker()
				Alloc(s, log.value("below"))
				s.Defer(func() {
					before := s.Len()
					apiAllRefused(t, apiStackChanges(s, m), ErrReentrant, "stack")
					apiFails(t, s.Close(), ErrReentrant, "Close")
					assert.Equal(t, before, s.Len())
					log = append(log, "checked")
				})
				rollBack(s, m)
				assert.Equal(t, apiLog{"checked", "below"}, log)
			}
		})
	}
}

func TestDoubleEndedCloseFromEitherHalfsDropIsRefused(t *testing.T) {
	d := apiDoubleEnded(t, 200, nil)
	var log apiLog
	for half, other := range map[*Stack]*Stack{d.Temp(): d.Resident(), d.Resident(): d.Temp()} {
		var err error
		other.Scope(func() {
			Alloc(other, log.value("other"))
			half.Scope(func() { half.Defer(func() { err = d.Close() }) })
			assert.Equal(t, 32, other.Len())
		})
		apiFails(t, err, ErrReentrant, "Close")
	}
	assert.Len(t, log, 2)
}
