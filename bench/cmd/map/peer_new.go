//go:build peer && peer_new

package main

type table[K comparable] struct{ m map[K]uint64 }

func newTable[K comparable](int) *table[K] { return &table[K]{map[K]uint64{}} }

func (t *table[K]) set(key K, v uint64) { t.m[key] = v }

func (t *table[K]) get(key K) (uint64, bool) {
	v, ok := t.m[key]
	return v, ok
}

func (t *table[K]) close() {}
