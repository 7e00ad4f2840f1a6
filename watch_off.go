//go:build !asan && !dima_debug

package dima

const watched = false
