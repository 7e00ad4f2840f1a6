// Package hot mirrors the structs of csrc/, and has the few operations that Go runs
// on them without a cgo call. It cannot call C, and it decides nothing: where a
// decision is due, an operation reports that it did not happen.
//
// The fields' meaning is documented in csrc/, and [Layout] lets the two be compared.
// Addresses in C memory that Go stores are integers, which need no write barrier.
package hot

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

const (
	WordSize = unsafe.Sizeof(uintptr(0))
	MaxSize  = 1<<(30+10*(WordSize/8)) - 1
	MaxAlign = 65536

	// On x86 every load acquires and every store releases, and Go's atomic store is a costly fence.
	isX86 = runtime.GOARCH == "amd64" || runtime.GOARCH == "386"
)

// Inlined calls f. The compiler inlines a function only up to a small budget,
// but does not count a closure against it, and gives a closure that is called
// once ten times as much. So a body wrapped in this is compiled into the caller.
func Inlined(f func()) { f() }

// These are for a body that is called from one already so wrapped: the same wrapper
// twice would look like recursion.
func inlinedPart(f func())  { f() }
func inlinedCache(f func()) { f() }
func inlinedGive(f func())  { f() }

// PointerAt turns an address in C memory back into a pointer.
func PointerAt(address uintptr) unsafe.Pointer {
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}

// BytesAt returns the size bytes at p.
func BytesAt(p unsafe.Pointer, size uintptr) []byte { return unsafe.Slice((*byte)(p), size) }

// load reads a pointer that another thread publishes.
func load[T any](field **T) *T {
	return (*T)(atomic.LoadPointer((*unsafe.Pointer)(unsafe.Pointer(field))))
}

// SmallValue is the most that [CopyWords] copies.
const SmallValue = 64

// CopyWords copies the words that hold size bytes. The size is a constant in each
// caller, so only the moves remain.
func CopyWords(destination, source unsafe.Pointer, size uintptr) {
	inlinedPart(func() {
		to, from := (*[SmallValue / 8]uint64)(destination), (*[SmallValue / 8]uint64)(source)
		to[0] = from[0]
		if size > 8 {
			to[1] = from[1]
		}
		if size > 16 {
			to[2] = from[2]
		}
		if size > 24 {
			to[3] = from[3]
		}
		if size > 32 {
			to[4] = from[4]
		}
		if size > 40 {
			to[5] = from[5]
		}
		if size > 48 {
			to[6] = from[6]
		}
		if size > 56 {
			to[7] = from[7]
		}
	})
}
