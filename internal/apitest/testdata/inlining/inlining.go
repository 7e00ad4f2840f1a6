// Package inlining calls the hot functions, for the compiler to report on.
package inlining

import (
	"github.com/dima/dima"
)

type point struct{ x, y int }

func hotNew(p *dima.Pool[point]) dima.Ref[point] { return p.New() }
func hotGet(r dima.Ref[point]) int               { return r.Get().x }
func hotIsNil(r dima.Ref[point]) bool            { return r.IsNil() }
func hotRetain(r dima.Ref[point])                { r.Retain() }
func hotRelease(r dima.Ref[point])               { r.Release() }
func hotAlloc(s *dima.Stack, v point) *point     { return dima.Alloc(s, v) }
func hotPtrGet(p dima.Ptr[point]) int            { return p.Get().x }
func hotSpanGet(s dima.Span[point]) []point      { return s.Get() }

func hotTryNew(p *dima.Pool[point]) (dima.Ref[point], error)     { return p.TryNew() }
func hotNewSlice(h *dima.Heap, n int) (dima.Slice[point], error) { return dima.NewSlice[point](h, n) }
func hotSliceGet(s dima.Slice[point]) []point                    { return s.Get() }
func hotSliceRelease(s dima.Slice[point])                        { s.Release() }
func hotAppend(s *dima.Stack, list []point, v point) []point     { return dima.Append(s, list, v) }
func hotWriteString(b *dima.Buffer, text string) (int, error)    { return b.WriteString(text) }

func hotSliceAppend(h *dima.Heap, s dima.Slice[point], v point) (dima.Slice[point], error) {
	return s.Append(h, v)
}

func hotAll(p *dima.Pool[point]) (sum int) {
	for r := range p.All() {
		sum += r.Get().x
	}
	return sum
}

func tryAlloc(s *dima.Stack, v point) (*point, error) { return dima.TryAlloc(s, v) }

func allocFunc(s *dima.Stack, v point) *point {
	return dima.AllocFunc(s, func() point { return v })
}

// These two show that the test can see a call and an escape.

func coldClose(p *dima.Pool[point]) error { return p.Close() }
func escape(control point) *point         { return &control }
