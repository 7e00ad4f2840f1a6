//go:build peer && peer_syncpool

package main

import (
	"bytes"
	"sync"
)

// Every list and the text keep their capacity from one request to the next.
type scratch struct {
	lists  [len(regions)][]order
	buffer bytes.Buffer
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func newScratch() *scratch { return scratches.Get().(*scratch) }

func (s *scratch) list(region int) []order         { return s.lists[region][:0] }
func (*scratch) add(list []order, o order) []order { return append(list, o) }
func (s *scratch) keep(region int, list []order)   { s.lists[region] = list }
func (s *scratch) text() *bytes.Buffer             { return &s.buffer }

func (s *scratch) done() {
	s.buffer.Reset()
	scratches.Put(s)
}
