//go:build !peer

package main

import (
	"sync"

	"github.com/dima/dima/bench/internal/harness"
	"github.com/dima/dima/hashmap"
)

type table[K comparable] struct {
	mu sync.Mutex // if locked
	m  *hashmap.Map[K, uint64]
}

func newTable[K comparable](int) *table[K] {
	return &table[K]{m: harness.Must(hashmap.New[K, uint64](nil))}
}

func (t *table[K]) set(key K, v uint64) {
	if locked {
		t.mu.Lock()
		defer t.mu.Unlock()
	}
	if err := t.m.Set(key, v); err != nil {
		panic(err)
	}
}

func (t *table[K]) get(key K) (uint64, bool) {
	if locked {
		t.mu.Lock()
		defer t.mu.Unlock()
	}
	return t.m.Get(key)
}

func (t *table[K]) close() { harness.Require(t.m.Close() == nil, "cannot close the map") }
