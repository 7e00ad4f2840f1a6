package gopool

import (
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"
)

// A Dropper cleans up after a value. If *T is one, Drop runs once when a T dies.
type Dropper interface{ Drop() }

// traits are what the allocators need to know about a type.
type traits struct {
	id          typeID
	drop        func(value unsafe.Pointer) // nil unless *T is a Dropper
	hasPointers bool
}

// A typeID is the address of *T's descriptor.
type typeID uintptr

func idOf[T any]() typeID {
	var witness any = (*T)(nil)
	return *(*typeID)(unsafe.Pointer(&witness))
}

const cachedTypes = 1024

func (id typeID) place() typeID { return id / 32 % cachedTypes }

var (
	traitsByID  sync.Map
	traitsCache [cachedTypes]atomic.Pointer[traits]
	// bumpOnly has the types with neither a Drop nor a pointer.
	bumpOnly [cachedTypes]atomic.Uintptr
)

func traitsOf[T any]() *traits {
	id := idOf[T]()
	if t := traitsCache[id.place()].Load(); t != nil && t.id == id {
		return t
	}
	stored, ok := traitsByID.Load(id)
	if !ok {
		stored, _ = traitsByID.LoadOrStore(id, newTraits(id, reflect.TypeFor[*T]()))
	}
	t := stored.(*traits)
	traitsCache[id.place()].Store(t)
	if t.drop == nil && !t.hasPointers {
		bumpOnly[id.place()].Store(uintptr(id))
	}
	return t
}

func newTraits(id typeID, pointer reflect.Type) *traits {
	t := &traits{id: id, hasPointers: hasPointers(pointer.Elem())}
	if pointer.Implements(reflect.TypeFor[Dropper]()) {
		// A func(*T) is called as a func(unsafe.Pointer), which saves an interface.
		method, _ := pointer.MethodByName("Drop")
		reflect.NewAt(method.Type, unsafe.Pointer(&t.drop)).Elem().Set(method.Func)
	}
	return t
}

func hasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return t.Len() > 0 && hasPointers(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if hasPointers(t.Field(i).Type) {
				return true
			}
		}
		return false
	default:
		return t.Kind() > reflect.Complex128
	}
}
