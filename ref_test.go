package dima

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNilRef(t *testing.T) {
	var r Ref[apiPoint]
	assert.True(t, r.IsNil())
	assert.True(t, r.Retain().IsNil())
	assert.NotPanics(t, r.Release)
	assert.Zero(t, r.Count())
	apiPanics(t, func() { r.Get() }, ErrStaleRef, "Get", "apiPoint", "nil")
}

func TestRefCountsRetainsAndReleases(t *testing.T) {
	apiEachPool(t, PoolOptions[apiPoint]{}, func(t *testing.T, p *Pool[apiPoint]) {
		r := p.New()
		assert.False(t, r.IsNil())
		for count := 2; count <= 5; count++ {
			assert.Equal(t, r, r.Retain())
			assert.Equal(t, count, r.Count())
		}
		for count := 5; count >= 1; count-- {
			assert.Equal(t, count, r.Count())
			assert.Equal(t, 1, p.Len())
			r.Release()
		}
		assert.Zero(t, p.Len())
		apiPanics(t, func() { r.Count() }, ErrStaleRef, "Count", "apiPoint")
	})
}

// apiIsDead checks that every use of r is refused, in words that name its type.
func apiIsDead[T any](t *testing.T, r apiRef[T], typeName string) {
	t.Helper()
	apiPanics(t, func() { r.Get() }, ErrStaleRef, "Get", typeName)
	apiPanics(t, func() { r.Retain() }, ErrStaleRef, "Retain", typeName)
	apiPanics(t, r.Release, ErrStaleRef, "Release", typeName)
}

func TestDeadReferenceIsRefusedWhateverBecameOfItsSlot(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiPoint]) {
		dead := s.fill(100, apiNumbered)
		allDead := func() {
			t.Helper()
			before := s.Stats()
			for _, r := range dead {
				apiIsDead(t, r, "apiPoint")
			}
			assert.Equal(t, before, s.Stats())
		}
		apiRelease(dead)
		allDead()
		for range 3 {
			successors := s.fill(200, apiNumbered)
			allDead()
			apiIntact(t, successors)
			apiRelease(successors)
			s.Trim()
			allDead()
		}
	})
}

func TestDeadReferenceIsRefusedWhileItsSlotIsReused(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiHooked]) {
		s.add(apiHooked{}) // keeps the block
		var log apiLog
		dead := s.add(log.value("first"))
		dead.Release()
		for range 1000 {
			successor := s.add(apiHooked{})
			require.NotEqual(t, dead, successor)
			apiIsDead(t, dead, "apiHooked")
			successor.Release()
		}
		assert.Equal(t, apiLog{"first"}, log)
	})
}

func TestReferenceIntoAClosedAllocator(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiPoint]) {
		r := s.add(apiPoint{})
		require.NoError(t, s.Close())
		successors := apiPoolStore(apiPool(t, PoolOptions[apiPoint]{})).fill(100, apiNumbered)
		for _, want := range []error{ErrStaleRef, ErrClosed} {
			apiPanics(t, func() { r.Get() }, want, "Get", "apiPoint")
			apiPanics(t, func() { r.Retain() }, want, "Retain", "apiPoint")
		}
		assert.NotPanics(t, r.Release)
		apiIntact(t, successors)
	})
}

func TestRefAndWeakStayDeadWhenALaterPoolTakesTheirBlockNumber(t *testing.T) {
	old := apiPool(t, PoolOptions[apiPoint]{})
	dead := old.New()
	weak := dead.Weak()
	require.NoError(t, old.Close())

	for range 100_000 {
		p, err := NewPool[apiPoint](nil)
		require.NoError(t, err)
		r := p.New()
		if r.ref.block() != dead.ref.block() {
			require.NoError(t, p.Close())
			continue
		}
		apiOwn(t, p, nil)
		r.Weak()
		apiIsDead(t, apiRef[apiPoint]{value: dead}, "apiPoint")
		_, ok := weak.Upgrade()
		assert.False(t, ok)
		assert.Equal(t, 1, r.Count())
		return
	}
	t.Fatal("a closed pool's block number was never reused")
}

func TestRefStaysDeadOverAHeaderThatMallocLeftBehind(t *testing.T) {
	p := apiPool(t, PoolOptions[apiPoint]{})
	live := p.New().ref
	b := live.block()
	// A closed pool's live values leave such headers in the memory that the next one gets.
	b.slot(b.untouched).header = live.slot().header
	dead := Ref[apiPoint]{ref: b.ref(b.untouched, live.slot().header)}
	apiIsDead(t, apiRef[apiPoint]{value: dead}, "apiPoint")
	assert.Equal(t, 1, p.Len())
}

func TestDyingValueAllowsGetAndNothingElse(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiHooked]) {
		var r apiRef[apiHooked]
		var id int64
		var retain, release error
		r = s.add(apiHook(func() {
			id = r.Get().ID
			retain, release = apiRecover(func() { r.Retain() }), apiRecover(r.Release)
			assert.Zero(t, r.value.Count())
		}))
		r.Get().ID = 7
		r.Release()
		assert.EqualValues(t, 7, id)
		apiFails(t, retain, ErrStaleRef, "Retain", "apiHooked", "dying")
		apiFails(t, release, ErrStaleRef, "Release", "apiHooked", "dying")
		assert.Zero(t, s.Stats().Live)
	})
}

// apiSetCount stands in for the retains or releases that would lead to count.
func apiSetCount[T any](r apiRef[T], count uint64) {
	header := &(r.value.ref | r.array.slice).slot().header
	*header = *header&^countMask | count
}

func TestCountOverflowIsRefused(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiPoint]) {
		refs := s.fill(1, apiNumbered)
		r := refs[0]
		apiSetCount(r, countMask-1)
		r.Retain()
		apiPanics(t, func() { r.Retain() }, ErrCountOverflow, "Retain")
		r.Release()
		r.Retain()
		apiPanics(t, func() { r.Retain() }, ErrCountOverflow, "Retain")
		apiIntact(t, refs)
		apiSetCount(r, 1)
		r.Release()
		assert.Zero(t, s.Stats().Live)
	})
}
