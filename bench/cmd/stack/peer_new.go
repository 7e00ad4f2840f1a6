//go:build peer && peer_new

package main

const runsDrops = false

type stack struct{}

func newStack(int) *stack           { return &stack{} }
func (*stack) Reset()               {}
func (*stack) Close() error         { return nil }
func alloc[T any](_ *stack, v T) *T { return &v }
