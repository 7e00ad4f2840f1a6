package dima_test

// The core comparison, on 32-byte values. An op is a whole pass, so allocs/op
// shows even a rare allocation; compare ns/value. bench/ has the full comparison.

import (
	"fmt"
	"sync"
	_ "sync/atomic" // without it, the compiler does not inline the atomic load in gopool.Alloc
	"testing"
	"unsafe"

	"github.com/dima/dima"
	"github.com/dima/dima/internal/gopool"
	"github.com/dima/dima/internal/workload"
	"github.com/stretchr/testify/require"
)

const (
	benchPassValues  = 10_000
	benchFrameValues = 1000
	benchFrameBytes  = 64 << 10
)

type benchValue = workload.Medium

// Values escape through benchLast.
var benchLast struct {
	ref    dima.Ref[benchValue]
	goRef  gopool.Ref[benchValue]
	small  *workload.Small
	medium *workload.Medium
	large  *workload.Large
}

// benchPasses warms up, then times pass, which handles that many values.
func benchPasses(b *testing.B, values int, pass func()) {
	b.ReportAllocs()
	pass()
	for b.Loop() {
		pass()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(values), "ns/value")
}

// benchOpened returns a function that checks a constructor's results, and closes the allocator after b.
func benchOpened[A interface{ Close() error }](allocator A, err error) func(*testing.B) A {
	return func(b *testing.B) A {
		require.NoError(b, err)
		b.Cleanup(func() { require.NoError(b, allocator.Close()) })
		return allocator
	}
}

// Each contestant allocates a zeroed value and writes to it. They are function
// literals, since the compiler inlines far larger literals than functions.

func benchDima(p *dima.Pool[benchValue]) func(int) dima.Ref[benchValue] {
	return func(i int) dima.Ref[benchValue] {
		r := p.New()
		r.Get().A = uint64(i)
		return r
	}
}

func benchGopool(p *gopool.Pool[benchValue]) func(int) gopool.Ref[benchValue] {
	return func(i int) gopool.Ref[benchValue] {
		r := p.New()
		r.Get().A = uint64(i)
		return r
	}
}

func benchRecycled(p *sync.Pool) func(int) *benchValue {
	return func(i int) *benchValue {
		v := p.Get().(*benchValue)
		*v = benchValue{A: uint64(i)}
		return v
	}
}

func benchNew(i int) *benchValue { return &benchValue{A: uint64(i)} }

func benchSyncPool() *sync.Pool { return &sync.Pool{New: func() any { return new(benchValue) }} }

func BenchmarkOneAtATime(b *testing.B) {
	const n = benchPassValues
	b.Run("dima", func(b *testing.B) {
		p := benchOpened(dima.NewPool[benchValue](nil))(b)
		benchPasses(b, n, func() {
			workload.One(n, &benchLast.ref, benchDima(p), func(r dima.Ref[benchValue]) { r.Release() })
		})
	})
	b.Run("gopool", func(b *testing.B) {
		p := benchOpened(gopool.NewPool[benchValue](nil))(b)
		benchPasses(b, n, func() {
			workload.One(n, &benchLast.goRef, benchGopool(p), func(r gopool.Ref[benchValue]) { r.Release() })
		})
	})
	b.Run("sync.Pool", func(b *testing.B) {
		p := benchSyncPool()
		benchPasses(b, n, func() {
			workload.One(n, &benchLast.medium, benchRecycled(p), func(v *benchValue) { p.Put(v) })
		})
	})
	b.Run("new", func(b *testing.B) {
		benchPasses(b, n, func() { workload.One(n, &benchLast.medium, benchNew, func(*benchValue) {}) })
	})
}

func BenchmarkFillAndDrain(b *testing.B) {
	const n = benchPassValues
	b.Run("dima", func(b *testing.B) {
		p, refs := benchOpened(dima.NewPool[benchValue](nil))(b), make([]dima.Ref[benchValue], n)
		benchPasses(b, n, func() {
			workload.Fill(refs, benchDima(p))
			workload.Drain(refs, func(r dima.Ref[benchValue]) { r.Release() })
		})
	})
	b.Run("gopool", func(b *testing.B) {
		p, refs := benchOpened(gopool.NewPool[benchValue](nil))(b), make([]gopool.Ref[benchValue], n)
		benchPasses(b, n, func() {
			workload.Fill(refs, benchGopool(p))
			workload.Drain(refs, func(r gopool.Ref[benchValue]) { r.Release() })
		})
	})
	b.Run("sync.Pool", func(b *testing.B) {
		p, values := benchSyncPool(), make([]*benchValue, n)
		benchPasses(b, n, func() {
			workload.Fill(values, benchRecycled(p))
			workload.Drain(values, func(v *benchValue) { p.Put(v) })
		})
	})
	b.Run("new", func(b *testing.B) {
		values := make([]*benchValue, n)
		benchPasses(b, n, func() {
			workload.Fill(values, benchNew)
			clear(values)
		})
	})
}

func benchDimaFrame(s *dima.Stack) (values uint64) {
	return workload.Frame(benchFrameValues,
		func(i uint64) { benchLast.small = dima.Alloc(s, workload.Small{A: i}) },
		func(i uint64) { benchLast.medium = dima.Alloc(s, workload.Medium{A: i}) },
		func(i uint64) { benchLast.large = dima.Alloc(s, workload.Large{A: i}) })
}

func BenchmarkStackFrame(b *testing.B) {
	const n = (benchFrameValues + 2) / 3 * 3
	b.Run("dima", func(b *testing.B) {
		s := benchOpened(dima.NewStack(benchFrameBytes, nil))(b)
		benchPasses(b, n, func() {
			benchDimaFrame(s)
			s.Reset()
		})
	})
	b.Run("gopool", func(b *testing.B) {
		s := benchOpened(gopool.NewStack(benchFrameBytes))(b)
		benchPasses(b, n, func() {
			workload.Frame(n,
				func(i uint64) { benchLast.small = gopool.Alloc(s, workload.Small{A: i}) },
				func(i uint64) { benchLast.medium = gopool.Alloc(s, workload.Medium{A: i}) },
				func(i uint64) { benchLast.large = gopool.Alloc(s, workload.Large{A: i}) })
			s.Reset()
		})
	})
	b.Run("new", func(b *testing.B) {
		benchPasses(b, n, func() {
			workload.Frame(n,
				func(i uint64) { benchLast.small = &workload.Small{A: i} },
				func(i uint64) { benchLast.medium = &workload.Medium{A: i} },
				func(i uint64) { benchLast.large = &workload.Large{A: i} })
		})
	})
}

// BenchmarkChurn replaces random values. Its time should grow by cache misses alone.
func BenchmarkChurn(b *testing.B) {
	for live := 10_000; live <= 10_000_000; live *= 10 {
		b.Run(fmt.Sprint("live=", live), func(b *testing.B) {
			p, refs := benchOpened(dima.NewPool[benchValue](nil))(b), make([]dima.Ref[benchValue], live)
			workload.Fill(refs, benchDima(p))
			var random workload.Random
			benchPasses(b, benchPassValues, func() {
				workload.Churn(benchPassValues, refs, &random, func(old dima.Ref[benchValue]) dima.Ref[benchValue] {
					old.Release()
					return benchDima(p)(live)
				})
			})
		})
	}
}

// BenchmarkOverhead reports the bytes that each value takes beyond its size.
func BenchmarkOverhead(b *testing.B) {
	const size = float64(unsafe.Sizeof(benchValue{})) // and the mean of a frame's three types
	b.Run("slot", func(b *testing.B) {
		p := benchOpened(dima.NewPool[benchValue](nil))(b)
		for b.Loop() {
			require.NoError(b, p.Reserve(1_000_000))
		}
		b.ReportMetric(float64(p.Stats().HeldBytes)/float64(p.Cap())-size, "extra-B/value")
	})
	b.Run("stack", func(b *testing.B) {
		s := benchOpened(dima.NewStack(benchFrameBytes, nil))(b)
		var values uint64
		for b.Loop() {
			s.Reset()
			values = benchDimaFrame(s)
		}
		b.ReportMetric(float64(s.Len())/float64(values)-size, "extra-B/value")
	})
}
