//go:build peer && peer_new

package main

import "bytes"

type scratch struct{}

func newScratch() scratch { return scratch{} }

func (scratch) list(int) []order                  { return nil }
func (scratch) add(list []order, o order) []order { return append(list, o) }
func (scratch) keep(int, []order)                 {}
func (scratch) text() *bytes.Buffer               { return new(bytes.Buffer) }
func (scratch) done()                             {}
