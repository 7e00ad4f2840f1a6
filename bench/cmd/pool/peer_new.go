//go:build peer && peer_new

package main

const freesChildren = true // the collector does

func open[T any](bool)        {}
func (*pool[T]) Close() error { return nil }
func (*pool[T]) New() ref[T]  { return ref[T]{new(T)} }
func (ref[T]) Release()       {}
