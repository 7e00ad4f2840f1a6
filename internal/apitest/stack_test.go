package apitest

import (
	"math"
	"runtime"
	"testing"
	"unsafe"

	. "github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStackValueCostsItsSizeAndPadding(t *testing.T) {
	s := openStack(t, 200, nil)
	for _, step := range []struct {
		allocate func()
		len      int
	}{
		{func() { Alloc(s, byte(1)) }, 1},
		{func() { Alloc(s, struct{}{}) }, 1},
		{func() { Alloc(s, int32(2)) }, 8},
		{func() { Alloc(s, point{}) }, 40},
		{func() { MakeSlice[int16](s, 4) }, 48},
		{func() { MakeSlice[hooked](s, 0) }, 48},
		{func() { Alloc(s, hooked{}) }, 48 + 16 + 16},
		{func() { MakeSlice[hooked](s, 3) }, 80 + 16 + 48},
		{func() { s.Defer(func() {}) }, 144 + 24},
	} {
		step.allocate()
		require.Equal(t, step.len, s.Len())
	}
	assert.Equal(t, 200, s.Cap())
}

func TestStackValuesOfMixedTypesStayAlignedAndInPlace(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		type group struct {
			small   *byte
			counter *flaggedCounter
			odd     *int16
			point   *point
		}
		groups := make([]group, 5000)
		for i := range groups {
			g := group{Alloc(s, byte(i)), &MakeSlice[flaggedCounter](s, 1)[0], Alloc(s, int16(i)), Alloc(s, numbered(i))}
			require.Zero(t, addressOf(&g.counter.total)%8)
			require.Zero(t, addressOf(g.odd)%2)
			require.Zero(t, addressOf(g.point)%unsafe.Alignof(*g.point))
			g.counter.total.Add(int64(i))
			groups[i] = g
		}
		for i, g := range groups {
			require.Equal(t, byte(i), *g.small)
			require.Equal(t, int64(i), g.counter.total.Load())
			require.Equal(t, int16(i), *g.odd)
			require.Equal(t, numbered(i), *g.point)
		}
	})
}

func TestAllocAlignsAnAtomicAfterOneByte(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		for range 1000 {
			Alloc(s, byte(1))
			counter := Alloc(s, flaggedCounter{})
			require.Zero(t, addressOf(&counter.total)%8)
			require.EqualValues(t, 3, counter.total.Add(3))
		}
	})
}

func TestStackShowsNoRolledBackByte(t *testing.T) {
	value, clean := soiledPadding()
	eachStack(t, func(t *testing.T, s *Stack) {
		for name, allocate := range map[string]func() *paddedValue{
			"Alloc":     func() *paddedValue { return Alloc(s, *value) },
			"AllocFunc": func() *paddedValue { return AllocFunc(s, func() paddedValue { return *value }) },
			"Copy":      func() *paddedValue { return &Copy(s, []paddedValue{*value, *value}).Get()[1] },
			"TryAlloc": func() *paddedValue {
				p, err := TryAlloc(s, *value)
				require.NoError(t, err)
				return p
			},
		} {
			s.Scope(func() { soil(MakeSlice[byte](s, 1000)) })
			s.Scope(func() {
				for range 20 {
					require.Equal(t, clean, bytesOf(allocate()), name)
				}
			})
		}
		s.Scope(func() { soil(MakeSlice[byte](s, 1000)) })
		assert.True(t, isZero(bytesOf((*[50]paddedValue)(MakeSlice[paddedValue](s, 50)))))
	})
}

func TestAppendLeavesAStackNeighbourAlone(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		for _, first := range []func() []byte{
			func() []byte { return MakeSlice[byte](s, 3) },
			func() []byte { return MakeSlice[byte](s, 0) },
			func() []byte { return Copy(s, []byte("abc")).Get() },
		} {
			before, after := first(), MakeSlice[byte](s, 3)
			assert.Equal(t, len(before), cap(before))
			soil(append(before, 1, 2, 3))
			assert.Equal(t, []byte{0, 0, 0}, after)
		}
	})
}

func TestStackDropsEveryKindOfValueInOneOrder(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		var log dropLog
		Alloc(s, log.value("a"))
		Alloc(s, byte(0))
		elements := MakeSlice[hooked](s, 2)
		elements[0], elements[1] = log.value("b"), log.value("c")
		s.Defer(func() { log = append(log, "d") })
		MakeSlice[byte](s, 100_000)
		Copy(s, []hooked{log.value("e"), log.value("f")})
		AllocFunc(s, func() hooked {
			Alloc(s, log.value("g"))
			return log.value("h")
		})
		assert.Empty(t, log)
		s.Reset()
		s.Reset()
		assert.Equal(t, dropLog{"h", "g", "f", "e", "d", "c", "b", "a"}, log)
		assert.Zero(t, s.Len())
	})
}

func TestStackDropsZeroSizeValuesOnceEach(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		emptyDrops = 0
		Alloc(s, emptyDropper{})
		m := s.Marker()
		Alloc(s, emptyDropper{})
		MakeSlice[emptyDropper](s, 10)
		MakeSlice[emptyDropper](s, 0)
		s.ResetTo(m)
		assert.Equal(t, 11, emptyDrops)
		s.Reset()
		assert.Equal(t, 12, emptyDrops)
	})
}

func TestFullStackRefusesWithoutChange(t *testing.T) {
	for want, opts := range map[error]*StackOptions{ErrStackFull: nil, ErrLimit: {Grow: true, LimitBytes: 63}} {
		s := openStack(t, 63, opts)
		var log dropLog
		kept := Alloc(s, [40]byte{39: 1})
		refused := log.value("refused") // would fit, but for its drop record

		p, err := TryAlloc(s, refused)
		assert.Nil(t, p)
		requireError(t, err, want, "Alloc", "hooked")
		requirePanic(t, func() { Alloc(s, refused) }, want, "Alloc", "hooked")
		requirePanic(t, func() { Alloc(s, point{}) }, want, "Alloc", "point")
		requirePanic(t, func() { MakeSlice[byte](s, 24) }, want, "MakeSlice")
		requirePanic(t, func() { Copy(s, []hooked{refused}) }, want, "Copy")
		requirePanic(t, func() { s.Defer(refused.Drop) }, want, "Defer")
		assert.Equal(t, 40, s.Len())
		assert.Equal(t, [40]byte{39: 1}, *kept)

		MakeSlice[byte](s, 23)
		s.Reset()
		assert.Empty(t, log, "a refused value is still the caller's")
		refused.Drop()
	}
}

func TestAllocFuncDropsAValueThatDoesNotFit(t *testing.T) {
	s := openStack(t, 40, nil)
	var log dropLog
	requirePanic(t, func() {
		AllocFunc(s, func() hooked {
			Alloc(s, log.value("inner"))
			return log.value("outer")
		})
	}, ErrStackFull)
	assert.Equal(t, dropLog{"outer"}, log)

	requirePanic(t, func() { AllocFunc(s, func() hooked { return withHook(func() { panic(errFirst) }) }) }, ErrStackFull)
	s.Reset()
	assert.Equal(t, dropLog{"outer", "inner"}, log)
}

func TestAllocFuncPlacesNothingIfInitPanics(t *testing.T) {
	s := openStack(t, 100, nil)
	requirePanic(t, func() { AllocFunc(s, func() hooked { panic(errFirst) }) }, errFirst)
	assert.Zero(t, s.Len())
}

func TestStackRefusesImpossibleLengths(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		Alloc(s, byte(1))
		capacity := s.Cap()
		for _, n := range []int{-1, math.MinInt, math.MaxInt, math.MaxInt - 7, math.MaxInt/16 + 1} {
			requirePanic(t, func() { MakeSlice[point](s, n) }, ErrInvalidSize, "MakeSlice", "point")
			requirePanic(t, func() { MakeSlice[hooked](s, n) }, ErrInvalidSize, "MakeSlice", "hooked")
		}
		requirePanic(t, func() { MakeSlice[byte](s, math.MaxInt-7) }, ErrInvalidSize, "MakeSlice")
		requirePanic(t, func() { MakeSlice[emptyDropper](s, -1) }, ErrInvalidSize, "MakeSlice")
		assert.Equal(t, 1, s.Len())
		assert.Equal(t, capacity, s.Cap())
	})
}

func TestStackOfNoBytes(t *testing.T) {
	s := openStack(t, 0, nil)
	assert.NotNil(t, Alloc(s, struct{}{}))
	assert.Empty(t, MakeSlice[point](s, 0))
	requirePanic(t, func() { Alloc(s, byte(1)) }, ErrStackFull)
	s.ResetTo(s.Marker())
	assert.Zero(t, s.Cap())
}

func TestScopeRollsBackHoweverItEnds(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		var log dropLog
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
		requirePanic(t, func() { scope("panic", func() { panic(errFirst) }) }, errFirst)
		together(1, func(int) {
			scope("Goexit", runtime.Goexit)
			t.Error("Scope stopped a Goexit")
		})
		assert.Equal(t, dropLog{"inner", "return", "inner", "panic", "inner", "Goexit"}, log)
		assert.Equal(t, before, s.Len())
	})
}

func TestScopeKeepsItsOwnPanicOverADrops(t *testing.T) {
	s := openStack(t, 100, nil)
	requirePanic(t, func() {
		s.Scope(func() {
			s.Defer(func() { panic(errSecond) })
			panic(errFirst)
		})
	}, errFirst)
	assert.Zero(t, s.Len())
}

func TestScopeLeavesAStackThatWentLower(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		var log dropLog
		Alloc(s, log.value("old"))
		after := 0
		s.Scope(func() {
			s.Reset()
			Alloc(s, log.value("new"))
			Alloc(s, log.value("newer"))
			after = s.Len()
		})
		assert.Equal(t, dropLog{"old"}, log)
		assert.Equal(t, after, s.Len())
	})
}

func TestScopeMayCloseItsStack(t *testing.T) {
	s := openStack(t, 100, nil)
	var log dropLog
	s.Scope(func() {
		Alloc(s, log.value("a"))
		require.NoError(t, s.Close())
	})
	assert.Equal(t, dropLog{"a"}, log)
}

func TestGrowingStackReusesSegmentsAcrossPanickingScopes(t *testing.T) {
	s := openStack(t, 64, &StackOptions{Grow: true})
	Alloc(s, [60]byte{})
	capacity, drops := 0, 0
	for round := range 1000 {
		requirePanic(t, func() {
			s.Scope(func() {
				for _, size := range []int{10, 5000, 20_000, 100} {
					MakeSlice[byte](s, size)
					s.Defer(func() { drops++ })
				}
				panic(errFirst)
			})
		}, errFirst)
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
	s := openStack(t, 1024, &StackOptions{Grow: true})
	MakeSlice[byte](s, huge)
	MakeSlice[byte](s, 2000)
	assert.Less(t, s.Cap(), huge+huge/8)
}

func TestEverLargerValuesLeaveNoTrailOfSegments(t *testing.T) {
	s := openStack(t, 0, &StackOptions{Grow: true})
	const largest = 1 << 20
	for size := largest / 2; size <= largest; size += 4096 {
		s.Scope(func() { MakeSlice[byte](s, size) })
	}
	assert.LessOrEqual(t, s.Cap(), 4*largest)
}

func TestGrowingStackStaysWithinItsLimit(t *testing.T) {
	const limit = 100_000
	s := openStack(t, 64, &StackOptions{Grow: true, LimitBytes: limit})
	var err error
	for err == nil {
		_, err = TryAlloc(s, point{})
		require.LessOrEqual(t, s.Cap(), limit)
	}
	requireError(t, err, ErrLimit, "Alloc", "point")
	assert.Greater(t, s.Len(), limit*9/10)

	s.Reset()
	assert.Len(t, MakeSlice[byte](s, limit-64), limit-64, "small spares make way for a large value")
	assert.LessOrEqual(t, s.Cap(), limit)
}

func TestStackTrimFreesTheSegmentsAboveTheTop(t *testing.T) {
	s := openStack(t, 64, &StackOptions{Grow: true})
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
	d := openDoubleEnded(t, 0, &StackOptions{Grow: true, LimitBytes: 2000})
	for _, half := range []*Stack{d.Temp(), d.Resident()} {
		requirePanic(t, func() { MakeSlice[byte](half, 1001) }, ErrLimit)
		assert.Len(t, MakeSlice[byte](half, 1000), 1000)
	}
}

func TestResidentDropMayReadTemporaryDataAtClose(t *testing.T) {
	d := openDoubleEnded(t, 200, nil)
	config := Alloc(d.Temp(), numbered(3))
	var seen point
	d.Resident().Defer(func() { seen = *config })
	require.NoError(t, d.Close())
	assert.Equal(t, numbered(3), seen)
}

func TestTemporaryDropMayAllocateResidentData(t *testing.T) {
	d := openDoubleEnded(t, 200, nil)
	var log dropLog
	d.Temp().Defer(func() { Alloc(d.Resident(), log.value("late")) })
	require.NoError(t, d.Close())
	assert.Equal(t, dropLog{"late"}, log)
}
