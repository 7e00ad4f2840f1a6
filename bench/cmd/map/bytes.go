//go:build peer && !peer_new

package main

import "unsafe"

// The caches take bytes, and serve only the workloads with string keys. They have a
// fixed size, with room to evict nothing.
func cacheBytes(entries int) int { return 32<<20 + 100*entries }

func keyBytes[K comparable](key K) []byte {
	text := *(*string)(unsafe.Pointer(&key))
	return unsafe.Slice(unsafe.StringData(text), len(text))
}
