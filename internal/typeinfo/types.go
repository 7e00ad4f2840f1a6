// Package typeinfo judges which Go types may live in C memory, and remembers what
// the allocators need to know about each.
//
// A type is named by a witness, a (*T)(nil), which makes no value escape.
package typeinfo

import (
	"math/bits"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/dima/dima/internal/hot"
)

// A DropFunc is a func(*T), for the T at that address.
type DropFunc func(value unsafe.Pointer)

// An Info describes a type.
type Info struct {
	key         key
	Size, Align uintptr
	Drop        DropFunc // nil unless *T has a Drop method
	Counted     Counted  // whether the type is itself a Ref, Slice or Handle
	DropIndex   uint32   // for At, if it has a Drop or is counted; else 0
	StackErr    error    // why a stack refuses the type
	HeapErr     error
	*contents
	Name string
}

// ShortArray is the longest array that the inline paths take, so that its size cannot overflow.
const ShortArray = 1 << 17

// A key is the address of *T's descriptor: unique, and never moved or freed.
type key uintptr

func keyOf(witness any) key { return *(*key)(unsafe.Pointer(&witness)) }

const cacheSize = 4096

// Descriptors lie side by side and are longer than 32 bytes, so this rarely collides.
func (k key) hash() key { return k / 32 % cacheSize }

// A Set holds most of the types that have some property, once Of has seen them.
// It answers in one load, and may wrongly say no. Under the race detector it must
// not be asked.
type Set [cacheSize]key

// Has reports whether the witness's type is in the set.
func (s *Set) Has(witness any) bool {
	k := keyOf(witness)
	return s[k.hash()] == k
}

func (s *Set) add(k key) { atomic.CompareAndSwapUintptr((*uintptr)(&s[k.hash()]), 0, uintptr(k)) }

// The types in these sets are accepted, have no Drop, and have a size that is not
// 0 and that a short array cannot overflow.
var (
	// Unpadded types are for a stack or a heap, and any copy of one fills all its bytes.
	Unpadded Set
	// Assignable types are for a stack. Assigning one to cleared memory leaves no stale padding.
	Assignable Set
	// PlainInHeap types are for a heap.
	PlainInHeap Set
)

var (
	// known is an open-addressed cache in front of all.
	known [cacheSize]atomic.Pointer[Info]
	all   sync.Map

	// dropTypes lists the types that have a DropIndex. Appending holds describing; readers need no lock.
	dropTypes  atomic.Pointer[[]*Info]
	describing sync.Mutex
)

// Cached is Of without a call. It returns nil unless the type is in its first place.
func Cached(witness any) *Info {
	k := keyOf(witness)
	if info := known[k.hash()].Load(); info != nil && info.key == k {
		return info
	}
	return nil
}

// Of describes the witness's type.
func Of(witness any) *Info {
	if info := Cached(witness); info != nil {
		return info
	}
	return search(witness)
}

func search(witness any) *Info {
	const probes = 8
	k := keyOf(witness)
	for probe := range key(probes) {
		place := &known[(k.hash()+probe)%cacheSize]
		if place.Load() == nil {
			place.CompareAndSwap(nil, stored(witness))
		}
		if info := place.Load(); info.key == k {
			return info
		}
	}
	return stored(witness)
}

func stored(witness any) *Info {
	k := keyOf(witness)
	if info, ok := all.Load(k); ok {
		return info.(*Info)
	}
	describing.Lock()
	defer describing.Unlock()
	if info, ok := all.Load(k); ok {
		return info.(*Info)
	}
	t := reflect.TypeOf(witness).Elem()
	info := describe(k, t)
	if info.Drop != nil || info.Counted != NotCounted {
		listed := []*Info{nil}
		if old := dropTypes.Load(); old != nil {
			listed = *old
		}
		info.DropIndex = uint32(len(listed))
		listed = append(listed, info)
		dropTypes.Store(&listed)
	}
	all.Store(k, info)
	info.joinSets(t)
	return info
}

// At returns the type that has a DropIndex.
func At(dropIndex uint32) *Info { return (*dropTypes.Load())[dropIndex] }

func describe(k key, t reflect.Type) *Info {
	info := &Info{key: k, Name: t.String(), Size: t.Size(), Align: uintptr(t.Align()), Counted: countedKind(t), contents: walker{}.contentsOf(t)}
	if isDropper(t) {
		// The method's own code takes the pointer: calling it needs no interface.
		method, _ := reflect.PointerTo(t).MethodByName("Drop")
		reflect.NewAt(method.Type, unsafe.Pointer(&info.Drop)).Elem().Set(method.Func)
	}
	info.StackErr = info.Refusal(Placement{})
	info.HeapErr = info.Refusal(Placement{Counted: true, Cleaned: info.Counted != NotCounted})
	return info
}

func (t *Info) joinSets(of reflect.Type) {
	if t.Drop != nil || t.Size == 0 || t.Size >= hot.MaxSize/ShortArray {
		return
	}
	if t.StackErr == nil && (!t.HasGaps() || t.Size >= 4 && isAssignedByField(of)) {
		Assignable.add(t.key)
	}
	if t.HeapErr == nil && t.Counted == NotCounted {
		PlainInHeap.add(t.key)
		if len(t.gaps) == 0 {
			Unpadded.add(t.key)
		}
	}
}

// MostAssignedByField is the size above which Go copies any value as a whole.
const MostAssignedByField = 4 * hot.WordSize

// isAssignedByField reports whether the compiler keeps values of t in registers,
// so that an assignment does not carry the source's padding along.
func isAssignedByField(t reflect.Type) bool {
	switch {
	case t.Size() > MostAssignedByField:
		return false
	case t.Kind() == reflect.Array:
		return t.Len() <= 1 && isAssignedByField(t.Elem())
	case t.Kind() == reflect.Struct:
		for i := range t.NumField() {
			if i == 4 || t.Field(i).Name == "_" || !isAssignedByField(t.Field(i).Type) {
				return false
			}
		}
	}
	return true
}

// ArraySize returns the size of n values, or false if n is impossible.
func (t *Info) ArraySize(n int) (uintptr, bool) {
	high, size := bits.Mul(uint(n), uint(t.Size))
	return uintptr(size), high == 0 && size|uint(n) <= hot.MaxSize
}

// HasGaps reports whether the type has padding.
func (t *Info) HasGaps() bool { return len(t.gaps) != 0 }

// ClearGaps zeroes the padding of count values.
func (t *Info) ClearGaps(first unsafe.Pointer, count int) {
	for i := 0; len(t.gaps) != 0 && i < count; i++ {
		t.gaps.clear(unsafe.Add(first, uintptr(i)*t.Size))
	}
}

// FirstOwned returns the offset of a Ref, Slice or Handle that a value owns, and that is not nil.
func (t *Info) FirstOwned(value unsafe.Pointer) (offset uintptr, found bool) {
	return t.owned.firstNonZero(value)
}
