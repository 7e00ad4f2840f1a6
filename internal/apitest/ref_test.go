package apitest

import (
	"strings"
	"testing"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNilRef(t *testing.T) {
	var r Ref[point]
	assert.True(t, r.IsNil())
	assert.True(t, r.Retain().IsNil())
	assert.NotPanics(t, r.Release)
	assert.Zero(t, r.Count())
	requirePanic(t, func() { r.Get() }, ErrStaleRef, "Get", "point", "nil")
}

func TestRefCountsRetainsAndReleases(t *testing.T) {
	eachPool(t, PoolOptions[point]{}, func(t *testing.T, p *Pool[point]) {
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
		requirePanic(t, func() { r.Count() }, ErrStaleRef, "Count", "point")
	})
}

// requireDead checks that every use of r is refused, in words that name its type.
func requireDead[T any](t *testing.T, r eitherRef[T], typeName string) {
	t.Helper()
	requirePanic(t, func() { r.Get() }, ErrStaleRef, "Get", typeName)
	requirePanic(t, func() { r.Retain() }, ErrStaleRef, "Retain", typeName)
	requirePanic(t, r.Release, ErrStaleRef, "Release", typeName)
}

func TestDeadReferenceIsRefusedWhateverBecameOfItsSlot(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[point]) {
		dead := s.fill(100, numbered)
		allDead := func() {
			t.Helper()
			before := s.Stats()
			for _, r := range dead {
				requireDead(t, r, "point")
			}
			assert.Equal(t, before, s.Stats())
		}
		releaseAll(dead)
		allDead()
		for range 3 {
			successors := s.fill(200, numbered)
			allDead()
			requireIntact(t, successors)
			releaseAll(successors)
			s.Trim()
			allDead()
		}
	})
}

func TestDeadReferenceIsRefusedWhileItsSlotIsReused(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[hooked]) {
		s.add(hooked{}) // keeps the block
		var log dropLog
		dead := s.add(log.value("first"))
		dead.Release()
		for range 1000 {
			successor := s.add(hooked{})
			require.NotEqual(t, dead, successor)
			requireDead(t, dead, "hooked")
			successor.Release()
		}
		assert.Equal(t, dropLog{"first"}, log)
	})
}

func TestReferenceIntoAClosedAllocator(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[point]) {
		r := s.add(point{})
		require.NoError(t, s.Close())
		successors := poolStore(openPool(t, PoolOptions[point]{})).fill(100, numbered)
		for _, want := range []error{ErrStaleRef, ErrClosed} {
			requirePanic(t, func() { r.Get() }, want, "Get", "point")
			requirePanic(t, func() { r.Retain() }, want, "Retain", "point")
		}
		assert.NotPanics(t, r.Release)
		requireIntact(t, successors)
	})
}

func TestRefAndWeakStayDeadWhenALaterPoolTakesTheirBlockNumber(t *testing.T) {
	old := openPool(t, PoolOptions[point]{})
	dead := old.New()
	weak := dead.Weak()
	require.NoError(t, old.Close())

	for range 100_000 {
		p, err := NewPool(&PoolOptions[point]{Name: "unrelated"})
		require.NoError(t, err)
		r := p.New()
		if bitsOf(r).Block() != bitsOf(dead).Block() {
			require.NoError(t, p.Close())
			continue
		}
		closeLater(t, p, nil)
		r.Weak()
		requireDead(t, eitherRef[point]{value: dead}, "closed long ago")
		assert.NotContains(t, panicOf(dead.Release).Error(), "unrelated")
		_, ok := weak.Upgrade()
		assert.False(t, ok)
		assert.Equal(t, 1, r.Count())
		return
	}
	t.Fatal("a closed pool's block number was never reused")
}

func TestRefStaysDeadOverAHeaderThatMallocLeftBehind(t *testing.T) {
	p := openPool(t, PoolOptions[point]{SpareBytes: NoSpare}) // so that no slot is taken ahead
	live := bitsOf(p.New())
	// A closed pool's live values leave such headers in the memory that the next one gets.
	next := live
	for next.Block().Covers(next) {
		next++
	}
	next.Slot().Header = live.Slot().Header
	requireDead(t, eitherRef[point]{value: refFromBits[point](next)}, "point")
	assert.Equal(t, 1, p.Len())
}

func TestDyingValueAllowsGetAndNothingElse(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[hooked]) {
		var r eitherRef[hooked]
		var id int64
		var retain, release error
		r = s.add(withHook(func() {
			id = r.Get().ID
			retain, release = panicOf(func() { r.Retain() }), panicOf(r.Release)
			assert.Zero(t, r.value.Count())
		}))
		r.Get().ID = 7
		r.Release()
		assert.EqualValues(t, 7, id)
		requireError(t, retain, ErrStaleRef, "Retain", "hooked", "dying")
		requireError(t, release, ErrStaleRef, "Release", "hooked", "dying")
		assert.Zero(t, s.Stats().Live)
	})
}

func TestCountOverflowIsRefused(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[point]) {
		refs := s.fill(1, numbered)
		r := refs[0]
		setCount(r, hot.MaxCount-1)
		r.Retain()
		requirePanic(t, func() { r.Retain() }, ErrCountOverflow, "Retain")
		r.Release()
		r.Retain()
		requirePanic(t, func() { r.Retain() }, ErrCountOverflow, "Retain")
		requireIntact(t, refs)
		setCount(r, 1)
		r.Release()
		assert.Zero(t, s.Stats().Live)
	})
}

func TestDeadRefNamesUseFromTwoGoroutinesOnlyIfUnshared(t *testing.T) {
	for _, shared := range []bool{false, true} {
		r := openPool(t, PoolOptions[point]{Shared: shared}).New()
		r.Release()
		assert.Equal(t, !shared, strings.Contains(panicOf(r.Release).Error(), "two goroutines"))
	}
}

func TestDeadRefMatchesAgainAfterExactlyItsStampsPeriod(t *testing.T) {
	if instrument.Watched {
		t.Skip("dead slots are kept aside")
	}
	p := openPool(t, PoolOptions[point]{})
	dead, reuses := p.New(), 1
	dead.Release()
	for r := p.New(); r != dead; r, reuses = p.New(), reuses+1 {
		r.Release()
	}
	assert.Equal(t, 1<<20, reuses)
}
