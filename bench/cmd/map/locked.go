//go:build locked

package main

// The caches lock for themselves, so against them the map has a mutex.
const locked = true
