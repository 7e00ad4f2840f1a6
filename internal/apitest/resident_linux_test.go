package apitest

import (
	"errors"
	"math"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/resident"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests judge memory by the kernel's count. The C tests have more such cases.

const mib = 1 << 20

// withResident runs body in a process of its own. grown is the resident memory since its start.
func withResident(t *testing.T, body func(grown func() int)) {
	resident.Alone(t, func() {
		start := resident.Settled()
		body(func() int { return resident.Settled() - start })
	}, "GOMAXPROCS=8")
}

func touch(memory []byte) {
	for i := 0; i < len(memory); i += 4096 {
		memory[i] = 1
	}
}

func TestResidentMemoryHoldsTheLimit(t *testing.T) {
	const limit = 128 * mib
	withResident(t, func(func() int) {
		start, h := resident.Bytes(), openHeap(t, limit)
		queue := make(chan Slice[byte], 10_000)
		together(8, func(worker int) {
			random := rand.New(rand.NewPCG(1, uint64(worker)))
			for range 1500 {
				size := int(1024 * math.Pow(2048, random.Float64()))
				s, err := NewSlice[byte](h, size)
				for ; errors.Is(err, ErrLimit); s, err = NewSlice[byte](h, size) {
					(<-queue).Release()
				}
				touch(s.Get())
				queue <- s
			}
		})
		assert.Less(t, resident.Peak()-start, limit*115/100+16*mib)
	})
}

func TestResidentMemoryFollowsHeldBytesThroughRegrowth(t *testing.T) {
	type value struct {
		next Ref[value] `dima:"borrowed"`
		_    [64]byte
	}
	withResident(t, func(grown func() int) {
		p := openPool(t, PoolOptions[value]{})
		for count := 500_000; count <= 2_000_000; count += 500_000 {
			var last Ref[value]
			for range count {
				r := p.New()
				r.Get().next, last = last, r
			}
			for !last.IsNil() {
				r := last
				last = r.Get().next
				r.Release()
			}
			assert.Less(t, grown(), p.Stats().HeldBytes+count*80/10)
		}
		p.Trim()
		assert.Less(t, grown(), 16*mib)
	})
}

func TestResidentMemoryFallsAtClose(t *testing.T) {
	withResident(t, func(grown func() int) {
		h := openHeap(t, 0)
		mustSlice[byte](t, h, 16*mib).Release()
		h.Trim()
		for i := range 200_000 {
			mustSlice[byte](t, h, 100+i*7%1900)
		}
		require.NoError(t, h.Close())
		assert.Less(t, grown(), 16*mib)
	})
}

func TestResidentMemoryLeavesOutWhatIsUntouched(t *testing.T) {
	withResident(t, func(grown func() int) {
		openPool(t, PoolOptions[point]{}).New()
		assert.Less(t, grown(), 2*mib, "the table of blocks")
		for range 200 {
			MakeSlice[byte](openStack(t, 2*mib, nil), 100)
		}
		assert.Less(t, grown(), 16*mib, "stacks")
		mustSlice[byte](t, openHeap(t, 0), 512*mib).Get()[0] = 1
		assert.Less(t, grown(), 16*mib, "a large array")
	})
}

func TestResidentMemoryFallsAfterAStacksSpike(t *testing.T) {
	withResident(t, func(grown func() int) {
		s := openStack(t, 4096, &StackOptions{Grow: true})
		for _, pages := range []int{256 * mib / 4096, 1, 1} {
			s.Scope(func() {
				for range pages {
					MakeSlice[byte](s, 4096)
				}
			})
		}
		assert.Less(t, max(s.Cap(), grown()), 8*mib)

		for range 3_000_000 {
			Alloc(s, int32(1))
			s.Scope(func() {
				Alloc(s, int32(2))
				s.Scope(func() {})
			})
		}
		s.Reset()
		s.Trim()
		assert.Less(t, grown(), 8*mib)
	})
}

func pageFaults(t *testing.T) int {
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return int(usage.Minflt)
}

func TestResidentMemoryStaysThroughSwingsAndGoesWhenIdle(t *testing.T) {
	withResident(t, func(grown func() int) {
		h, s := openHeap(t, 0), openStack(t, 4096, &StackOptions{Grow: true})
		pools := []*Pool[[1000]byte]{openPool(t, PoolOptions[[1000]byte]{}), openPool(t, PoolOptions[[1000]byte]{Shared: true})}
		refs := make([]Ref[[1000]byte], 50_000)
		swing := func() {
			array, _ := NewSlice[byte](h, 5_000_000)
			touch(array.Get())
			array.Release()
			for _, p := range pools {
				for i := range refs {
					refs[i] = p.New()
				}
				releaseAll(refs)
			}
			for range refs {
				MakeSlice[byte](s, 1000)
			}
			s.Reset()
		}
		swing()
		assert.Less(t, grown(), 30*mib, "a single peak goes back at once")
		swing()
		swing()
		before := pageFaults(t)
		for range 5 {
			swing()
		}
		assert.Less(t, pageFaults(t)-before, 1000)
		require.Greater(t, grown(), 140*mib)
		assert.Eventually(t, func() bool { return grown() < 30*mib }, 15*time.Second, 250*time.Millisecond)
	})
}
