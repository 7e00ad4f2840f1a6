// Package instrument has what the race, asan and dima_debug builds add. In other
// builds each piece has an empty twin, so callers carry no build tags.
package instrument

// Backing is a dima_backing_t * that replaces malloc under new allocators. Only tests set it.
var Backing uintptr
