package dima

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The behaviour that dima keeps from the two designs it follows: Flint's DIMA
// and maskerad's double-ended stack.

func TestDIMAValueStartsAsTheDefault(t *testing.T) {
	apiEachPool(t, PoolOptions[apiPoint]{Default: apiPoint{X: 10, Y: 20}}, func(t *testing.T, p *Pool[apiPoint]) {
		assert.Zero(t, p.Stats().HeldBytes, "the first block waits for the first value")
		first := p.New()
		first.Get().X = 99
		assert.Equal(t, apiPoint{X: 10, Y: 20}, *p.New().Get())
		first.Release()
		assert.Equal(t, apiPoint{X: 10, Y: 20}, *p.New().Get())
	})
}

func TestDIMACountLiesJustBeforeTheValue(t *testing.T) {
	r := apiPool(t, PoolOptions[apiPoint]{}).New()
	header := (*uint64)(unsafe.Add(unsafe.Pointer(r.Get()), -8))
	assert.EqualValues(t, 1, *header&countMask)
	r.Retain()
	assert.EqualValues(t, 2, *header&countMask)
	r.Release()
	assert.EqualValues(t, 1, *header&countMask)
}

func TestDIMABlocksStartAtSixteenAndGrowByATenth(t *testing.T) {
	apiEachPool(t, PoolOptions[apiPoint]{}, func(t *testing.T, p *Pool[apiPoint]) {
		total := 0
		for capacity := 16; capacity < 500; capacity = (capacity*11 + 9) / 10 {
			total += capacity
			p.New()
			require.Equal(t, total, p.Cap(), "after a block's first value")
			apiFill(p, capacity-1)
			require.Equal(t, total, p.Cap(), "after its last")
		}
	})
}

func TestDIMAUsesAFreeSlotThenAHoleThenGrows(t *testing.T) {
	apiEachPool(t, PoolOptions[apiPoint]{}, func(t *testing.T, p *Pool[apiPoint]) {
		first, second, _ := apiFill(p, 16), apiFill(p, 18), apiFill(p, 20)
		freeSlot := apiAddress(first[5].Get())
		first[5].Release()
		apiRelease(second)
		require.Equal(t, 16+20, p.Cap(), "an empty block is not capacity")
		p.Trim()

		assert.Equal(t, freeSlot, apiAddress(p.New().Get()))
		assert.Equal(t, 16+20, p.Cap())
		apiFill(p, 18)
		assert.Equal(t, 16+18+20, p.Cap())
		p.New()
		assert.Equal(t, 16+18+20+22, p.Cap())
	})
}

func TestDIMAFreesEmptyBlocksAndTrailingHoles(t *testing.T) {
	p := apiPool(t, PoolOptions[apiPoint]{SpareBytes: NoSpare})
	first := apiFill(p, 16)
	oneBlock := p.Stats().HeldBytes
	second, third := apiFill(p, 18), apiFill(p, 20)
	threeBlocks := p.Stats().HeldBytes

	apiRelease(second[1:])
	assert.Equal(t, threeBlocks, p.Stats().HeldBytes, "one value keeps its block")
	second[0].Release()
	assert.Less(t, p.Stats().HeldBytes, threeBlocks)
	assert.EqualValues(t, 3, p.head.blockCount, "a hole in the middle stays")

	apiRelease(third)
	assert.Equal(t, oneBlock, p.Stats().HeldBytes)
	assert.EqualValues(t, 1, p.head.blockCount)

	apiRelease(first)
	assert.Zero(t, p.Stats().HeldBytes)
	assert.Zero(t, p.head.blockCount)
}

func TestDIMAZeroOnReleaseWipesTheValueAfterItsDrop(t *testing.T) {
	if watched {
		t.Skip("dead memory is poisoned or filled")
	}
	type secret [100]byte
	var seen secret
	for name, drop := range map[string]func(*secret){"plain": nil, "with Drop": func(s *secret) { seen = *s }} {
		t.Run(name, func(t *testing.T) {
			apiEachPool(t, PoolOptions[secret]{ZeroOnRelease: true, Drop: drop}, func(t *testing.T, p *Pool[secret]) {
				p.New() // keeps the block
				r := p.New()
				memory := r.Get()[:]
				apiSoil(memory)
				seen = secret{}
				r.Retain().Release()
				assert.EqualValues(t, 0xff, memory[0])
				r.Release()
				assert.True(t, apiIsZero(memory))
				assert.Equal(t, drop == nil, apiIsZero(seen[:]))
			})
		})
	}
}

type (
	apiConfig  struct{ data uint32 }
	apiLevel   struct{ number uint32 }
	apiMonster struct{ hp, level uint32 }
	apiDragon  struct{ level uint8 }
)

// apiDeaths is a global because those types must keep their sizes.
var apiDeaths apiLog

func (*apiConfig) Drop()  { apiDeaths = append(apiDeaths, "config") }
func (*apiLevel) Drop()   { apiDeaths = append(apiDeaths, "level") }
func (*apiMonster) Drop() { apiDeaths = append(apiDeaths, "monster") }
func (*apiDragon) Drop()  { apiDeaths = append(apiDeaths, "dragon") }

func apiLoadLevel(forConfig, forLevel *Stack) *apiLevel {
	apiDeaths = nil
	config := AllocFunc(forConfig, func() apiConfig { return apiConfig{42} })
	return AllocFunc(forLevel, func() apiLevel { return apiLevel{config.data} })
}

func TestMaskeradOneStackDropsTheLevelWithItsConfig(t *testing.T) {
	s := apiStack(t, 100, nil)
	m := s.Marker()
	assert.EqualValues(t, 42, apiLoadLevel(s, s).number)
	s.ResetTo(m)
	assert.Equal(t, apiLog{"level", "config"}, apiDeaths)
}

func TestMaskeradTwoStacksDropTheConfigAlone(t *testing.T) {
	d := apiDoubleEnded(t, 100, nil)
	level := apiLoadLevel(d.Temp(), d.Resident())
	d.Temp().Reset()
	assert.Equal(t, apiLog{"config"}, apiDeaths)
	assert.EqualValues(t, 42, level.number)
}

func TestMaskeradCloseDropsTemporaryThenResident(t *testing.T) {
	d := apiDoubleEnded(t, 100, nil)
	apiLoadLevel(d.Temp(), d.Resident())
	require.NoError(t, d.Close())
	assert.Equal(t, apiLog{"config", "level"}, apiDeaths)
}

func TestMaskeradEachChunkGetsHalf(t *testing.T) {
	for _, capacity := range []int{100, 101} {
		d := apiDoubleEnded(t, capacity, nil)
		for _, half := range []*Stack{d.Temp(), d.Resident()} {
			assert.Equal(t, 50, half.Cap())
			assert.Zero(t, uintptr(half.Base())%64)
			assert.Zero(t, half.Marker().Offset())
		}
	}
}

func TestMaskeradAllocatesInEitherChunk(t *testing.T) {
	d := apiDoubleEnded(t, 100, nil)
	temporary, resident := Alloc(d.Temp(), apiMonster{1, 2}), Alloc(d.Resident(), apiMonster{3, 4})
	assert.Equal(t, apiMonster{1, 2}, *temporary)
	assert.Equal(t, apiMonster{3, 4}, *resident)
}

func TestMaskeradAFullChunkPanicsAndBorrowsNothing(t *testing.T) {
	d := apiDoubleEnded(t, 100, nil)
	Alloc(d.Temp(), [50]byte{})
	apiPanics(t, func() { Alloc(d.Temp(), byte(1)) }, ErrStackFull, "Alloc", "temporary")
	Alloc(d.Resident(), [50]byte{})
	apiPanics(t, func() { Alloc(d.Resident(), byte(1)) }, ErrStackFull, "Alloc", "resident")
}

func TestMaskeradMarkerIsTheFirstUnusedByte(t *testing.T) {
	s := apiDoubleEnded(t, 100, nil).Temp()
	top := func() uintptr { return uintptr(s.Base()) + uintptr(s.Marker().Offset()) }
	assert.Equal(t, uintptr(s.Base()), top())
	monster := Alloc(s, apiMonster{})
	assert.Equal(t, apiAddress(monster)+8, top())
	next := top()
	assert.Equal(t, next, apiAddress(Alloc(s, byte(1))))
}

func TestMaskeradResetDropsEverythingNewestFirst(t *testing.T) {
	s := apiDoubleEnded(t, 100, nil).Temp()
	apiDeaths = nil
	Alloc(s, apiMonster{1, 1})
	assert.NotZero(t, s.Marker().Offset())
	Alloc(s, apiDragon{1})
	s.Reset()
	assert.Equal(t, apiLog{"dragon", "monster"}, apiDeaths)
	assert.Zero(t, s.Marker().Offset())
}

func TestMaskeradResetToMarkerDropsOnlyWhatIsAbove(t *testing.T) {
	s := apiDoubleEnded(t, 100, nil).Temp()
	apiDeaths = nil
	monster := Alloc(s, apiMonster{7, 8})
	m := s.Marker()
	Alloc(s, apiDragon{1})
	assert.Greater(t, s.Marker().Offset(), m.Offset())
	s.ResetTo(m)
	assert.Equal(t, apiLog{"dragon"}, apiDeaths)
	assert.Equal(t, m.Offset(), s.Marker().Offset())
	assert.Equal(t, apiMonster{7, 8}, *monster)
}
