package dima

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// apiPoint is a plain 32-byte value.
type apiPoint struct{ X, Y, Z, W int64 }

// apiPadded has padding after each of its bytes.
type apiPadded struct {
	A byte
	B int32
	C byte
	D int16
	E byte
}

// apiHooked runs a Go function as its Drop, in any allocator.
type apiHooked struct {
	ID   int64
	hook Handle[func()]
}

func apiHook(f func()) apiHooked { return apiHooked{hook: NewHandle(f)} }

func (v *apiHooked) Drop() {
	if !v.hook.IsNil() {
		f := v.hook.Get()
		v.hook.Delete()
		f()
	}
}

// An apiLog lists the names of dropped values, in order.
type apiLog []string

func (l *apiLog) value(name string) apiHooked {
	return apiHook(func() { *l = append(*l, name) })
}

// apiEmpty is a zero-size Dropper, which counts in apiEmptyDrops.
type apiEmpty struct{}

var apiEmptyDrops int

func (*apiEmpty) Drop() { apiEmptyDrops++ }

// apiScale shrinks a large size for the builds that are slow.
func apiScale(n int) int {
	if testing.Short() || raceEnabled || watched {
		return n / 20
	}
	return n
}

// apiOwn checks a constructor's results, and closes the allocator after the test.
func apiOwn[A interface{ Close() error }](t *testing.T, allocator A, err error) A {
	t.Helper()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, allocator.Close()) })
	return allocator
}

func apiPool[T any](t *testing.T, opts PoolOptions[T]) *Pool[T] {
	t.Helper()
	p, err := NewPool(&opts)
	return apiOwn(t, p, err)
}

func apiHeap(t *testing.T, limitBytes int) *Heap {
	t.Helper()
	h, err := NewHeap(&HeapOptions{LimitBytes: limitBytes})
	return apiOwn(t, h, err)
}

func apiStack(t *testing.T, capacity int, opts *StackOptions) *Stack {
	t.Helper()
	s, err := NewStack(capacity, opts)
	return apiOwn(t, s, err)
}

func apiDoubleEnded(t *testing.T, capacity int, opts *StackOptions) *DoubleEndedStack {
	t.Helper()
	d, err := NewDoubleEndedStack(capacity, opts)
	return apiOwn(t, d, err)
}

func apiSlice[T any](t *testing.T, h *Heap, n int) Slice[T] {
	t.Helper()
	s, err := NewSlice[T](h, n)
	require.NoError(t, err)
	return s
}

func apiFill[T any](p *Pool[T], n int) []Ref[T] {
	refs := make([]Ref[T], n)
	for i := range refs {
		refs[i] = p.New()
	}
	return refs
}

func apiRelease[R interface{ Release() }](refs []R) {
	for _, r := range refs {
		r.Release()
	}
}

func apiBytes[T any](v *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v))
}

func apiAddress[T any](v *T) uintptr { return uintptr(unsafe.Pointer(v)) }

func apiSoil(memory []byte) { copy(memory, bytes.Repeat([]byte{0xff}, len(memory))) }

func apiIsZero(memory []byte) bool { return bytes.Count(memory, []byte{0}) == len(memory) }

// apiRecover returns the error that f panics with, or nil if f returns.
func apiRecover(f func()) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = p.(error)
		}
	}()
	f()
	return nil
}

// apiFails checks that err is want, and that its message has each of the words.
func apiFails(t *testing.T, err, want error, words ...string) {
	t.Helper()
	require.ErrorIs(t, err, want)
	for _, word := range words {
		require.ErrorContains(t, err, word)
	}
}

// apiPanics is apiFails for what f panics with.
func apiPanics(t *testing.T, f func(), want error, words ...string) {
	t.Helper()
	apiFails(t, apiRecover(f), want, words...)
}

// apiTogether runs work on n goroutines, and waits for them.
func apiTogether(n int, work func(worker int)) {
	var group sync.WaitGroup
	start := make(chan struct{})
	for worker := range n {
		group.Go(func() {
			<-start
			work(worker)
		})
	}
	close(start)
	group.Wait()
}

// apiProcessors sets GOMAXPROCS for the rest of the test.
func apiProcessors(t *testing.T, n int) {
	before := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

// apiEachPool runs test on each kind of pool: they take different paths.
func apiEachPool[T any](t *testing.T, opts PoolOptions[T], test func(*testing.T, *Pool[T])) {
	apiProcessors(t, 1) // so that a shared pool has one cache, and the test one outcome
	for _, kind := range []struct {
		name            string
		shared, noSpare bool
	}{{"pool", false, false}, {"pool without spares", false, true}, {"shared pool", true, false}, {"shared pool without spares", true, true}} {
		t.Run(kind.name, func(t *testing.T) {
			opts.Shared, opts.SpareBytes = kind.shared, 0
			if kind.noSpare {
				opts.SpareBytes = NoSpare
			}
			test(t, apiPool(t, opts))
		})
	}
}

// apiEachStack runs test on each kind of stack, with room for a megabyte.
func apiEachStack(t *testing.T, test func(*testing.T, *Stack)) {
	t.Run("fixed", func(t *testing.T) { test(t, apiStack(t, 1<<20, nil)) })
	t.Run("growing", func(t *testing.T) { test(t, apiStack(t, 24, &StackOptions{Grow: true})) })
	t.Run("temporary half", func(t *testing.T) { test(t, apiDoubleEnded(t, 2<<20, nil).Temp()) })
	t.Run("growing resident half", func(t *testing.T) { test(t, apiDoubleEnded(t, 0, &StackOptions{Grow: true}).Resident()) })
}

type apiAllocator interface {
	Stats() Stats
	Trim()
	Close() error
}

// An apiStore is a pool of T, or a heap of arrays of one T.
type apiStore[T any] struct {
	apiAllocator
	tryNew func() (apiRef[T], error)
}

// An apiRef is a Ref or a Slice: just one of the two is set.
type apiRef[T any] struct {
	value Ref[T]
	array Slice[T]
}

func (r apiRef[T]) Get() *T {
	if r.array.IsNil() {
		return r.value.Get()
	}
	return &r.array.Get()[0]
}

func (r apiRef[T]) Retain() apiRef[T] { return apiRef[T]{r.value.Retain(), r.array.Retain()} }

func (r apiRef[T]) Release() {
	r.value.Release()
	r.array.Release()
}

func (s apiStore[T]) add(v T) apiRef[T] {
	r, err := s.tryNew()
	if err != nil {
		panic(err)
	}
	*r.Get() = v
	return r
}

func (s apiStore[T]) fill(n int, value func(i int) T) []apiRef[T] {
	refs := make([]apiRef[T], n)
	for i := range refs {
		refs[i] = s.add(value(i))
	}
	return refs
}

func apiPoolStore[T any](p *Pool[T]) apiStore[T] {
	return apiStore[T]{p, func() (apiRef[T], error) {
		r, err := p.TryNew()
		return apiRef[T]{value: r}, err
	}}
}

func apiHeapStore[T any](h *Heap) apiStore[T] {
	return apiStore[T]{h, func() (apiRef[T], error) {
		s, err := NewSlice[T](h, 1)
		return apiRef[T]{array: s}, err
	}}
}

// apiEachStore runs test on each kind of pool and on a heap.
func apiEachStore[T any](t *testing.T, limitBytes int, test func(*testing.T, apiStore[T])) {
	apiEachPool(t, PoolOptions[T]{LimitBytes: limitBytes}, func(t *testing.T, p *Pool[T]) { test(t, apiPoolStore(p)) })
	t.Run("heap", func(t *testing.T) { test(t, apiHeapStore[T](apiHeap(t, limitBytes))) })
}

// apiEachSharedStore runs test on the stores that any goroutine may use.
func apiEachSharedStore[T any](t *testing.T, limitBytes int, test func(*testing.T, apiStore[T])) {
	t.Run("shared pool", func(t *testing.T) {
		test(t, apiPoolStore(apiPool(t, PoolOptions[T]{Shared: true, LimitBytes: limitBytes})))
	})
	t.Run("heap", func(t *testing.T) { test(t, apiHeapStore[T](apiHeap(t, limitBytes))) })
}

func apiNumbered(i int) apiPoint { return apiPoint{X: int64(i), W: ^int64(i)} }

// apiIntact checks values that were filled by apiNumbered.
func apiIntact(t *testing.T, refs []apiRef[apiPoint]) {
	t.Helper()
	for i, r := range refs {
		if got := *r.Get(); got != apiNumbered(i) {
			require.Equal(t, apiNumbered(i), got)
		}
	}
}

// apiWhile repeats background on another goroutine for as long as work runs.
func apiWhile(background, work func()) {
	var stop atomic.Bool
	var group sync.WaitGroup
	defer group.Wait()
	defer stop.Store(true)
	group.Go(func() {
		for background(); !stop.Load(); background() {
			runtime.Gosched()
		}
	})
	work()
}
