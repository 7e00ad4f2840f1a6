//go:build cgo && !dima_dynamic

package dima_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/ctest"
	"github.com/dima/dima/internal/hot"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAlignHoldsInBothLanguages(t *testing.T) {
	for _, align := range []int{1, 16, 32, 4096, 65536} {
		p, c := cgoPool(t, PoolOptions[[3]byte]{Align: align, Default: [3]byte{1, 2, 3}})
		for range 40 {
			for _, v := range []*[3]byte{p.New().Get(), c.Allocate()} {
				require.Zero(t, uintptr(unsafe.Pointer(v))%uintptr(align))
				require.Equal(t, [3]byte{1, 2, 3}, *p.RefOf(v).Get())
			}
		}
	}
}

func TestLimitAndReservationBindBothLanguages(t *testing.T) {
	cgoEachSharing(t, func(t *testing.T, shared bool) {
		p, c := cgoPool(t, PoolOptions[[100]byte]{Shared: shared, LimitBytes: 10_000})
		assert.False(t, c.Reserve(101))
		require.True(t, c.Reserve(50))
		assert.GreaterOrEqual(t, p.Cap(), 50)
		c.Trim()
		assert.Zero(t, p.Cap())

		r := p.New()
		for c.Allocate() != nil {
			require.LessOrEqual(t, p.Stats().HeldBytes, 10_000)
		}
		_, err := p.TryNew()
		require.ErrorIs(t, err, ErrLimit)
		r.Release()
		assert.NotNil(t, c.Allocate(), "C finds the slot that Go freed")
	})
}

func TestCHeadDuringAndAfterClose(t *testing.T) {
	cgoEachSharing(t, func(t *testing.T, shared bool) {
		type pair struct{ other *pair }
		var c ctest.Head[pair]
		drops := 0
		p, c := cgoPool(t, PoolOptions[pair]{Shared: shared, CPointers: true, Drop: func(v *pair) {
			drops++
			c.Release(v.other)
			assert.Nil(t, c.Allocate())
		}})
		a, b := c.Allocate(), p.New().Get()
		a.other, b.other = b, a
		require.NoError(t, p.Close())
		assert.Equal(t, 2, drops)

		later, _ := cgoPool(t, PoolOptions[pair]{CPointers: true})
		kept := later.New()
		require.True(t, c.IsDestroyed())
		c.Release(a)
		assert.Equal(t, 2, drops)
		assert.Equal(t, 1, kept.Count())
		require.ErrorIs(t, panicOf(func() { p.CHead() }), ErrClosed)
		require.ErrorIs(t, panicOf(func() { p.RefOf(kept.Get()) }), ErrClosed)
	})
}

func TestCStackAfterClose(t *testing.T) {
	s, _ := cgoStack(t, 8, nil)
	require.NoError(t, s.Close())
	require.ErrorIs(t, panicOf(func() { s.CStack() }), ErrClosed)
}

func TestRefOfRefusesWhatIsNotALiveValue(t *testing.T) {
	type value [4]uint64
	cgoEachSharing(t, func(t *testing.T, shared bool) {
		p, c := cgoPool(t, PoolOptions[value]{Shared: shared})
		other, _ := cgoPool(t, PoolOptions[value]{Shared: shared})
		live, dead := p.New(), c.Allocate()
		c.Release(dead)
		// Each word looks like the header of a live value.
		header := uint64(hot.SlotOf(unsafe.Pointer(live.Get())).Header)
		*live.Get() = value{header, header, header, header}
		beside := func(bytes int) *value { return (*value)(unsafe.Add(unsafe.Pointer(live.Get()), bytes)) }

		for name, v := range map[string]*value{
			"on the Go heap":   new(value),
			"of another pool":  other.New().Get(),
			"interior":         beside(8),
			"at the header":    beside(-8),
			"in a slot unused": beside(10 * 40),
			"dead":             dead,
		} {
			require.ErrorIs(t, panicOf(func() { p.RefOf(v) }), ErrForeignPointer, name)
		}
		require.ErrorIs(t, panicOf(func() { p.RefOf(dead) }), ErrStaleRef)
		assert.True(t, p.RefOf(nil).IsNil())
		assert.Equal(t, live, p.RefOf(live.Get()))
		assert.Equal(t, 1, live.Count())

		freed := live.Get()
		live.Release()
		p.Trim()
		require.ErrorIs(t, panicOf(func() { p.RefOf(freed) }), ErrForeignPointer)
	})
}

func TestCPointersAllowsOnlyPlainPointers(t *testing.T) {
	type linked struct{ next *linked }
	_, err := NewPool[linked](nil)
	require.ErrorIs(t, err, ErrGoPointer)
	_, err = NewPool(&PoolOptions[struct{ name string }]{CPointers: true})
	require.ErrorIs(t, err, ErrGoPointer)

	home, _ := cgoPool(t, PoolOptions[linked]{CPointers: true})
	sentinel := home.New().Get()
	p, c := cgoPool(t, PoolOptions[linked]{CPointers: true, Default: linked{sentinel}})
	assert.Same(t, sentinel, p.New().Get().next)
	assert.Same(t, sentinel, c.Allocate().next)
}

// interopDeadAddresses returns addresses that the collector throws on if it sees them.
func interopDeadAddresses() []uintptr {
	addresses := make([]uintptr, 64)
	for i := range addresses {
		interopGarbage = make([]byte, 256<<10)
		addresses[i] = uintptr(unsafe.Pointer(&interopGarbage[100<<10]))
	}
	interopGarbage = nil
	runtime.GC()
	return addresses
}

var interopGarbage []byte

// interopReuseDirtySlots fills values with dead Go addresses, releases them and
// takes their slots again, while the collector runs. T must start with a pointer.
func interopReuseDirtySlots[T any](t *testing.T, opts PoolOptions[T]) {
	opts.CPointers = true
	p, _ := cgoPool(t, opts)
	addresses := interopDeadAddresses()
	var cycles atomic.Int32
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		for cycles.Load() < 5 {
			runtime.GC()
			cycles.Add(1)
		}
	})

	refs := make([]Ref[T], 200)
	for cycles.Load() < 5 {
		for i := range refs {
			refs[i] = p.New()
			v := unsafe.Pointer(refs[i].Get())
			words := unsafe.Slice((*uintptr)(v), unsafe.Sizeof(opts.Default)/hot.WordSize)
			require.Zero(t, words[0])
			*(*unsafe.Pointer)(v) = v // the write barrier reads what was there
			for j := range words {
				words[j] = addresses[(i+j)%len(addresses)]
			}
		}
		for _, r := range refs {
			r.Release()
		}
		runtime.Gosched()
	}
}

func TestDeadGoAddressesInReusedSlotsDoNotReachTheCollector(t *testing.T) {
	type small [2]*byte
	type large struct {
		Links [20]*large
		n     int
	}
	cgoEachSharing(t, func(t *testing.T, shared bool) {
		interopReuseDirtySlots(t, PoolOptions[small]{Shared: shared})
		interopReuseDirtySlots(t, PoolOptions[large]{Shared: shared, ZeroOnRelease: true})
		interopReuseDirtySlots(t, PoolOptions[large]{Shared: shared, Default: large{n: 1}})
	})
}
