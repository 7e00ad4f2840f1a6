package dima

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPoolWithNilOptions(t *testing.T) {
	p, err := NewPool[apiPoint](nil)
	apiOwn(t, p, err)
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
	apiOwn(t, p, err)
	*opts = PoolOptions[[100]byte]{}
	r := p.New()
	assert.Equal(t, [100]byte{99: 7}, *r.Get())
	r.Release()
	assert.Equal(t, 1, drops)
}

func TestValuesNeverMoveOrOverlap(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiPoint]) {
		first := s.add(apiPoint{X: -1})
		address := apiAddress(first.Get())
		refs := s.fill(apiScale(100_000), apiNumbered)
		apiIntact(t, refs)
		assert.Equal(t, address, apiAddress(first.Get()))
		assert.Equal(t, apiPoint{X: -1}, *first.Get())
	})
}

// apiCheckCleanReuse soils every byte of values, and expects want in their successors.
func apiCheckCleanReuse[T any](t *testing.T, p *Pool[T], want []byte) {
	p.New() // keeps the first block
	for range 3 {
		refs := apiFill(p, 40)
		for _, r := range refs {
			require.Equal(t, want, apiBytes(r.Get()))
			apiSoil(apiBytes(r.Get()))
		}
		apiRelease(refs)
	}
}

func apiCheckDefaults[T any](t *testing.T) {
	var counting T
	for i := range apiBytes(&counting) {
		apiBytes(&counting)[i] = byte(i%200 + 1)
	}
	t.Run(fmt.Sprintf("%T", counting), func(t *testing.T) {
		for _, value := range []T{*new(T), counting} {
			apiEachPool(t, PoolOptions[T]{Default: value}, func(t *testing.T, p *Pool[T]) {
				apiCheckCleanReuse(t, p, apiBytes(&value))
			})
		}
	})
}

func TestReusedSlotsHoldOnlyTheDefault(t *testing.T) {
	apiCheckDefaults[[1]byte](t)
	apiCheckDefaults[[8]byte](t)
	apiCheckDefaults[[9]byte](t)
	apiCheckDefaults[[17]byte](t)
	apiCheckDefaults[[25]byte](t)
	apiCheckDefaults[[33]byte](t)
	apiCheckDefaults[[41]byte](t)
	apiCheckDefaults[[49]byte](t)
	apiCheckDefaults[[57]byte](t)
	apiCheckDefaults[[64]byte](t)
	apiCheckDefaults[[65]byte](t)
	apiCheckDefaults[[129]byte](t)
	apiCheckDefaults[[1001]byte](t)
}

// apiSoiledPadding returns a value whose padding is 0xff, and its bytes without that.
func apiSoiledPadding() (value *apiPadded, clean []byte) {
	value = new(apiPadded)
	apiSoil(apiBytes(value))
	want := new(apiPadded)
	for _, v := range []*apiPadded{value, want} {
		v.A, v.B, v.C, v.D, v.E = 1, 2, 3, 4, 5
	}
	return value, apiBytes(want)
}

func TestReusedSlotsHaveZeroPadding(t *testing.T) {
	value, clean := apiSoiledPadding()
	var opts PoolOptions[apiPadded]
	copy(apiBytes(&opts.Default), apiBytes(value))
	apiEachPool(t, opts, func(t *testing.T, p *Pool[apiPadded]) { apiCheckCleanReuse(t, p, clean) })
}

func TestPoolAlignsItsValues(t *testing.T) {
	for align := 1; align <= 65536; align *= 2 {
		t.Run(fmt.Sprint(align), func(t *testing.T) {
			apiEachPool(t, PoolOptions[[3]byte]{Align: align}, func(t *testing.T, p *Pool[[3]byte]) {
				for _, r := range apiFill(p, 60) {
					require.Zero(t, apiAddress(r.Get())%uintptr(align))
					apiSoil(r.Get()[:])
					require.Equal(t, 1, r.Count())
				}
			})
		})
	}
}

type apiCounter struct {
	flag  byte
	total atomic.Int64
}

func TestCountedValuesAlignAtomics(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiCounter]) {
		for range 40 {
			r, err := s.tryNew()
			require.NoError(t, err)
			r.Get().flag = 1
			require.Zero(t, apiAddress(&r.Get().total)%8)
			require.EqualValues(t, 5, r.Get().total.Add(5))
		}
	})
}

func TestZeroSizeValuesAreDistinctAndDropOnce(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiEmpty]) {
		apiEmptyDrops = 0
		refs := s.fill(100, func(int) apiEmpty { return apiEmpty{} })
		distinct := map[apiRef[apiEmpty]]bool{}
		for _, r := range refs {
			distinct[r] = true
		}
		assert.Len(t, distinct, 100)
		apiRelease(refs[:60])
		assert.Equal(t, 60, apiEmptyDrops)
		require.NoError(t, s.Close())
		assert.Equal(t, 100, apiEmptyDrops)
	})
}

func TestOneByteValuesKeepApart(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[byte]) {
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
		apiOwn(t, p, err)
		require.NoError(t, p.Reserve(1))
		assert.Equal(t, 1, p.Cap())
		first := p.New()
		assert.Less(t, p.Stats().HeldBytes, size+size/8)
		second := p.New()
		assert.NotEqual(t, first, second)
		first.Get()[size-1] = 1
		assert.True(t, apiIsZero(second.Get()[:]))
		first.Release()
		assert.True(t, apiIsZero(p.New().Get()[:]))
		require.NoError(t, p.Close())
	}
	assert.Equal(t, 6, drops)
}

func TestReserveHoldsRoomUntilTrim(t *testing.T) {
	apiEachPool(t, PoolOptions[[1024]byte]{}, func(t *testing.T, p *Pool[[1024]byte]) {
		const n = 6000 // more than the spares would keep
		require.NoError(t, p.Reserve(n))
		capacity, held := p.Cap(), p.Stats().HeldBytes
		assert.GreaterOrEqual(t, capacity, n)
		assert.Zero(t, p.Len())

		refs := apiFill(p, n)
		require.NoError(t, p.Reserve(n), "the live values are among the n")
		assert.Equal(t, held, p.Stats().HeldBytes)
		apiRelease(refs)
		assert.Equal(t, capacity, p.Cap())

		p.Trim()
		assert.Zero(t, p.Cap())
		assert.Zero(t, p.Stats().HeldBytes)
	})
}

func TestReserveCoversBlocksThatExist(t *testing.T) {
	apiEachPool(t, PoolOptions[apiPoint]{}, func(t *testing.T, p *Pool[apiPoint]) {
		refs := apiFill(p, 1000)
		apiRelease(refs[500:])
		require.NoError(t, p.Reserve(900))
		apiRelease(refs[1:500])
		assert.GreaterOrEqual(t, p.Cap(), 900)
		p.Trim()
		refs[0].Release()
		assert.Zero(t, p.Cap(), "Trim ends the reservation of a block in use too")
	})
}

func TestReserveRefusesWithoutChange(t *testing.T) {
	const limit = 4000
	apiEachPool(t, PoolOptions[apiPoint]{Name: "points", LimitBytes: limit}, func(t *testing.T, p *Pool[apiPoint]) {
		p.New()
		before, capacity := p.Stats(), p.Cap()
		for n, want := range map[int]error{
			-1: ErrInvalidSize, math.MinInt: ErrInvalidSize, math.MaxInt: ErrInvalidSize, math.MaxInt / 20: ErrInvalidSize,
			limit: ErrLimit, limit / 40: ErrLimit, // the last would fit, but for the blocks' own bytes
		} {
			apiFails(t, p.Reserve(n), want, "Reserve", "points")
			assert.Equal(t, before, p.Stats(), n)
			assert.Equal(t, capacity, p.Cap(), n)
		}
		require.NoError(t, p.Reserve(0))
		require.NoError(t, p.Reserve(90))
	})
}

func TestLimitIsNeverPassedAndOneReleaseMakesRoomForOne(t *testing.T) {
	const limit = 100_000
	apiEachStore(t, limit, func(t *testing.T, s apiStore[apiPoint]) {
		var refs []apiRef[apiPoint]
		for {
			r, err := s.tryNew()
			require.LessOrEqual(t, s.Stats().HeldBytes, limit)
			if err != nil {
				apiFails(t, err, ErrLimit, "New")
				assert.Zero(t, r)
				break
			}
			*r.Get() = apiNumbered(len(refs))
			refs = append(refs, r)
		}
		assert.Greater(t, len(refs)*32, limit/2)

		for _, i := range []int{0, len(refs) / 2, len(refs) - 1} {
			refs[i].Release()
			refs[i] = s.add(apiNumbered(i))
			_, err := s.tryNew()
			require.ErrorIs(t, err, ErrLimit)
		}
		apiIntact(t, refs)
	})
}

func TestLimitBelowOneValue(t *testing.T) {
	apiEachPool(t, PoolOptions[apiPoint]{Name: "tiny", LimitBytes: 31}, func(t *testing.T, p *Pool[apiPoint]) {
		apiPanics(t, func() { p.New() }, ErrLimit, "New", "tiny")
		assert.Equal(t, Stats{Allocators: 1}, p.Stats())
	})
}

func TestSparesStayWithinTheirBudget(t *testing.T) {
	for spareBytes, budget := range map[int]int{0: 4 << 20, 100_000: 100_000} {
		p := apiPool(t, PoolOptions[[1024]byte]{SpareBytes: spareBytes})
		apiRelease(apiFill(p, 8000))
		assert.Zero(t, p.Cap())
		assert.LessOrEqual(t, p.Stats().HeldBytes, budget)
		assert.Greater(t, p.Stats().HeldBytes, budget/2)
	}
}

func TestOneSpareIsKeptWhateverTheBudget(t *testing.T) {
	p := apiPool(t, PoolOptions[apiPoint]{SpareBytes: 1})
	first := apiFill(p, 16)
	oneBlock := p.Stats().HeldBytes
	apiRelease(append(first, apiFill(p, 100)...))
	assert.Equal(t, oneBlock, p.Stats().HeldBytes)
}

func TestTrimFreesEveryEmptyBlockAndNoOther(t *testing.T) {
	apiEachStore(t, 0, func(t *testing.T, s apiStore[apiPoint]) {
		kept := s.fill(1, apiNumbered)
		oneBlock := s.Stats().HeldBytes
		apiRelease(s.fill(10_000, apiNumbered))
		s.Trim()
		assert.Equal(t, oneBlock, s.Stats().HeldBytes)
		apiIntact(t, kept)
		apiRelease(kept)
		s.Trim()
		assert.Zero(t, s.Stats().HeldBytes)
		apiIntact(t, s.fill(1000, apiNumbered))
	})
}

func TestOneSurvivorPinsLittle(t *testing.T) {
	p := apiPool(t, PoolOptions[[4096]byte]{})
	refs := apiFill(p, apiScale(30_000))
	apiRelease(refs[:len(refs)-1])
	p.Trim()
	assert.LessOrEqual(t, p.Stats().HeldBytes, 4<<20)
}

func TestEmptiedBlockRefillsInAddressOrder(t *testing.T) {
	p := apiPool(t, PoolOptions[apiPoint]{})
	refs := apiFill(p, 16)
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(refs)) {
		refs[i].Release()
	}
	require.Zero(t, p.Cap())
	var addresses []uintptr
	for _, r := range apiFill(p, 16) {
		addresses = append(addresses, apiAddress(r.Get()))
	}
	assert.IsIncreasing(t, addresses)
}

func apiCheckCapacityFalls(t *testing.T, p *Pool[apiPoint], values int) {
	random := rand.New(rand.NewPCG(2, 2))
	refs := apiFill(p, values)
	peak := p.Cap()
	random.Shuffle(len(refs), func(i, j int) { refs[i], refs[j] = refs[j], refs[i] })
	apiRelease(refs[len(refs)/100:])
	refs = refs[:len(refs)/100]
	for range 100 * len(refs) {
		i := random.IntN(len(refs))
		refs[i].Release()
		refs[i] = p.New()
	}
	assert.Equal(t, len(refs), p.Len())
	assert.LessOrEqual(t, p.Cap(), peak/10)
}

func TestCapacityFallsAfterShrinkingAndTurnover(t *testing.T) {
	apiCheckCapacityFalls(t, apiPool(t, PoolOptions[apiPoint]{}), apiScale(1_000_000))
}

func TestSharedCapacityFallsAfterShrinkingAndTurnover(t *testing.T) {
	const values = 2_000_000
	if apiScale(values) < values {
		t.Skip("needs a large pool: a shared one stops draining at 4 MiB")
	}
	apiCheckCapacityFalls(t, apiPool(t, PoolOptions[apiPoint]{Shared: true}), values)
}

func TestThousandsOfPoolsRunTheirOwnDrops(t *testing.T) {
	dropped := make([]int, 5000)
	pools := make([]*Pool[int], len(dropped))
	for i := range pools {
		pools[i] = apiPool(t, PoolOptions[int]{Default: i, Drop: func(v *int) { dropped[i] += *v + 1 }})
	}
	for i, p := range pools {
		p.New().Release()
		p.New()
		require.NoError(t, p.Close())
		require.Equal(t, 2*(i+1), dropped[i])
	}
}

func TestCollectorFreesNothing(t *testing.T) {
	var log apiLog
	var value Ref[apiHooked]
	var array Slice[apiHooked]
	func() {
		p, err := NewPool[apiHooked](nil)
		require.NoError(t, err)
		h, err := NewHeap(nil)
		require.NoError(t, err)
		s, err := NewStack(64, nil)
		require.NoError(t, err)
		value, array = p.New(), apiSlice[apiHooked](t, h, 1)
		*value.Get(), array.Get()[0] = log.value("pool"), log.value("heap")
		Alloc(s, log.value("stack"))
	}()
	for range 3 {
		runtime.GC()
	}
	assert.Empty(t, log)
	value.Release()
	array.Release()
	assert.Equal(t, apiLog{"pool", "heap"}, log)
}

func TestDeadGoAddressesInReusedMemoryDoNotUpsetTheCollector(t *testing.T) {
	type links struct{ to [12]*byte }
	pool := apiPool(t, PoolOptions[links]{CPointers: true})
	stack := apiStack(t, 1024, nil)
	inC := (*byte)(stack.Base())
	reuse := func(round int) {
		var dead [12]uintptr
		for i := range dead {
			dead[i] = apiAddress(unsafe.SliceData(make([]byte, 70_000)))
		}
		refs := apiFill(pool, 20)
		for _, r := range refs {
			require.Zero(t, *r.Get())
			r.Get().to[round%12] = inC
			copy(apiBytes(r.Get()), apiBytes(&dead))
		}
		apiRelease(refs)

		stack.Scope(func() { Alloc(stack, dead) })
		stack.Scope(func() {
			require.Zero(t, *Alloc(stack, apiHooked{}))
			require.Zero(t, *Alloc(stack, Ptr[int]{}))
		})
	}
	var collections atomic.Int32
	apiWhile(func() {
		runtime.GC()
		collections.Add(1)
	}, func() {
		for round := 0; round < 20 || collections.Load() < 3; round++ {
			reuse(round)
		}
	})
}
