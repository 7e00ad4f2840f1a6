//go:build peer && peer_freecache

package main

import (
	"encoding/binary"

	"github.com/coocood/freecache"
)

type table[K comparable] struct {
	cache *freecache.Cache
	value [8]byte
}

// clock saves the cache from reading the time on each call.
var clock = freecache.NewCachedTimer()

func newTable[K comparable](entries int) *table[K] {
	return &table[K]{cache: freecache.NewCacheCustomTimer(cacheBytes(entries), clock)}
}

func (t *table[K]) set(key K, v uint64) {
	if err := t.cache.Set(keyBytes(key), binary.LittleEndian.AppendUint64(t.value[:0], v), 0); err != nil {
		panic(err)
	}
}

func (t *table[K]) get(key K) (uint64, bool) {
	_, err := t.cache.GetWithBuf(keyBytes(key), t.value[:])
	return binary.LittleEndian.Uint64(t.value[:]), err == nil
}

func (t *table[K]) close() {}
