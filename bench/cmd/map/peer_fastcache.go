//go:build peer && peer_fastcache

package main

import (
	"encoding/binary"

	"github.com/VictoriaMetrics/fastcache"
)

type table[K comparable] struct {
	cache *fastcache.Cache
	value [8]byte
}

func newTable[K comparable](entries int) *table[K] {
	return &table[K]{cache: fastcache.New(cacheBytes(entries))}
}

func (t *table[K]) set(key K, v uint64) {
	t.cache.Set(keyBytes(key), binary.LittleEndian.AppendUint64(t.value[:0], v))
}

func (t *table[K]) get(key K) (uint64, bool) {
	_, ok := t.cache.HasGet(t.value[:0], keyBytes(key))
	return binary.LittleEndian.Uint64(t.value[:]), ok
}

func (t *table[K]) close() { t.cache.Reset() }
