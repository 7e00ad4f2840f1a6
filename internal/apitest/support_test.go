package apitest

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/instrument"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// point is a plain 32-byte value.
type point struct{ X, Y, Z, W int64 }

// paddedValue has padding after each of its bytes.
type paddedValue struct {
	A byte
	B int32
	C byte
	D int16
	E byte
}

// hooked runs a Go function as its Drop, in any allocator.
type hooked struct {
	ID   int64
	hook Handle[func()]
}

func withHook(f func()) hooked { return hooked{hook: NewHandle(f)} }

func (v *hooked) Drop() {
	if !v.hook.IsNil() {
		f := v.hook.Get()
		v.hook.Delete()
		f()
	}
}

// An dropLog lists the names of dropped values, in order.
type dropLog []string

func (l *dropLog) value(name string) hooked {
	return withHook(func() { *l = append(*l, name) })
}

// emptyDropper is a zero-size Dropper, which counts in emptyDrops.
type emptyDropper struct{}

var emptyDrops int

func (*emptyDropper) Drop() { emptyDrops++ }

// scaled shrinks a large size for the builds that are slow.
func scaled(n int) int {
	if testing.Short() || instrument.Race || instrument.Watched {
		return n / 20
	}
	return n
}

// closeLater checks a constructor's results, and closes the allocator after the test.
func closeLater[A interface{ Close() error }](t *testing.T, allocator A, err error) A {
	t.Helper()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, allocator.Close()) })
	return allocator
}

func openPool[T any](t *testing.T, opts PoolOptions[T]) *Pool[T] {
	t.Helper()
	p, err := NewPool(&opts)
	return closeLater(t, p, err)
}

func openHeap(t *testing.T, limitBytes int) *Heap {
	t.Helper()
	h, err := NewHeap(&HeapOptions{LimitBytes: limitBytes})
	return closeLater(t, h, err)
}

func openUnsharedHeap(t *testing.T, limitBytes int) *Heap {
	t.Helper()
	h, err := NewHeap(&HeapOptions{LimitBytes: limitBytes, Unshared: true})
	return closeLater(t, h, err)
}

// eachHeap runs test on a shared and on an unshared heap.
func eachHeap(t *testing.T, limitBytes int, test func(*testing.T, *Heap)) {
	t.Run("heap", func(t *testing.T) { test(t, openHeap(t, limitBytes)) })
	t.Run("unshared heap", func(t *testing.T) { test(t, openUnsharedHeap(t, limitBytes)) })
}

func openStack(t *testing.T, capacity int, opts *StackOptions) *Stack {
	t.Helper()
	s, err := NewStack(capacity, opts)
	return closeLater(t, s, err)
}

func openDoubleEnded(t *testing.T, capacity int, opts *StackOptions) *DoubleEndedStack {
	t.Helper()
	d, err := NewDoubleEndedStack(capacity, opts)
	return closeLater(t, d, err)
}

func mustSlice[T any](t *testing.T, h *Heap, n int) Slice[T] {
	t.Helper()
	s, err := NewSlice[T](h, n)
	require.NoError(t, err)
	return s
}

func fill[T any](p *Pool[T], n int) []Ref[T] {
	refs := make([]Ref[T], n)
	for i := range refs {
		refs[i] = p.New()
	}
	return refs
}

func releaseAll[R interface{ Release() }](refs []R) {
	for _, r := range refs {
		r.Release()
	}
}

func bytesOf[T any](v *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v))
}

func addressOf[T any](v *T) uintptr { return uintptr(unsafe.Pointer(v)) }

func soil(memory []byte) { copy(memory, bytes.Repeat([]byte{0xff}, len(memory))) }

func isZero(memory []byte) bool { return bytes.Count(memory, []byte{0}) == len(memory) }

// panicOf returns the error that f panics with, or nil if f returns.
func panicOf(f func()) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = p.(error)
		}
	}()
	f()
	return nil
}

// requireError checks that err is want, and that its message has each of the words.
func requireError(t *testing.T, err, want error, words ...string) {
	t.Helper()
	require.ErrorIs(t, err, want)
	for _, word := range words {
		require.ErrorContains(t, err, word)
	}
}

// requirePanic is requireError for what f panics with.
func requirePanic(t *testing.T, f func(), want error, words ...string) {
	t.Helper()
	requireError(t, panicOf(f), want, words...)
}

// together runs work on n goroutines, and waits for them.
func together(n int, work func(worker int)) {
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

// setProcessors sets GOMAXPROCS for the rest of the test.
func setProcessors(t *testing.T, n int) {
	before := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

// eachPool runs test on each kind of pool: they take different paths.
func eachPool[T any](t *testing.T, opts PoolOptions[T], test func(*testing.T, *Pool[T])) {
	setProcessors(t, 1) // so that a shared pool has one cache, and the test one outcome
	for _, kind := range []struct {
		name            string
		shared, noSpare bool
	}{{"pool", false, false}, {"pool without spares", false, true}, {"shared pool", true, false}, {"shared pool without spares", true, true}} {
		t.Run(kind.name, func(t *testing.T) {
			opts.Shared, opts.SpareBytes = kind.shared, 0
			if kind.noSpare {
				opts.SpareBytes = NoSpare
			}
			test(t, openPool(t, opts))
		})
	}
}

// eachStack runs test on each kind of stack, with room for a megabyte.
func eachStack(t *testing.T, test func(*testing.T, *Stack)) {
	t.Run("fixed", func(t *testing.T) { test(t, openStack(t, 1<<20, nil)) })
	t.Run("growing", func(t *testing.T) { test(t, openStack(t, 24, &StackOptions{Grow: true})) })
	t.Run("temporary half", func(t *testing.T) { test(t, openDoubleEnded(t, 2<<20, nil).Temp()) })
	t.Run("growing resident half", func(t *testing.T) { test(t, openDoubleEnded(t, 0, &StackOptions{Grow: true}).Resident()) })
}

type counted interface {
	Stats() Stats
	Trim()
	Close() error
}

// An store is a pool of T, or a heap of arrays of one T.
type store[T any] struct {
	counted
	tryNew func() (eitherRef[T], error)
}

// An eitherRef is a Ref or a Slice: just one of the two is set.
type eitherRef[T any] struct {
	value Ref[T]
	array Slice[T]
}

func (r eitherRef[T]) Get() *T {
	if r.array.IsNil() {
		return r.value.Get()
	}
	return &r.array.Get()[0]
}

func (r eitherRef[T]) Retain() eitherRef[T] { return eitherRef[T]{r.value.Retain(), r.array.Retain()} }

func (r eitherRef[T]) Release() {
	r.value.Release()
	r.array.Release()
}

func (s store[T]) add(v T) eitherRef[T] {
	r, err := s.tryNew()
	if err != nil {
		panic(err)
	}
	*r.Get() = v
	return r
}

func (s store[T]) fill(n int, value func(i int) T) []eitherRef[T] {
	refs := make([]eitherRef[T], n)
	for i := range refs {
		refs[i] = s.add(value(i))
	}
	return refs
}

func poolStore[T any](p *Pool[T]) store[T] {
	return store[T]{p, func() (eitherRef[T], error) {
		r, err := p.TryNew()
		return eitherRef[T]{value: r}, err
	}}
}

func heapStore[T any](h *Heap) store[T] {
	return store[T]{h, func() (eitherRef[T], error) {
		s, err := NewSlice[T](h, 1)
		return eitherRef[T]{array: s}, err
	}}
}

// eachStore runs test on each kind of pool and heap.
func eachStore[T any](t *testing.T, limitBytes int, test func(*testing.T, store[T])) {
	eachPool(t, PoolOptions[T]{LimitBytes: limitBytes}, func(t *testing.T, p *Pool[T]) { test(t, poolStore(p)) })
	eachHeap(t, limitBytes, func(t *testing.T, h *Heap) { test(t, heapStore[T](h)) })
}

// eachSharedStore runs test on the stores that any goroutine may use.
func eachSharedStore[T any](t *testing.T, limitBytes int, test func(*testing.T, store[T])) {
	t.Run("shared pool", func(t *testing.T) {
		test(t, poolStore(openPool(t, PoolOptions[T]{Shared: true, LimitBytes: limitBytes})))
	})
	t.Run("heap", func(t *testing.T) { test(t, heapStore[T](openHeap(t, limitBytes))) })
}

func numbered(i int) point { return point{X: int64(i), W: ^int64(i)} }

// requireIntact checks values that were filled by numbered.
func requireIntact(t *testing.T, refs []eitherRef[point]) {
	t.Helper()
	for i, r := range refs {
		if got := *r.Get(); got != numbered(i) {
			require.Equal(t, numbered(i), got)
		}
	}
}

// repeatWhile repeats background on another goroutine for as long as work runs.
func repeatWhile(background, work func()) {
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
