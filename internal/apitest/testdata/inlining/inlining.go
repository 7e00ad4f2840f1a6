// Package inlining calls the hot functions, for the compiler to report on.
package inlining

import "github.com/dima/dima"

type point struct{ x, y int }

func hotNew(p *dima.Pool[point]) dima.Ref[point] { return p.New() }
func hotGet(r dima.Ref[point]) int               { return r.Get().x }
func hotIsNil(r dima.Ref[point]) bool            { return r.IsNil() }
func hotRetain(r dima.Ref[point])                { r.Retain() }
func hotRelease(r dima.Ref[point])               { r.Release() }
func hotAlloc(s *dima.Stack, v point) *point     { return dima.Alloc(s, v) }
func hotPtrGet(p dima.Ptr[point]) int            { return p.Get().x }
func hotSpanGet(s dima.Span[point]) []point      { return s.Get() }

func tryAlloc(s *dima.Stack, v point) (*point, error) { return dima.TryAlloc(s, v) }

func allocFunc(s *dima.Stack, v point) *point {
	return dima.AllocFunc(s, func() point { return v })
}

// These two show that the test can see a call and an escape.

func coldClose(p *dima.Pool[point]) error { return p.Close() }
func escape(control point) *point         { return &control }
