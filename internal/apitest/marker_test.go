package apitest

import (
	"math/rand/v2"
	"testing"

	. "github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMarkerCanBeUsedManyTimes(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		bottom := s.Marker()
		kept := Alloc(s, numbered(1))
		m := s.Marker()
		drops := 0
		for round := 1; round <= 100; round++ {
			s.Defer(func() { drops++ })
			MakeSlice[byte](s, round*100)
			s.Marker()
			s.ResetTo(m)
			s.ResetTo(m)
			require.Equal(t, round, drops)
			require.Equal(t, m.Offset(), s.Len())
		}
		assert.Equal(t, numbered(1), *kept)
		s.Reset()
		Alloc(s, byte(1))
		s.ResetTo(bottom)
		assert.Zero(t, s.Len())
	})
}

func TestMarkerFromElsewhereIsRefused(t *testing.T) {
	closed := openStack(t, 100, nil)
	fromClosed := closed.Marker()
	require.NoError(t, closed.Close())
	d := openDoubleEnded(t, 200, nil)
	s := d.Temp()
	var log dropLog
	Alloc(s, log.value("kept"))
	for _, m := range []Marker{{}, fromClosed, openStack(t, 100, nil).Marker(), d.Resident().Marker()} {
		requirePanic(t, func() { s.ResetTo(m) }, ErrBadMarker, "ResetTo", "temporary")
	}
	assert.Empty(t, log)
	assert.Equal(t, 32, s.Len())
}

func TestMarkerStaysRefusedWhenTheStackRegrowsAlike(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		var log dropLog
		Alloc(s, hooked{})
		stale := s.Marker()
		s.Reset()
		requirePanic(t, func() { s.ResetTo(stale) }, ErrBadMarker)

		Alloc(s, hooked{})
		fresh := s.Marker()
		require.Equal(t, stale.Offset(), fresh.Offset())
		Alloc(s, log.value("above"))
		requirePanic(t, func() { s.ResetTo(stale) }, ErrBadMarker)
		assert.Empty(t, log)
		s.ResetTo(fresh)
		assert.Equal(t, dropLog{"above"}, log)
	})
}

func TestMarkerTakenDuringARollBackIsRefused(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		var m Marker
		s.Defer(func() { m = s.Marker() })
		s.Reset()
		MakeSlice[byte](s, 100)
		s.Marker()
		requirePanic(t, func() { s.ResetTo(m) }, ErrBadMarker)
	})
}

func TestMarkerIsRefusedExactlyWhenAResetWentBelowIt(t *testing.T) {
	type taken struct {
		marker Marker
		good   bool
	}
	eachStack(t, func(t *testing.T, s *Stack) {
		random := rand.New(rand.NewPCG(3, 3))
		var markers []taken
		accepted, refused := 0, 0
		for range 3000 {
			MakeSlice[byte](s, random.IntN(3)*random.IntN(200))
			markers = append(markers, taken{s.Marker(), true})
			if random.IntN(3) != 0 {
				continue
			}
			// Mostly recent ones, so that resets pile up at rising offsets.
			target := markers[max(0, len(markers)-1-int(random.ExpFloat64()*4))]
			if random.IntN(200) == 0 {
				target = markers[random.IntN(len(markers))]
			}
			before := s.Len()
			err := panicOf(func() { s.ResetTo(target.marker) })
			if !target.good {
				require.ErrorIs(t, err, ErrBadMarker)
				require.Equal(t, before, s.Len())
				refused++
				continue
			}
			require.NoError(t, err)
			require.Equal(t, target.marker.Offset(), s.Len())
			accepted++
			for i := range markers {
				markers[i].good = markers[i].good && markers[i].marker.Offset() <= s.Len()
			}
		}
		assert.Greater(t, min(accepted, refused), 50)

		for i := len(markers) - 1; i >= 0; i-- {
			err := panicOf(func() { s.ResetTo(markers[i].marker) })
			require.Equal(t, markers[i].good, err == nil, "marker %d", i)
		}
	})
}
