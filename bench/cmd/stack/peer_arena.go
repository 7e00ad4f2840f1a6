//go:build peer && peer_arena && goexperiment.arenas

package main

import "arena"

const runsDrops = false

type stack struct{ arena *arena.Arena }

func newStack(int) *stack { return &stack{arena.NewArena()} }

// Reset makes a new arena, since one cannot be used after Free.
func (s *stack) Reset() {
	s.arena.Free()
	s.arena = arena.NewArena()
}

func (s *stack) Close() error {
	s.arena.Free()
	return nil
}

func alloc[T any](s *stack, v T) *T {
	p := arena.New[T](s.arena)
	*p = v
	return p
}
