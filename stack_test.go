package dima

import (
	"math"
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStackValueCostsItsSizeAndPadding(t *testing.T) {
	s := apiStack(t, 200, nil)
	for _, step := range []struct {
		allocate func()
		len      int
	}{
		{func() { Alloc(s, byte(1)) }, 1},
		{func() { Alloc(s, struct{}{}) }, 1},
		{func() { Alloc(s, int32(2)) }, 8},
		{func() { Alloc(s, apiPoint{}) }, 40},
		{func() { MakeSlice[int16](s, 4) }, 48},
		{func() { MakeSlice[apiHooked](s, 0) }, 48},
		{func() { Alloc(s, apiHooked{}) }, 48 + 16 + 16},
		{func() { MakeSlice[apiHooked](s, 3) }, 80 + 16 + 48},
		{func() { s.Defer(func() {}) }, 144 + 24},
	} {
		step.allocate()
		require.Equal(t, step.len, s.Len())
	}
	assert.Equal(t, 200, s.Cap())
}

func TestStackValuesOfMixedTypesStayAlignedAndInPlace(t *testing.T) {
	apiEachStack(t, func(t *testing.T, s *Stack) {
		type group struct {
			small   *byte
			counter *apiCounter
			odd     *int16
			point   *apiPoint
		}
		groups := make([]group, 5000)
		for i := range groups {
			g := group{Alloc(s, byte(i)), &MakeSlice[apiCounter](s, 1)[0], Alloc(s, int16(i)), Alloc(s, apiNumbered(i))}
			require.Zero(t, apiAddress(&g.counter.total)%8)
			require.Zero(t, apiAddress(g.odd)%2)
			require.Zero(t, apiAddress(g.point)%unsafe.Alignof(*g.point))
			g.counter.total.Add(int64(i))
			groups[i] = g
		}
		for i, g := range groups {
			require.Equal(t, byte(i), *g.small)
			require.Equal(t, int64(i), g.counter.total.Load())
			require.Equal(t, int16(i), *g.odd)
			require.Equal(t, apiNumbered(i), *g.point)
		}
	})
}

func TestAllocAlignsAnAtomicAfterOneByte(t *testing.T) {
	apiEachStack(t, func(t *testing.T, s *Stack) {
		for range 1000 {
			Alloc(s, byte(1))
			counter := Alloc(s, apiCounter{})
			require.Zero(t, apiAddress(&counter.total)%8)
			require.EqualValues(t, 3, counter.total.Add(3))
		}
	})
}

func TestStackShowsNoRolledBackByte(t *testing.T) {
	value, clean := apiSoiledPadding()
	apiEachStack(t, func(t *testing.T, s *Stack) {
		for name, allocate := range map[string]func() *apiPadded{
			"Alloc":     func() *apiPadded { return Alloc(s, *value) },
			"AllocFunc": func() *apiPadded { return AllocFunc(s, func() apiPadded { return *value }) },
			"Copy":      func() *apiPadded { return &Copy(s, []apiPadded{*value, *value}).Get()[1] },
			"TryAlloc": func() *apiPadded {
				p, err := TryAlloc(s, *value)
				require.NoError(t, err)
				return p
			},
		} {
			s.Scope(func() { apiSoil(MakeSlice[byte](s, 1000)) })
			s.Scope(func() {
				for range 20 {
					require.Equal(t, clean, apiBytes(allocate()), name)
				}
			})
		}
		s.Scope(func() { apiSoil(MakeSlice[byte](s, 1000)) })
		assert.True(t, apiIsZero(apiBytes((*[50]apiPadded)(MakeSlice[apiPadded](s, 50)))))
	})
}

func TestAppendLeavesAStackNeighbourAlone(t *testing.T) {
	apiEachStack(t, func(t *testing.T, s *Stack) {
		for _, first := range []func() []byte{
			func() []byte { return MakeSlice[byte](s, 3) },
			func() []byte { return MakeSlice[byte](s, 0) },
			func() []byte { return Copy(s, []byte("abc")).Get() },
		} {
			before, after := first(), MakeSlice[byte](s, 3)
			assert.Equal(t, len(before), cap(before))
			apiSoil(append(before, 1, 2, 3))
			assert.Equal(t, []byte{0, 0, 0}, after)
		}
	})
}

func TestStackDropsEveryKindOfValueInOneOrder(t *testing.T) {
	apiEachStack(t, func(t *testing.T, s *Stack) {
		var log apiLog
		Alloc(s, log.value("a"))
		Alloc(s, byte(0))
		elements := MakeSlice[apiHooked](s, 2)
		elements[0], elements[1] = log.value("b"), log.value("c")
		s.Defer(func() { log = append(log, "d") })
		MakeSlice[byte](s, 100_000)
		Copy(s, []apiHooked{log.value("e"), log.value("f")})
		AllocFunc(s, func() apiHooked {
			Alloc(s, log.value("g"))
			return log.value("h")
		})
		assert.Empty(t, log)
		s.Reset()
		s.Reset()
		assert.Equal(t, apiLog{"h", "g", "f", "e", "d", "c", "b", "a"}, log)
		assert.Zero(t, s.Len())
	})
}

func TestStackDropsZeroSizeValuesOnceEach(t *testing.T) {
	apiEachStack(t, func(t *testing.T, s *Stack) {
		apiEmptyDrops = 0
		Alloc(s, apiEmpty{})
		m := s.Marker()
		Alloc(s, apiEmpty{})
		MakeSlice[apiEmpty](s, 10)
		MakeSlice[apiEmpty](s, 0)
		s.ResetTo(m)
		assert.Equal(t, 11, apiEmptyDrops)
		s.Reset()
		assert.Equal(t, 12, apiEmptyDrops)
	})
}

func TestFullStackRefusesWithoutChange(t *testing.T) {
	for want, opts := range map[error]*StackOptions{ErrStackFull: nil, ErrLimit: {Grow: true, LimitBytes: 63}} {
		s := apiStack(t, 63, opts)
		var log apiLog
		kept := Alloc(s, [40]byte{39: 1})
		refused := log.value("refused") // would fit, but for its drop record

		p, err := TryAlloc(s, refused)
		assert.Nil(t, p)
		apiFails(t, err, want, "Alloc", "apiHooked")
		apiPanics(t, func() { Alloc(s, refused) }, want, "Alloc", "apiHooked")
		apiPanics(t, func() { Alloc(s, apiPoint{}) }, want, "Alloc", "apiPoint")
		apiPanics(t, func() { MakeSlice[byte](s, 24) }, want, "MakeSlice")
		apiPanics(t, func() { Copy(s, []apiHooked{refused}) }, want, "Copy")
		apiPanics(t, func() { s.Defer(refused.Drop) }, want, "Defer")
		assert.Equal(t, 40, s.Len())
		assert.Equal(t, [40]byte{39: 1}, *kept)

		MakeSlice[byte](s, 23)
		s.Reset()
		assert.Empty(t, log, "a refused value is still the caller's")
		refused.Drop()
	}
}

func TestAllocFuncDropsAValueThatDoesNotFit(t *testing.T) {
	s := apiStack(t, 40, nil)
	var log apiLog
	apiPanics(t, func() {
		AllocFunc(s, func() apiHooked {
			Alloc(s, log.value("inner"))
			return log.value("outer")
		})
	}, ErrStackFull)
	assert.Equal(t, apiLog{"outer"}, log)

	apiPanics(t, func() { AllocFunc(s, func() apiHooked { return apiHook(func() { panic(errAPIFirst) }) }) }, ErrStackFull)
	s.Reset()
	assert.Equal(t, apiLog{"outer", "inner"}, log)
}

func TestAllocFuncPlacesNothingIfInitPanics(t *testing.T) {
	s := apiStack(t, 100, nil)
	apiPanics(t, func() { AllocFunc(s, func() apiHooked { panic(errAPIFirst) }) }, errAPIFirst)
	assert.Zero(t, s.Len())
}

func TestStackRefusesImpossibleLengths(t *testing.T) {
	apiEachStack(t, func(t *testing.T, s *Stack) {
		Alloc(s, byte(1))
		capacity := s.Cap()
		for _, n := range []int{-1, math.MinInt, math.MaxInt, math.MaxInt - 7, math.MaxInt/16 + 1} {
			apiPanics(t, func() { MakeSlice[apiPoint](s, n) }, ErrInvalidSize, "MakeSlice", "apiPoint")
			apiPanics(t, func() { MakeSlice[apiHooked](s, n) }, ErrInvalidSize, "MakeSlice", "apiHooked")
		}
		apiPanics(t, func() { MakeSlice[byte](s, math.MaxInt-7) }, ErrInvalidSize, "MakeSlice")
		apiPanics(t, func() { MakeSlice[apiEmpty](s, -1) }, ErrInvalidSize, "MakeSlice")
		assert.Equal(t, 1, s.Len())
		assert.Equal(t, capacity, s.Cap())
	})
}

func TestStackOfNoBytes(t *testing.T) {
	s := apiStack(t, 0, nil)
	assert.NotNil(t, Alloc(s, struct{}{}))
	assert.Empty(t, MakeSlice[apiPoint](s, 0))
	apiPanics(t, func() { Alloc(s, byte(1)) }, ErrStackFull)
	s.ResetTo(s.Marker())
	assert.Zero(t, s.Cap())
}

func TestScopeRollsBackHoweverItEnds(t *testing.T) {
	apiEachStack(t, func(t *testing.T, s *Stack) {
		var log apiLog
		Alloc(s, log.value("outside"))
		before := s.Len()
		scope := func(name string, end func()) {
			s.Scope(func() {
				Alloc(s, log.value(name))
				s.Scope(func() {
					Alloc(s, log.value("inner"))
					end()
				})
			})
		}
		scope("return", func() {})
		apiPanics(t, func() { scope("panic", func() { panic(errAPIFirst) }) }, errAPIFirst)
		apiTogether(1, func(int) {
			scope("Goexit", runtime.Goexit)
			t.Error("Scope stopped a Goexit")
		})
		assert.Equal(t, apiLog{"inner", "return", "inner", "panic", "inner", "Goexit"}, log)
		assert.Equal(t, before, s.Len())
	})
}

func TestScopeKeepsItsOwnPanicOverADrops(t *testing.T) {
	s := apiStack(t, 100, nil)
	apiPanics(t, func() {
		s.Scope(func() {
			s.Defer(func() { panic(errAPISecond) })
			panic(errAPIFirst)
		})
	}, errAPIFirst)
	assert.Zero(t, s.Len())
}

func TestScopeLeavesAStackThatWentLower(t *testing.T) {
	apiEachStack(t, func(t *testing.T, s *Stack) {
		var log apiLog
		Alloc(s, log.value("old"))
		after := 0
		s.Scope(func() {
			s.Reset()
			Alloc(s, log.value("new"))
			Alloc(s, log.value("newer"))
			after = s.Len()
		})
		assert.Equal(t, apiLog{"old"}, log)
		assert.Equal(t, after, s.Len())
	})
}

func TestScopeMayCloseItsStack(t *testing.T) {
	s := apiStack(t, 100, nil)
	var log apiLog
	s.Scope(func() {
		Alloc(s, log.value("a"))
		require.NoError(t, s.Close())
	})
	assert.Equal(t, apiLog{"a"}, log)
}

func TestGrowingStackReusesSegmentsAcrossPanickingScopes(t *testing.T) {
	s := apiStack(t, 64, &StackOptions{Grow: true})
	Alloc(s, [60]byte{})
	capacity, drops := 0, 0
	for round := range 1000 {
		apiPanics(t, func() {
			s.Scope(func() {
				for _, size := range []int{10, 5000, 20_000, 100} {
					MakeSlice[byte](s, size)
					s.Defer(func() { drops++ })
				}
				panic(errAPIFirst)
			})
		}, errAPIFirst)
		if round == 0 {
			capacity = s.Cap()
		}
		require.Equal(t, capacity, s.Cap())
		require.Equal(t, 60, s.Len())
	}
	assert.Equal(t, 4000, drops)
}

func TestOneHugeValueDoesNotInflateTheNextSegment(t *testing.T) {
	const huge = 8 << 20
	s := apiStack(t, 1024, &StackOptions{Grow: true})
	MakeSlice[byte](s, huge)
	MakeSlice[byte](s, 2000)
	assert.Less(t, s.Cap(), huge+huge/8)
}

func TestEverLargerValuesLeaveNoTrailOfSegments(t *testing.T) {
	s := apiStack(t, 0, &StackOptions{Grow: true})
	const largest = 1 << 20
	for size := largest / 2; size <= largest; size += 4096 {
		s.Scope(func() { MakeSlice[byte](s, size) })
	}
	assert.LessOrEqual(t, s.Cap(), 4*largest)
}

func TestGrowingStackStaysWithinItsLimit(t *testing.T) {
	const limit = 100_000
	s := apiStack(t, 64, &StackOptions{Grow: true, LimitBytes: limit})
	var err error
	for err == nil {
		_, err = TryAlloc(s, apiPoint{})
		require.LessOrEqual(t, s.Cap(), limit)
	}
	apiFails(t, err, ErrLimit, "Alloc", "apiPoint")
	assert.Greater(t, s.Len(), limit*9/10)

	s.Reset()
	assert.Len(t, MakeSlice[byte](s, limit-64), limit-64, "small spares make way for a large value")
	assert.LessOrEqual(t, s.Cap(), limit)
}

func TestStackTrimFreesTheSegmentsAboveTheTop(t *testing.T) {
	s := apiStack(t, 64, &StackOptions{Grow: true})
	kept := Copy(s, []byte("more than the first segment holds, which is just sixty-four bytes in all"))
	capacity := s.Cap()
	s.Scope(func() { MakeSlice[byte](s, 1<<20) })
	assert.Greater(t, s.Cap(), 1<<20)
	s.Trim()
	assert.Equal(t, capacity, s.Cap())
	assert.Equal(t, "more than", string(kept.Get()[:9]))
	s.Reset()
	s.Trim()
	assert.Equal(t, 64, s.Cap())
}

func TestDoubleEndedHalvesShareTheLimit(t *testing.T) {
	d := apiDoubleEnded(t, 0, &StackOptions{Grow: true, LimitBytes: 2000})
	for _, half := range []*Stack{d.Temp(), d.Resident()} {
		apiPanics(t, func() { MakeSlice[byte](half, 1001) }, ErrLimit)
		assert.Len(t, MakeSlice[byte](half, 1000), 1000)
	}
}

func TestResidentDropMayReadTemporaryDataAtClose(t *testing.T) {
	d := apiDoubleEnded(t, 200, nil)
	config := Alloc(d.Temp(), apiNumbered(3))
	var seen apiPoint
	d.Resident().Defer(func() { seen = *config })
	require.NoError(t, d.Close())
	assert.Equal(t, apiNumbered(3), seen)
}

func TestTemporaryDropMayAllocateResidentData(t *testing.T) {
	d := apiDoubleEnded(t, 200, nil)
	var log apiLog
	d.Temp().Defer(func() { Alloc(d.Resident(), log.value("late")) })
	require.NoError(t, d.Close())
	assert.Equal(t, apiLog{"late"}, log)
}
