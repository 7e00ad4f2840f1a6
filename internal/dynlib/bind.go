package dynlib

import (
	"fmt"
	"runtime"
	"unsafe"
)

// Symbols lists the functions that a program has bound.
type Symbols []*symbol

type symbol struct {
	name    string
	address uintptr
}

// Resolve finds each function in a library. None may be called before.
func (s Symbols) Resolve(library Library) error {
	for _, each := range s {
		if each.address = library.Symbol(each.name); each.address == 0 {
			return fmt.Errorf("it is not libdima: it has no %s", each.name)
		}
	}
	return nil
}

// Bind0 to Bind5 return a C function as a Go one. Its result and arguments are
// integers, booleans or pointers. What a pointer points to escapes to the heap.
func Bind0[R any](s *Symbols, name string) func() R {
	call := Bind5[R, uintptr, uintptr, uintptr, uintptr, uintptr](s, name)
	return func() R { return call(0, 0, 0, 0, 0) }
}

func Bind1[R, A any](s *Symbols, name string) func(A) R {
	call := Bind5[R, A, uintptr, uintptr, uintptr, uintptr](s, name)
	return func(a A) R { return call(a, 0, 0, 0, 0) }
}

func Bind2[R, A, B any](s *Symbols, name string) func(A, B) R {
	call := Bind5[R, A, B, uintptr, uintptr, uintptr](s, name)
	return func(a A, b B) R { return call(a, b, 0, 0, 0) }
}

func Bind3[R, A, B, C any](s *Symbols, name string) func(A, B, C) R {
	call := Bind5[R, A, B, C, uintptr, uintptr](s, name)
	return func(a A, b B, c C) R { return call(a, b, c, 0, 0) }
}

func Bind4[R, A, B, C, D any](s *Symbols, name string) func(A, B, C, D) R {
	call := Bind5[R, A, B, C, D, uintptr](s, name)
	return func(a A, b B, c C, d D) R { return call(a, b, c, d, 0) }
}

// Bind5 serves the others too: wherever libraries load, a function ignores extra arguments.
func Bind5[R, A, B, C, D, E any](s *Symbols, name string) func(A, B, C, D, E) R {
	function := &symbol{name: name}
	*s = append(*s, function)
	return func(a A, b B, c C, d D, e E) R {
		result := call(function.address, word(a), word(b), word(c), word(d), word(e))
		runtime.KeepAlive(a)
		runtime.KeepAlive(b)
		runtime.KeepAlive(c)
		runtime.KeepAlive(d)
		runtime.KeepAlive(e)
		return *(*R)(unsafe.Pointer(&result)) // these platforms are little-endian
	}
}

// A goroutine's stack may move before C runs, so what C is pointed to must not lie there.
// Storing it here, which never happens, makes the compiler put it on the heap.
var escape struct {
	happens bool
	value   any
}

func word[T any](v T) (w uintptr) {
	if escape.happens {
		escape.value = v
	}
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&w)), unsafe.Sizeof(w)), unsafe.Slice((*byte)(unsafe.Pointer(&v)), unsafe.Sizeof(v)))
	return w
}
