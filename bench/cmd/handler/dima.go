//go:build !peer

package main

import (
	"github.com/dima/dima"
	"github.com/dima/dima/bench/internal/harness"
)

var stacks = dima.NewStackPool(1<<20, &dima.StackOptions{Grow: true})

type scratch struct{ stack *dima.Stack }

func newScratch() scratch { return scratch{harness.Must(stacks.Get())} }

func (scratch) list(int) []order                    { return nil }
func (s scratch) add(list []order, o order) []order { return dima.Append(s.stack, list, o) }
func (scratch) keep(int, []order)                   {}
func (s scratch) text() *dima.Buffer                { return dima.NewBuffer(s.stack) }
func (s scratch) done()                             { stacks.Put(s.stack) }
