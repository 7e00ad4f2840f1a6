package apitest

import (
	"testing"
	"unsafe"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The behaviour that dima keeps from the two designs it follows: Flint's DIMA
// and maskerad's double-ended stack.

func TestDIMAValueStartsAsTheDefault(t *testing.T) {
	eachPool(t, PoolOptions[point]{Default: point{X: 10, Y: 20}}, func(t *testing.T, p *Pool[point]) {
		assert.Zero(t, p.Stats().HeldBytes, "the first block waits for the first value")
		first := p.New()
		first.Get().X = 99
		assert.Equal(t, point{X: 10, Y: 20}, *p.New().Get())
		first.Release()
		assert.Equal(t, point{X: 10, Y: 20}, *p.New().Get())
	})
}

func TestDIMACountLiesJustBeforeTheValue(t *testing.T) {
	r := openPool(t, PoolOptions[point]{}).New()
	header := (*uint64)(unsafe.Add(unsafe.Pointer(r.Get()), -8))
	assert.EqualValues(t, 1, *header&hot.MaxCount)
	r.Retain()
	assert.EqualValues(t, 2, *header&hot.MaxCount)
	r.Release()
	assert.EqualValues(t, 1, *header&hot.MaxCount)
}

func TestDIMABlocksStartAtSixteenAndGrowByATenth(t *testing.T) {
	eachPool(t, PoolOptions[point]{}, func(t *testing.T, p *Pool[point]) {
		total := 0
		for capacity := 16; capacity < 500; capacity = (capacity*11 + 9) / 10 {
			total += capacity
			p.New()
			require.Equal(t, total, p.Cap(), "after a block's first value")
			fill(p, capacity-1)
			require.Equal(t, total, p.Cap(), "after its last")
		}
	})
}

func TestDIMAUsesAFreeSlotThenAHoleThenGrows(t *testing.T) {
	eachPool(t, PoolOptions[point]{}, func(t *testing.T, p *Pool[point]) {
		first, second, _ := fill(p, 16), fill(p, 18), fill(p, 20)
		freeSlot := addressOf(first[5].Get())
		first[5].Release()
		releaseAll(second)
		require.Equal(t, 16+20, p.Cap(), "an empty block is not capacity")
		p.Trim()

		assert.Equal(t, freeSlot, addressOf(p.New().Get()))
		assert.Equal(t, 16+20, p.Cap())
		fill(p, 18)
		assert.Equal(t, 16+18+20, p.Cap())
		p.New()
		assert.Equal(t, 16+18+20+22, p.Cap())
	})
}

func TestDIMAFreesEmptyBlocksAndTrailingHoles(t *testing.T) {
	p := openPool(t, PoolOptions[point]{SpareBytes: NoSpare})
	first := fill(p, 16)
	oneBlock := p.Stats().HeldBytes
	second, third := fill(p, 18), fill(p, 20)
	threeBlocks := p.Stats().HeldBytes

	releaseAll(second[1:])
	assert.Equal(t, threeBlocks, p.Stats().HeldBytes, "one value keeps its block")
	second[0].Release()
	assert.Less(t, p.Stats().HeldBytes, threeBlocks)
	assert.EqualValues(t, 3, headOf(p).BlockCount, "a hole in the middle stays")

	releaseAll(third)
	assert.Equal(t, oneBlock, p.Stats().HeldBytes)
	assert.EqualValues(t, 1, headOf(p).BlockCount)

	releaseAll(first)
	assert.Zero(t, p.Stats().HeldBytes)
	assert.Zero(t, headOf(p).BlockCount)
}

func TestDIMAZeroOnReleaseWipesTheValueAfterItsDrop(t *testing.T) {
	if instrument.Watched {
		t.Skip("dead memory is poisoned or filled")
	}
	type secret [100]byte
	var seen secret
	for name, drop := range map[string]func(*secret){"plain": nil, "with Drop": func(s *secret) { seen = *s }} {
		t.Run(name, func(t *testing.T) {
			eachPool(t, PoolOptions[secret]{ZeroOnRelease: true, Drop: drop}, func(t *testing.T, p *Pool[secret]) {
				p.New() // keeps the block
				r := p.New()
				memory := r.Get()[:]
				soil(memory)
				seen = secret{}
				r.Retain().Release()
				assert.EqualValues(t, 0xff, memory[0])
				r.Release()
				assert.True(t, isZero(memory))
				assert.Equal(t, drop == nil, isZero(seen[:]))
			})
		})
	}
}

type (
	levelConfig  struct{ data uint32 }
	gameLevel    struct{ number uint32 }
	monsterStats struct{ hp, level uint32 }
	dragon       struct{ level uint8 }
)

// deaths is a global because those types must keep their sizes.
var deaths dropLog

func (*levelConfig) Drop()  { deaths = append(deaths, "config") }
func (*gameLevel) Drop()    { deaths = append(deaths, "level") }
func (*monsterStats) Drop() { deaths = append(deaths, "monster") }
func (*dragon) Drop()       { deaths = append(deaths, "dragon") }

func loadLevel(forConfig, forLevel *Stack) *gameLevel {
	deaths = nil
	config := AllocFunc(forConfig, func() levelConfig { return levelConfig{42} })
	return AllocFunc(forLevel, func() gameLevel { return gameLevel{config.data} })
}

func TestMaskeradOneStackDropsTheLevelWithItsConfig(t *testing.T) {
	s := openStack(t, 100, nil)
	m := s.Marker()
	assert.EqualValues(t, 42, loadLevel(s, s).number)
	s.ResetTo(m)
	assert.Equal(t, dropLog{"level", "config"}, deaths)
}

func TestMaskeradTwoStacksDropTheConfigAlone(t *testing.T) {
	d := openDoubleEnded(t, 100, nil)
	level := loadLevel(d.Temp(), d.Resident())
	d.Temp().Reset()
	assert.Equal(t, dropLog{"config"}, deaths)
	assert.EqualValues(t, 42, level.number)
}

func TestMaskeradCloseDropsTemporaryThenResident(t *testing.T) {
	d := openDoubleEnded(t, 100, nil)
	loadLevel(d.Temp(), d.Resident())
	require.NoError(t, d.Close())
	assert.Equal(t, dropLog{"config", "level"}, deaths)
}

func TestMaskeradEachChunkGetsHalf(t *testing.T) {
	for _, capacity := range []int{100, 101} {
		d := openDoubleEnded(t, capacity, nil)
		for _, half := range []*Stack{d.Temp(), d.Resident()} {
			assert.Equal(t, 50, half.Cap())
			assert.Zero(t, uintptr(half.Base())%64)
			assert.Zero(t, half.Marker().Offset())
		}
	}
}

func TestMaskeradAllocatesInEitherChunk(t *testing.T) {
	d := openDoubleEnded(t, 100, nil)
	temporary, resident := Alloc(d.Temp(), monsterStats{1, 2}), Alloc(d.Resident(), monsterStats{3, 4})
	assert.Equal(t, monsterStats{1, 2}, *temporary)
	assert.Equal(t, monsterStats{3, 4}, *resident)
}

func TestMaskeradAFullChunkPanicsAndBorrowsNothing(t *testing.T) {
	d := openDoubleEnded(t, 100, nil)
	Alloc(d.Temp(), [50]byte{})
	requirePanic(t, func() { Alloc(d.Temp(), byte(1)) }, ErrStackFull, "Alloc", "temporary")
	Alloc(d.Resident(), [50]byte{})
	requirePanic(t, func() { Alloc(d.Resident(), byte(1)) }, ErrStackFull, "Alloc", "resident")
}

func TestMaskeradMarkerIsTheFirstUnusedByte(t *testing.T) {
	s := openDoubleEnded(t, 100, nil).Temp()
	top := func() uintptr { return uintptr(s.Base()) + uintptr(s.Marker().Offset()) }
	assert.Equal(t, uintptr(s.Base()), top())
	beast := Alloc(s, monsterStats{})
	assert.Equal(t, addressOf(beast)+8, top())
	next := top()
	assert.Equal(t, next, addressOf(Alloc(s, byte(1))))
}

func TestMaskeradResetDropsEverythingNewestFirst(t *testing.T) {
	s := openDoubleEnded(t, 100, nil).Temp()
	deaths = nil
	Alloc(s, monsterStats{1, 1})
	assert.NotZero(t, s.Marker().Offset())
	Alloc(s, dragon{1})
	s.Reset()
	assert.Equal(t, dropLog{"dragon", "monster"}, deaths)
	assert.Zero(t, s.Marker().Offset())
}

func TestMaskeradResetToMarkerDropsOnlyWhatIsAbove(t *testing.T) {
	s := openDoubleEnded(t, 100, nil).Temp()
	deaths = nil
	beast := Alloc(s, monsterStats{7, 8})
	m := s.Marker()
	Alloc(s, dragon{1})
	assert.Greater(t, s.Marker().Offset(), m.Offset())
	s.ResetTo(m)
	assert.Equal(t, dropLog{"dragon"}, deaths)
	assert.Equal(t, m.Offset(), s.Marker().Offset())
	assert.Equal(t, monsterStats{7, 8}, *beast)
}
