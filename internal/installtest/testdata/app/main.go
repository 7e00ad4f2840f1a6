// The program that a newcomer's module holds. Its argument picks a scenario.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/dima/dima"
)

type frame struct{ id int }

func (f *frame) Drop() { fmt.Println("stack drop", f.id) }

func main() {
	flag.Parse()
	switch flag.Arg(0) {
	case "loaded":
		reportLoading()
	case "closures":
		dropThroughManyClosures()
	case "errors":
		report(dima.NewPool[int](nil))
		report(dima.NewStack(64, nil))
		report(dima.NewDoubleEndedStack(64, nil))
		report(dima.NewHeap(nil))
	case "retry":
		if _, err := dima.NewPool[int](nil); err == nil {
			panic("the first library was accepted")
		}
		check(os.Setenv("DIMA_LIBRARY", flag.Arg(1)))
		useEachAllocator()
	default:
		useEachAllocator()
	}
}

func useEachAllocator() {
	pool := must(dima.NewPool(&dima.PoolOptions[int]{Default: 7, Drop: func(v *int) { fmt.Println("pool drop", *v) }}))
	pool.New().Release()
	check(pool.Close())

	stack := must(dima.NewStack(256, nil))
	dima.Alloc(stack, frame{1})
	dima.Alloc(stack, frame{2})
	check(stack.Close())

	heap := must(dima.NewHeap(nil))
	fmt.Println("array of", len(must(dima.NewSlice[byte](heap, 100)).Get()))
	check(heap.Close())

	fmt.Println("allocators", dima.ReadStats().Allocators)
}

func reportLoading() {
	loaded := func() bool { return bytes.Contains(must(os.ReadFile("/proc/self/maps")), []byte("libdima")) }
	fmt.Println("at start", loaded())
	dima.ReadStats()
	fmt.Println("after ReadStats", loaded())
	must(dima.NewStack(64, nil))
	fmt.Println("after NewStack", loaded())
}

// purego allows a process 2,000 callbacks.
func dropThroughManyClosures() {
	runs := make([]int, 5000)
	var refs []dima.Ref[int]
	for i := range runs {
		pool := must(dima.NewPool(&dima.PoolOptions[int]{Drop: func(*int) { runs[i]++ }}))
		refs = append(refs, pool.New())
	}
	for _, ref := range refs {
		ref.Release()
	}
	once := 0
	for _, n := range runs {
		if n == 1 {
			once++
		}
	}
	fmt.Println(once, "closures ran once")
}

func report[T any](_ T, err error) {
	if errors.Is(err, dima.ErrLibrary) {
		fmt.Print("ErrLibrary: ")
	}
	fmt.Println(err)
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
