// Leaks allocates in every way, and frees in stages. After each stage it writes
// the profile "dima" to the directory that its argument names, as STAGE.txt and
// STAGE.pprof. It prints what dead memory holds.
package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"

	"github.com/dima/dima"
)

type value [4]byte

func viaNew(p *dima.Pool[value]) dima.Ref[value]    { return p.New() }
func viaTryNew(p *dima.Pool[value]) dima.Ref[value] { return must(p.TryNew()) }
func viaNewSlice(h *dima.Heap) dima.Slice[value]    { return must(dima.NewSlice[value](h, 3)) }
func viaAlloc(s *dima.Stack) *value                 { return dima.Alloc(s, value{}) }
func viaTryAlloc(s *dima.Stack) *value              { return must(dima.TryAlloc(s, value{})) }
func viaAllocFunc(s *dima.Stack) *value             { return dima.AllocFunc(s, func() value { return value{} }) }
func viaMakeSlice(s *dima.Stack) []value            { return dima.MakeSlice[value](s, 3) }

func main() {
	profile := pprof.Lookup("dima")
	if profile == nil {
		fmt.Println("no profile")
		return
	}
	pool := must(dima.NewPool[value](nil))
	shared := must(dima.NewPool(&dima.PoolOptions[value]{Shared: true}))
	heap := must(dima.NewHeap(nil))
	stack := must(dima.NewStack(8, &dima.StackOptions{Grow: true}))

	ref, sharedRef, slice := viaNew(pool), viaNew(shared), viaNewSlice(heap)
	viaTryNew(pool)
	viaTryNew(shared)
	viaNewSlice(heap)
	viaAlloc(stack)
	marker := stack.Marker()
	viaTryAlloc(stack)
	viaAllocFunc(stack)
	dead := []*value{ref.Get(), sharedRef.Get(), &slice.Get()[2], viaAlloc(stack), &viaMakeSlice(stack)[2]}
	write(profile, "allocated")

	ref.Release()
	sharedRef.Release()
	slice.Release()
	write(profile, "released")
	stack.ResetTo(marker)
	write(profile, "rolled back")
	pool.New()
	shared.New()
	must(dima.NewSlice[value](heap, 3))
	dima.MakeSlice[value](stack, 20)
	for _, v := range dead { // none of them has been reused
		fmt.Printf("%x\n", *v)
	}

	for _, closeOne := range []func() error{pool.Close, shared.Close, heap.Close, stack.Close} {
		must(0, closeOne())
	}
	write(profile, "closed")
}

func write(profile *pprof.Profile, stage string) {
	for debug, extension := range []string{".pprof", ".txt"} {
		var contents bytes.Buffer
		must(0, profile.WriteTo(&contents, debug))
		must(0, os.WriteFile(filepath.Join(os.Args[1], stage+extension), contents.Bytes(), 0o600))
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
