// Package cmalloc is malloc and free through cgo, at the least that cgo can cost.
package cmalloc

/*
#cgo noescape free
#cgo nocallback free
#include <stdlib.h>
*/
import "C"

import "unsafe"

// Zeroed clears in Go, since glibc's calloc passes by its thread cache.
func Zeroed(size int) unsafe.Pointer {
	memory := C.malloc(C.size_t(size))
	clear(unsafe.Slice((*byte)(memory), size))
	return memory
}

// Free gives back what Zeroed returned.
func Free(memory unsafe.Pointer) { C.free(memory) }
