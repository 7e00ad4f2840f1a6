package dima

import (
	"fmt"
	"math/bits"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"
)

// A Dropper cleans up after a value. If *T is a Dropper, Drop runs once when a
// T in a pool, heap or stack dies. Nothing else is done for you: Drop must
// release the value's Refs and Slices, delete its Handles and drop its fields.
type Dropper interface{ Drop() }

// A dropFunc is a func(*T), for the T at that address.
type dropFunc func(value unsafe.Pointer)

// A typeInfo is what the allocators need to know about a type.
type typeInfo struct {
	key      typeKey
	stackKey typeKey // key if a stack accepts the type, else 0
	// A stack puts one value at (top + stackBias) & stackMask.
	stackBias, stackMask uintptr
	size, align          uintptr
	drop                 dropFunc // nil unless *T is a Dropper
	dropIndex            uint32   // in dropTypes
	stackErr             error    // why a stack refuses the type
	heapErr              error
	// These say that it is accepted, has no Drop (nor padding, on a stack), and
	// has a size that a short array cannot overflow.
	isPlainOnStack, isPlainInHeap bool
	contents
	name string
}

// Arrays up to this long take the fast paths.
const shortArray = coarseSizes

// A typeKey is the address of *T's descriptor: unique, and never moved or freed.
type typeKey uintptr

// keyOf takes a (*T)(nil), which names T without making a value escape.
func keyOf(witness any) typeKey { return *(*typeKey)(unsafe.Pointer(&witness)) }

const typeCacheSize = 4096

// Descriptors lie side by side and are longer than 32 bytes, so this rarely collides.
func (k typeKey) hash() typeKey { return k / 32 % typeCacheSize }

var (
	// knownTypes is an open-addressed cache in front of allTypes.
	knownTypes [typeCacheSize]atomic.Pointer[typeInfo]
	allTypes   sync.Map

	// dropTypes lists the types with a Drop. C memory stores indexes into it,
	// and 0 is none. Appending holds describing; readers need no lock.
	dropTypes  atomic.Pointer[[]*typeInfo]
	describing sync.Mutex
)

// cachedInfo returns nil unless the type is in its first place.
func (k typeKey) cachedInfo() *typeInfo {
	if info := knownTypes[k.hash()].Load(); info != nil && info.key == k {
		return info
	}
	return nil
}

func infoOf(witness any) *typeInfo {
	const probes = 8
	key := keyOf(witness)
	for probe := range typeKey(probes) {
		place := &knownTypes[(key.hash()+probe)%typeCacheSize]
		if place.Load() == nil {
			place.CompareAndSwap(nil, storedInfo(witness))
		}
		if info := place.Load(); info.key == key {
			return info
		}
	}
	return storedInfo(witness)
}

func storedInfo(witness any) *typeInfo {
	key := keyOf(witness)
	if info, ok := allTypes.Load(key); ok {
		return info.(*typeInfo)
	}
	describing.Lock()
	defer describing.Unlock()
	if info, ok := allTypes.Load(key); ok {
		return info.(*typeInfo)
	}
	info := describe(key, reflect.TypeOf(witness).Elem())
	if info.drop != nil {
		listed := []*typeInfo{nil}
		if old := dropTypes.Load(); old != nil {
			listed = *old
		}
		info.dropIndex = uint32(len(listed))
		listed = append(listed, info)
		dropTypes.Store(&listed)
	}
	allTypes.Store(key, info)
	return info
}

func dropTypeAt(index uint64) *typeInfo { return (*dropTypes.Load())[index] }

func describe(key typeKey, t reflect.Type) *typeInfo {
	info := &typeInfo{key: key, name: t.String(), size: t.Size(), align: uintptr(t.Align()), contents: contentsOf(t)}
	if isDropper(t) {
		// The method's own code takes the pointer: calling it needs no interface.
		method, _ := reflect.PointerTo(t).MethodByName("Drop")
		reflect.NewAt(method.Type, unsafe.Pointer(&info.drop)).Elem().Set(method.Func)
	}
	hasDrop := info.drop != nil
	info.stackErr = info.refusal(info.name, placement{hasDrop: hasDrop})
	if info.stackErr == nil {
		info.stackKey = key
	}
	info.heapErr = info.refusal(info.name, placement{hasDrop: hasDrop, counted: true})
	align, lead := info.stackSpacing(1)
	info.stackBias, info.stackMask = lead+align-1, -align
	plain := !hasDrop && info.size != 0 && info.size < maxSize/shortArray
	info.isPlainOnStack = plain && info.stackErr == nil && len(info.gaps) == 0
	info.isPlainInHeap = plain && info.heapErr == nil
	return info
}

func isDropper(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[Dropper]())
}

// arraySize returns the size of n values, or false if n is impossible.
func (t *typeInfo) arraySize(n int) (uintptr, bool) {
	high, size := bits.Mul(uint(n), uint(t.size))
	return uintptr(size), high == 0 && size|uint(n) <= maxSize
}

func (t *typeInfo) lengthError(n int) error {
	return fmt.Errorf("%w: %d values of %s", ErrInvalidSize, n, t.name)
}

// stackSpacing returns the alignment of n values on a stack, and the bytes that
// their drop record takes before them.
func (t *typeInfo) stackSpacing(n int) (align, lead uintptr) {
	if t.drop != nil && n != 0 {
		return recordAlign, recordSize
	}
	return t.align, 0
}
