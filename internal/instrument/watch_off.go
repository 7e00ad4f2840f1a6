//go:build !asan && !dima_debug

package instrument

const Watched = false
