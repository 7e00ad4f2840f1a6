package apitest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"unsafe"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/instrument"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPoolWithNilOptions(t *testing.T) {
	p, err := NewPool[point](nil)
	closeLater(t, p, err)
	r := p.New()
	assert.Zero(t, *r.Get())
	assert.Equal(t, 1, r.Count())
	assert.Equal(t, 1, p.Len())
	r.Release()
	assert.Zero(t, p.Len())
	assert.Zero(t, p.Cap())
}

func TestPoolKeepsItsOwnCopyOfTheOptions(t *testing.T) {
	drops := 0
	opts := &PoolOptions[[100]byte]{Default: [100]byte{99: 7}, Drop: func(*[100]byte) { drops++ }}
	p, err := NewPool(opts)
	closeLater(t, p, err)
	*opts = PoolOptions[[100]byte]{}
	r := p.New()
	assert.Equal(t, [100]byte{99: 7}, *r.Get())
	r.Release()
	assert.Equal(t, 1, drops)
}

func TestValuesNeverMoveOrOverlap(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[point]) {
		first := s.add(point{X: -1})
		address := addressOf(first.Get())
		refs := s.fill(scaled(100_000), numbered)
		requireIntact(t, refs)
		assert.Equal(t, address, addressOf(first.Get()))
		assert.Equal(t, point{X: -1}, *first.Get())
	})
}

// checkCleanReuse soils every byte of values, and expects want in their successors.
func checkCleanReuse[T any](t *testing.T, p *Pool[T], want []byte) {
	p.New() // keeps the first block
	for range 3 {
		refs := fill(p, 40)
		for _, r := range refs {
			require.Equal(t, want, bytesOf(r.Get()))
			soil(bytesOf(r.Get()))
		}
		releaseAll(refs)
	}
}

func checkDefaults[T any](t *testing.T) {
	var counting T
	for i := range bytesOf(&counting) {
		bytesOf(&counting)[i] = byte(i%200 + 1)
	}
	t.Run(fmt.Sprintf("%T", counting), func(t *testing.T) {
		for _, value := range []T{*new(T), counting} {
			eachPool(t, PoolOptions[T]{Default: value}, func(t *testing.T, p *Pool[T]) {
				checkCleanReuse(t, p, bytesOf(&value))
			})
		}
	})
}

func TestReusedSlotsHoldOnlyTheDefault(t *testing.T) {
	checkDefaults[[1]byte](t)
	checkDefaults[[8]byte](t)
	checkDefaults[[9]byte](t)
	checkDefaults[[17]byte](t)
	checkDefaults[[25]byte](t)
	checkDefaults[[33]byte](t)
	checkDefaults[[41]byte](t)
	checkDefaults[[49]byte](t)
	checkDefaults[[57]byte](t)
	checkDefaults[[64]byte](t)
	checkDefaults[[65]byte](t)
	checkDefaults[[129]byte](t)
	checkDefaults[[1001]byte](t)
}

// soiledPadding returns a value whose padding is 0xff, and its bytes without that.
func soiledPadding() (value *paddedValue, clean []byte) {
	value = new(paddedValue)
	soil(bytesOf(value))
	want := new(paddedValue)
	for _, v := range []*paddedValue{value, want} {
		v.A, v.B, v.C, v.D, v.E = 1, 2, 3, 4, 5
	}
	return value, bytesOf(want)
}

func TestReusedSlotsHaveZeroPadding(t *testing.T) {
	value, clean := soiledPadding()
	var opts PoolOptions[paddedValue]
	copy(bytesOf(&opts.Default), bytesOf(value))
	eachPool(t, opts, func(t *testing.T, p *Pool[paddedValue]) { checkCleanReuse(t, p, clean) })
}

func TestPoolAlignsItsValues(t *testing.T) {
	for align := 1; align <= 65536; align *= 2 {
		t.Run(fmt.Sprint(align), func(t *testing.T) {
			eachPool(t, PoolOptions[[3]byte]{Align: align}, func(t *testing.T, p *Pool[[3]byte]) {
				for _, r := range fill(p, 60) {
					require.Zero(t, addressOf(r.Get())%uintptr(align))
					soil(r.Get()[:])
					require.Equal(t, 1, r.Count())
				}
			})
		})
	}
}

type flaggedCounter struct {
	flag  byte
	total atomic.Int64
}

func TestCountedValuesAlignAtomics(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[flaggedCounter]) {
		for range 40 {
			r, err := s.tryNew()
			require.NoError(t, err)
			r.Get().flag = 1
			require.Zero(t, addressOf(&r.Get().total)%8)
			require.EqualValues(t, 5, r.Get().total.Add(5))
		}
	})
}

func TestZeroSizeValuesAreDistinctAndDropOnce(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[emptyDropper]) {
		emptyDrops = 0
		refs := s.fill(100, func(int) emptyDropper { return emptyDropper{} })
		distinct := map[eitherRef[emptyDropper]]bool{}
		for _, r := range refs {
			distinct[r] = true
		}
		assert.Len(t, distinct, 100)
		releaseAll(refs[:60])
		assert.Equal(t, 60, emptyDrops)
		require.NoError(t, s.Close())
		assert.Equal(t, 100, emptyDrops)
	})
}

func TestOneByteValuesKeepApart(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[byte]) {
		for i, r := range s.fill(256, func(i int) byte { return byte(i) }) {
			require.Equal(t, byte(i), *r.Get())
		}
	})
}

func TestHugeValuesGetABlockEach(t *testing.T) {
	const size = 16 << 20
	drops := 0
	for _, shared := range []bool{false, true} {
		p, err := NewPool(&PoolOptions[[size]byte]{Shared: shared, Drop: func(*[size]byte) { drops++ }})
		closeLater(t, p, err)
		require.NoError(t, p.Reserve(1))
		assert.Equal(t, 1, p.Cap())
		first := p.New()
		assert.Less(t, p.Stats().HeldBytes, size+size/8)
		second := p.New()
		assert.NotEqual(t, first, second)
		first.Get()[size-1] = 1
		assert.True(t, isZero(second.Get()[:]))
		first.Release()
		assert.True(t, isZero(p.New().Get()[:]))
		require.NoError(t, p.Close())
	}
	assert.Equal(t, 6, drops)
}

func TestReserveHoldsRoomUntilTrim(t *testing.T) {
	eachPool(t, PoolOptions[[1024]byte]{}, func(t *testing.T, p *Pool[[1024]byte]) {
		const n = 6000 // more than the spares would keep
		require.NoError(t, p.Reserve(n))
		capacity, held := p.Cap(), p.Stats().HeldBytes
		assert.GreaterOrEqual(t, capacity, n)
		assert.Zero(t, p.Len())

		refs := fill(p, n)
		require.NoError(t, p.Reserve(n), "the live values are among the n")
		assert.Equal(t, held, p.Stats().HeldBytes)
		releaseAll(refs)
		assert.Equal(t, capacity, p.Cap())

		p.Trim()
		assert.Zero(t, p.Cap())
		assert.Zero(t, p.Stats().HeldBytes)
	})
}

func TestReserveCoversBlocksThatExist(t *testing.T) {
	eachPool(t, PoolOptions[point]{}, func(t *testing.T, p *Pool[point]) {
		refs := fill(p, 1000)
		releaseAll(refs[500:])
		require.NoError(t, p.Reserve(900))
		releaseAll(refs[1:500])
		assert.GreaterOrEqual(t, p.Cap(), 900)
		p.Trim()
		refs[0].Release()
		assert.Zero(t, p.Cap(), "Trim ends the reservation of a block in use too")
	})
}

func TestReserveRefusesWithoutChange(t *testing.T) {
	const limit = 4000
	eachPool(t, PoolOptions[point]{Name: "points", LimitBytes: limit}, func(t *testing.T, p *Pool[point]) {
		p.New()
		before, capacity := p.Stats(), p.Cap()
		for n, want := range map[int]error{
			-1: ErrInvalidSize, math.MinInt: ErrInvalidSize, math.MaxInt: ErrInvalidSize, math.MaxInt / 20: ErrInvalidSize,
			limit: ErrLimit, limit / 40: ErrLimit, // the last would fit, but for the blocks' own bytes
		} {
			requireError(t, p.Reserve(n), want, "Reserve", "points")
			assert.Equal(t, before, p.Stats(), n)
			assert.Equal(t, capacity, p.Cap(), n)
		}
		require.NoError(t, p.Reserve(0))
		require.NoError(t, p.Reserve(90))
	})
}

func TestLimitIsNeverPassedAndOneReleaseMakesRoomForOne(t *testing.T) {
	const limit = 100_000
	eachStore(t, limit, func(t *testing.T, s store[point]) {
		var refs []eitherRef[point]
		for {
			r, err := s.tryNew()
			require.LessOrEqual(t, s.Stats().HeldBytes, limit)
			if err != nil {
				requireError(t, err, ErrLimit, "New")
				assert.Zero(t, r)
				break
			}
			*r.Get() = numbered(len(refs))
			refs = append(refs, r)
		}
		assert.Greater(t, len(refs)*32, limit/2)

		for _, i := range []int{0, len(refs) / 2, len(refs) - 1} {
			refs[i].Release()
			refs[i] = s.add(numbered(i))
			_, err := s.tryNew()
			require.ErrorIs(t, err, ErrLimit)
		}
		requireIntact(t, refs)
	})
}

func TestLimitBelowOneValue(t *testing.T) {
	eachPool(t, PoolOptions[point]{Name: "tiny", LimitBytes: 31}, func(t *testing.T, p *Pool[point]) {
		requirePanic(t, func() { p.New() }, ErrLimit, "New", "tiny")
		assert.Equal(t, Stats{Allocators: 1}, p.Stats())
	})
}

func TestSparesStayWithinTheirBudget(t *testing.T) {
	for spareBytes, budget := range map[int]int{0: 4 << 20, 100_000: 100_000} {
		p := openPool(t, PoolOptions[[1024]byte]{SpareBytes: spareBytes})
		releaseAll(fill(p, 8000))
		assert.Zero(t, p.Cap())
		assert.LessOrEqual(t, p.Stats().HeldBytes, budget)
		assert.Greater(t, p.Stats().HeldBytes, budget/2)
	}
}

func TestOneSpareIsKeptWhateverTheBudget(t *testing.T) {
	p := openPool(t, PoolOptions[point]{SpareBytes: 1})
	first := fill(p, 16)
	oneBlock := p.Stats().HeldBytes
	releaseAll(append(first, fill(p, 100)...))
	assert.Equal(t, oneBlock, p.Stats().HeldBytes)
}

func TestTrimFreesEveryEmptyBlockAndNoOther(t *testing.T) {
	eachStore(t, 0, func(t *testing.T, s store[point]) {
		kept := s.fill(1, numbered)
		oneBlock := s.Stats().HeldBytes
		releaseAll(s.fill(10_000, numbered))
		s.Trim()
		assert.Equal(t, oneBlock, s.Stats().HeldBytes)
		requireIntact(t, kept)
		releaseAll(kept)
		s.Trim()
		assert.Zero(t, s.Stats().HeldBytes)
		requireIntact(t, s.fill(1000, numbered))
	})
}

func TestOneSurvivorPinsLittle(t *testing.T) {
	p := openPool(t, PoolOptions[[4096]byte]{})
	refs := fill(p, scaled(30_000))
	releaseAll(refs[:len(refs)-1])
	p.Trim()
	assert.LessOrEqual(t, p.Stats().HeldBytes, 4<<20)
}

func TestEmptiedBlockRefillsInAddressOrder(t *testing.T) {
	p := openPool(t, PoolOptions[point]{})
	refs := fill(p, 16)
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(refs)) {
		refs[i].Release()
	}
	require.Zero(t, p.Cap())
	var addresses []uintptr
	for _, r := range fill(p, 16) {
		addresses = append(addresses, addressOf(r.Get()))
	}
	assert.IsIncreasing(t, addresses)
}

func checkCapacityFalls(t *testing.T, p *Pool[point], values int) {
	random := rand.New(rand.NewPCG(2, 2))
	refs := fill(p, values)
	peak := p.Cap()
	random.Shuffle(len(refs), func(i, j int) { refs[i], refs[j] = refs[j], refs[i] })
	releaseAll(refs[len(refs)/100:])
	refs = refs[:len(refs)/100]
	for range 100 * len(refs) {
		i := random.IntN(len(refs))
		refs[i].Release()
		refs[i] = p.New()
	}
	assert.Equal(t, len(refs), p.Len())
	assert.LessOrEqual(t, p.Cap(), peak*3/100)
}

func TestCapacityFallsAfterShrinkingAndTurnover(t *testing.T) {
	checkCapacityFalls(t, openPool(t, PoolOptions[point]{}), 500_000+scaled(500_000))
}

func TestSharedCapacityFallsAfterShrinkingAndTurnover(t *testing.T) {
	const values = 2_000_000
	if scaled(values) < values {
		t.Skip("needs a large pool: a shared one stops draining at 4 MiB")
	}
	checkCapacityFalls(t, openPool(t, PoolOptions[point]{Shared: true}), values)
}

func TestThousandsOfPoolsRunTheirOwnDrops(t *testing.T) {
	dropped := make([]int, 5000)
	pools := make([]*Pool[int], len(dropped))
	for i := range pools {
		pools[i] = openPool(t, PoolOptions[int]{Default: i, Drop: func(v *int) { dropped[i] += *v + 1 }})
	}
	for i, p := range pools {
		p.New().Release()
		p.New()
		require.NoError(t, p.Close())
		require.Equal(t, 2*(i+1), dropped[i])
	}
}

func TestCollectorFreesNothing(t *testing.T) {
	var log dropLog
	var value Ref[hooked]
	var array Slice[hooked]
	func() {
		p, err := NewPool[hooked](nil)
		require.NoError(t, err)
		h, err := NewHeap(nil)
		require.NoError(t, err)
		s, err := NewStack(64, nil)
		require.NoError(t, err)
		value, array = p.New(), mustSlice[hooked](t, h, 1)
		*value.Get(), array.Get()[0] = log.value("pool"), log.value("heap")
		Alloc(s, log.value("stack"))
	}()
	for range 3 {
		runtime.GC()
	}
	assert.Empty(t, log)
	value.Release()
	array.Release()
	assert.Equal(t, dropLog{"pool", "heap"}, log)
}

func TestDeadGoAddressesInReusedMemoryDoNotUpsetTheCollector(t *testing.T) {
	type links struct{ to [12]*byte }
	pool := openPool(t, PoolOptions[links]{CPointers: true})
	stack := openStack(t, 1024, nil)
	inC := (*byte)(stack.Base())
	reuse := func(round int) {
		var dead [12]uintptr
		for i := range dead {
			dead[i] = addressOf(unsafe.SliceData(make([]byte, 70_000)))
		}
		refs := fill(pool, 20)
		for _, r := range refs {
			require.Zero(t, *r.Get())
			r.Get().to[round%12] = inC
			copy(bytesOf(r.Get()), bytesOf(&dead))
		}
		releaseAll(refs)

		stack.Scope(func() { Alloc(stack, dead) })
		stack.Scope(func() {
			require.Zero(t, *Alloc(stack, hooked{}))
			require.Zero(t, *Alloc(stack, Ptr[int]{}))
		})
	}
	var collections atomic.Int32
	repeatWhile(func() {
		runtime.GC()
		collections.Add(1)
	}, func() {
		for round := 0; round < 20 || collections.Load() < 3; round++ {
			reuse(round)
		}
	})
}

func TestSlotCostsEightBytes(t *testing.T) {
	if instrument.Watched {
		t.Skip("a tool's red zones lie between the slots")
	}
	refs := fill(openPool(t, PoolOptions[point]{}), 16)
	for i := range refs[1:] {
		assert.EqualValues(t, 32+8, addressOf(refs[i+1].Get())-addressOf(refs[i].Get()))
	}
}
