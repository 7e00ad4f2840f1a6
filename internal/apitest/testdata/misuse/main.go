// Misuse makes the mistake that its first argument names, for a tool to report.
// With a second argument it does the same work correctly.
package main

import (
	"fmt"
	"os"
	"time"
	"unsafe"

	"github.com/dima/dima"
)

var correct = len(os.Args) > 2

func main() {
	map[string]func(){
		"poolNew":         poolNew,
		"poolRetain":      poolRetain,
		"poolRelease":     poolRelease,
		"stackAlloc":      stackAlloc,
		"stackReset":      stackReset,
		"sharedPoolClose": sharedPoolClose,
		"heapClose":       heapClose,

		"afterRelease":       func() { useAfterRelease(false) },
		"afterSharedRelease": func() { useAfterRelease(true) },
		"afterRollBack":      func() { useAfterRollBack(4096) },
		"afterGrownRollBack": func() { useAfterRollBack(8) },
		"afterSliceRelease":  useAfterSliceRelease,
		"afterSliceMoves":    useAfterSliceMoves,
		"pastAValue":         writePastAValue,
		"pastAnArray":        writePastAnArray,

		"zeroWeak": zeroWeak,
	}[os.Args[1]]()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// race runs first on another goroutine and second on this one. A sleep keeps
// them from really overlapping, but only the channel orders them.
func race(first, second func()) {
	done := make(chan struct{})
	go func() {
		first()
		close(done)
	}()
	if correct {
		<-done
	} else {
		time.Sleep(100 * time.Millisecond)
	}
	second()
	<-done
}

func poolNew() {
	p := must(dima.NewPool[int](nil))
	p.New()
	race(func() { p.New() }, func() { p.New() })
}

func poolRetain() {
	r := must(dima.NewPool[int](nil)).New()
	race(func() { r.Retain() }, func() { r.Retain() })
}

func poolRelease() {
	p := must(dima.NewPool[int](nil))
	race(p.New().Release, p.New().Release)
}

func stackAlloc() {
	s := must(dima.NewStack(64, nil))
	dima.Alloc(s, 0)
	race(func() { dima.Alloc(s, 1) }, func() { dima.Alloc(s, 2) })
}

func stackReset() {
	s := must(dima.NewStack(64, nil))
	dima.Alloc(s, 0)
	race(func() { dima.Alloc(s, 1) }, s.Reset)
}

func sharedPoolClose() {
	p := must(dima.NewPool(&dima.PoolOptions[int]{Shared: true}))
	race(func() { p.New() }, func() { must(0, p.Close()) })
}

func heapClose() {
	h := must(dima.NewHeap(nil))
	race(func() { must(dima.NewSlice[byte](h, 1)) }, func() { must(0, h.Close()) })
}

// zeroWeak is no mistake. It uses links to nothing while another goroutine makes the first pool.
func zeroWeak() {
	race(func() { must(dima.NewPool[int](nil)).New() }, func() {
		dima.Weak[int]{}.Upgrade()
		dima.Ref[int]{}.Retain().Release()
		fmt.Println(dima.Ref[int]{}, dima.Slice[int]{}.Retain().Get())
	})
}

// readAround reads *v after end, which kills it and allocates again; or correctly before.
func readAround(v *int64, end func()) {
	if correct {
		defer end()
	} else {
		end()
	}
	fmt.Println(*v)
}

func useAfterRelease(shared bool) {
	p := must(dima.NewPool(&dima.PoolOptions[int64]{Shared: shared}))
	r := p.New()
	readAround(r.Get(), func() {
		r.Release()
		p.New()
	})
}

func useAfterRollBack(capacity int) {
	s := must(dima.NewStack(capacity, &dima.StackOptions{Grow: true}))
	dima.Alloc(s, int64(1))
	m := s.Marker()
	readAround(dima.PtrTo(s, dima.Alloc(s, int64(2))).Get(), func() {
		s.ResetTo(m)
		dima.Alloc(s, int64(3))
	})
}

func useAfterSliceRelease() {
	h := must(dima.NewHeap(nil))
	s := must(dima.NewSlice[int64](h, 100))
	readAround(&s.Get()[99], func() {
		s.Release()
		must(dima.NewSlice[int64](h, 100))
	})
}

func useAfterSliceMoves() {
	h := must(dima.NewHeap(nil))
	s := must(dima.NewSlice[int64](h, 2))
	readAround(&s.Get()[0], func() {
		must(s.Append(h, 1))
		must(dima.NewSlice[int64](h, 2))
	})
}

// writeAtTheEnd writes the byte after the given ones, or correctly their last.
func writeAtTheEnd(bytes []byte) {
	offset := len(bytes)
	if correct {
		offset--
	}
	*(*byte)(unsafe.Add(unsafe.Pointer(&bytes[0]), offset)) = 1
}

func writePastAValue() {
	p := must(dima.NewPool[[32]byte](nil))
	first := p.New()
	p.New()
	writeAtTheEnd(first.Get()[:])
}

func writePastAnArray() {
	h := must(dima.NewHeap(nil))
	first := must(dima.NewSlice[byte](h, 32))
	must(dima.NewSlice[byte](h, 32))
	writeAtTheEnd(first.Get())
}
