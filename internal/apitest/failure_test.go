//go:build cgo && !dima_dynamic

package apitest

import (
	"bytes"
	"math"
	"testing"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/ctest"
	"github.com/dima/dima/internal/handles"
	"github.com/dima/dima/internal/instrument"
	"github.com/stretchr/testify/require"
)

// A failureRun is one pass through a scenario, over a backing allocator that is set to fail.
type failureRun struct {
	*testing.T
	backing  ctest.Backing
	checks   []func() // of everything made so far
	closers  []func()
	refusals int
}

// attempt runs one operation. If it is refused, all must be whole, and the
// operation must succeed once there is memory again.
func (f *failureRun) attempt(operation func() error) {
	f.Helper()
	before := ReadStats()
	var err error
	if panicked := modelOutcome(func() { err = operation() }); panicked != nil {
		err = panicked
	}
	if err == nil {
		return
	}
	f.refusals++
	require.ErrorIs(f, err, ErrOutOfMemory)
	after := ReadStats()
	require.LessOrEqual(f, after.HeldBytes, before.HeldBytes, err)
	after.HeldBytes = before.HeldBytes // spares may have been given up
	require.Equal(f, before, after, err)
	f.checkAll()
	f.backing.Fail(0, 0)
	require.NoError(f, operation())
}

// attemptPanicking is attempt for an operation that panics with its error.
func (f *failureRun) attemptPanicking(operation func()) {
	f.Helper()
	f.attempt(func() error {
		operation()
		return nil
	})
}

func (f *failureRun) checkAll() {
	for _, check := range f.checks {
		check()
	}
}

func failurePool(f *failureRun, opts PoolOptions[[9]int]) {
	made, drops := 0, 0
	opts.Drop = func(*[9]int) { drops++ }
	var p *Pool[[9]int]
	f.attempt(func() (err error) {
		p, err = NewPool(&opts)
		return err
	})
	refs, weaks := map[int]Ref[[9]int]{}, map[int]Weak[[9]int]{}
	f.checks = append(f.checks, func() {
		require.NoError(f, ctest.HeadAt[[9]int](p.CHead()).Check())
		require.Equal(f, len(refs), p.Len())
		for id, r := range refs {
			require.Equal(f, [9]int{0: id, 8: id}, *r.Get())
			require.Equal(f, 1, r.Count())
		}
		for id, w := range weaks {
			r, _ := w.Upgrade()
			require.Equal(f, refs[id], r)
			r.Release()
		}
	})
	f.closers = append(f.closers, func() {
		require.NoError(f, p.Close())
		require.Equal(f, made, drops)
	})

	add := func(n int) {
		for range n {
			var r Ref[[9]int]
			f.attempt(func() (err error) {
				r, err = p.TryNew()
				return err
			})
			*r.Get() = [9]int{0: made, 8: made}
			refs[made] = r
			if made%50 == 0 {
				f.attemptPanicking(func() { weaks[made] = r.Weak() })
			}
			made++
		}
	}
	add(120)
	for id := range 80 {
		refs[id].Release()
		delete(refs, id)
	}
	p.Trim()
	capacity := p.Cap()
	f.attempt(func() error {
		require.Equal(f, capacity, p.Cap(), "a refused Reserve adds no room")
		return p.Reserve(700) // past the first size of the array of blocks
	})
	require.GreaterOrEqual(f, p.Cap(), 700)
	p.Trim()
	add(60)
}

func failureHeap(f *failureRun) {
	var h *Heap
	f.attempt(func() (err error) {
		h, err = NewHeap(nil)
		return err
	})
	var live []Slice[byte]
	f.checks = append(f.checks, func() {
		require.NoError(f, ctest.CheckHeap(cHeapOf(h)))
		require.Equal(f, len(live), h.Stats().Live)
		for i, s := range live {
			require.Equal(f, len(s.Get()), bytes.Count(s.Get(), []byte{byte(i)}))
		}
	})
	f.closers = append(f.closers, func() { require.NoError(f, h.Close()) })

	for round := range 2 {
		for _, n := range []int{0, 24, 24, 24, 3000, 3000, 140_000} {
			var s Slice[byte]
			f.attempt(func() (err error) {
				s, err = NewSlice[byte](h, n)
				return err
			})
			require.Equal(f, n, bytes.Count(s.Get(), []byte{0}))
			copy(s.Get(), bytes.Repeat([]byte{byte(len(live))}, n))
			live = append(live, s)
		}
		if round == 0 {
			for _, s := range live[2:] {
				s.Release()
			}
			live = live[:2]
			h.Trim()
		}
	}
}

func failureGrowth(f *failureRun) {
	var h *Heap
	f.attempt(func() (err error) {
		h, err = NewHeap(&HeapOptions{Unshared: true})
		return err
	})
	var list Slice[byte]
	var buffer, want []byte
	f.checks = append(f.checks, func() {
		require.NoError(f, ctest.CheckHeap(cHeapOf(h)))
		require.True(f, bytes.Equal(want, list.Get()) && bytes.HasPrefix(want, buffer))
	})
	f.closers = append(f.closers, func() { require.NoError(f, h.Close()) })

	for i, n := range []int{1, 20, 300, 5000, 140_000} {
		more := bytes.Repeat([]byte{byte(i + 1)}, n)
		f.attempt(func() (err error) {
			list, err = list.Append(h, more...)
			return err
		})
		want = append(want, more...)
		f.attempt(func() (err error) {
			list, err = list.Resize(h, 3*len(want))
			return err
		})
		want = append(want, make([]byte, 2*len(want))...)
		f.attemptPanicking(func() { buffer = h.Allocator().Reallocate(n, buffer) })
		copy(buffer, want)
		f.attempt(func() error {
			_, err := Clone(h, more)
			return err
		})
	}
	var err error
	list, err = list.Resize(h, 1)
	require.NoError(f, err, "shrinking never fails")
	want, buffer = want[:1], nil
}

func failureRequest(f *failureRun) {
	p := NewStackPool(16, &StackOptions{Grow: true})
	var s *Stack
	f.attempt(func() (err error) {
		s, err = p.Get()
		return err
	})
	var list, want []byte
	text := NewBuffer(s)
	f.checks = append(f.checks, func() {
		require.NoError(f, ctest.StackAt(s.CStack()).Check())
		require.True(f, bytes.Equal(want, text.Bytes()) && bytes.HasPrefix(list, want))
	})
	f.closers = append(f.closers, func() {
		p.Put(s)
		require.NoError(f, p.Close())
	})
	for i, n := range []int{1, 20, 5000, 30_000, 140_000} {
		more := bytes.Repeat([]byte{byte(i + 1)}, n)
		f.attemptPanicking(func() { list = Append(s, list, more...) })
		f.attempt(func() error {
			_, err := text.Write(more)
			return err
		})
		want = append(want, more...)
	}
}

// failureFillStack grows a stack, and its record of which markers are void.
func failureFillStack(f *failureRun, s *Stack, closeStack func() error) {
	var values []*[100]int32
	deferred, ran := 0, 0
	f.checks = append(f.checks, func() {
		require.NoError(f, ctest.StackAt(s.CStack()).Check())
		require.Zero(f, ran)
		for i, v := range values {
			require.Equal(f, [100]int32{0: int32(i), 99: int32(i)}, *v)
		}
	})
	f.closers = append(f.closers, func() {
		require.NoError(f, closeStack())
		require.Equal(f, deferred, ran)
	})

	for i := range int32(40) {
		f.attemptPanicking(func() { s.Defer(func() { ran++ }) })
		deferred++
		f.attempt(func() error {
			v, err := TryAlloc(s, [100]int32{0: i, 99: i})
			if err == nil {
				values = append(values, v)
			}
			return err
		})
		low := s.Marker()
		f.attemptPanicking(func() { MakeSlice[byte](s, 1+int(i%20/19)*50_000) })
		high := s.Marker()
		f.attemptPanicking(func() { s.ResetTo(low) })
		require.ErrorIs(f, modelOutcome(func() { s.ResetTo(high) }), ErrBadMarker)
		if i == 20 {
			s.Trim()
		}
	}
}

func failureStack(f *failureRun) {
	var s *Stack
	f.attempt(func() (err error) {
		s, err = NewStack(16, &StackOptions{Grow: true})
		return err
	})
	failureFillStack(f, s, s.Close)
}

func failureDoubleEnded(f *failureRun) {
	var d *DoubleEndedStack
	f.attempt(func() (err error) {
		d, err = NewDoubleEndedStack(1000, &StackOptions{Grow: true})
		return err
	})
	failureFillStack(f, d.Temp(), d.Close)
	failureFillStack(f, d.Resident(), d.Close)
}

// failurePlay runs a scenario in which count allocations fail after the first
// skipped. It returns how many failed, and how many operations were refused.
func failurePlay(t *testing.T, skipped, count int, scenario func(*failureRun)) (failures, refusals int) {
	f := &failureRun{T: t, backing: ctest.NewBacking()}
	instrument.Backing = uintptr(f.backing.Pointer())
	defer func() {
		instrument.Backing = 0
		if t.Failed() {
			t.Logf("with allocation %d failing", skipped+1)
		}
	}()
	f.backing.Fail(skipped, count)
	scenario(f)
	f.checkAll()
	for _, closer := range f.closers {
		closer()
	}
	require.Zero(t, f.backing.HeldBytes(), "C memory leaked")
	require.Zero(t, f.backing.WrongSizes())
	defer f.backing.Free()
	return f.backing.Failures(), f.refusals
}

func TestEachAllocationFailsInTurn(t *testing.T) {
	for name, scenario := range map[string]func(*failureRun){
		"pool":           func(f *failureRun) { failurePool(f, PoolOptions[[9]int]{Default: [9]int{1}}) },
		"without spare":  func(f *failureRun) { failurePool(f, PoolOptions[[9]int]{SpareBytes: NoSpare, Align: 64}) },
		"shared pool":    func(f *failureRun) { failurePool(f, PoolOptions[[9]int]{Shared: true}) },
		"heap":           failureHeap,
		"growing arrays": failureGrowth,
		"request":        failureRequest,
		"growing stack":  failureStack,
		"double-ended":   failureDoubleEnded,
	} {
		// The library gets round some single failures, by retrying or doing without.
		for lasting, count := range map[string]int{"once": 1, "until noticed": math.MaxInt32 / 2} {
			t.Run(name+"/"+lasting, func(t *testing.T) {
				handlesBefore, allRefusals := handles.Live(), 0
				for skipped := 0; ; skipped++ {
					failures, refusals := failurePlay(t, skipped, count, scenario)
					allRefusals += refusals
					if failures == 0 {
						break
					}
				}
				require.GreaterOrEqual(t, allRefusals, 3)
				require.Equal(t, handlesBefore, handles.Live())
			})
		}
	}
}

func TestReservedRoomAndReleaseNeedNoMemory(t *testing.T) {
	for _, shared := range []bool{false, true} {
		failurePlay(t, 0, 0, func(f *failureRun) {
			p, err := NewPool(&PoolOptions[int]{Shared: shared, SpareBytes: 1})
			require.NoError(t, err)
			require.NoError(t, p.Reserve(500))
			f.backing.Fail(0, math.MaxInt32/2)
			for range 2 {
				var refs []Ref[int]
				for range 500 {
					refs = append(refs, p.New())
				}
				for _, r := range refs {
					r.Release()
				}
			}
			require.NoError(t, p.Close())
		})
	}
}

func TestAllocFuncDropsItsValueWhenMemoryRunsOut(t *testing.T) {
	failurePlay(t, 0, 0, func(f *failureRun) {
		s, err := NewStack(0, &StackOptions{Grow: true})
		require.NoError(t, err)
		f.backing.Fail(0, 1)
		var log dropLog
		require.ErrorIs(t, modelOutcome(func() { AllocFunc(s, func() hooked { return log.value("homeless") }) }), ErrOutOfMemory)
		require.NoError(t, s.Close())
		require.Equal(t, dropLog{"homeless"}, log)
	})
}

// Scope has no way to return an error, and its caller none to try again.
func TestScopeRollsBackOrNeverStartsWhenMemoryRunsOut(t *testing.T) {
	failurePlay(t, 0, 0, func(f *failureRun) {
		s, err := NewStack(10_000, nil)
		require.NoError(t, err)
		f.backing.Fail(0, math.MaxInt32/2)
		for range 100 {
			Alloc(s, byte(1))
			before := s.Len()
			err := modelOutcome(func() {
				s.Scope(func() {
					Alloc(s, byte(2))
					s.Scope(func() {})
				})
			})
			if err != nil {
				require.ErrorIs(t, err, ErrOutOfMemory)
			}
			require.Equal(t, before, s.Len())
		}
		require.NoError(t, s.Close())
	})
}
