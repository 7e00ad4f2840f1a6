// Package gopool is dima's pool and fixed-size stacks on the Go heap, with no C.
// It is a peer for benchmarks and a model for tests. Names and behaviour are
// dima's, except that a pool's values may hold Go pointers, a [Ref] is two
// words, and fields are not checked for a missing Drop.
package gopool
