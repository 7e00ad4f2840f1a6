package dima

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unsafe"
)

// contents is what a walk over a type's fields found.
type contents struct {
	pointer   *finding  // the first pointer of any kind
	goPointer *finding  // the first that could not be a C pointer
	dropper   *finding  // the first field that is a Dropper and not borrowed
	owner     *finding  // the first Ref, Slice or Handle that is not borrowed
	owned     []uintptr // the offsets of all of those
	gaps      []gap
}

type finding struct {
	path string // from the walked type, such as ".items[0].name"
	t    reflect.Type
}

// A gap is padding, which Go's own stores may skip or fill with stale bytes.
type gap struct{ offset, size uintptr }

func contentsOf(t reflect.Type) contents {
	self := &finding{t: t}
	switch t.Kind() {
	case reflect.Pointer, reflect.UnsafePointer:
		return contents{pointer: self}
	case reflect.String, reflect.Slice, reflect.Map, reflect.Interface, reflect.Func, reflect.Chan:
		return contents{pointer: self, goPointer: self}
	case reflect.Array:
		return arrayContents(t)
	case reflect.Struct:
		if t == reflect.TypeFor[time.Time]() {
			return contents{pointer: self, goPointer: self}
		}
		if isCounted(t) {
			return contents{owner: self, owned: []uintptr{0}}
		}
		return structContents(t)
	default:
		return contents{}
	}
}

// isCounted reports whether t is a Ref, Slice or Handle.
func isCounted(t reflect.Type) bool {
	return t.NumField() == 2 && (t.Field(1).Type == reflect.TypeFor[ref]() || t.Field(1).Type == reflect.TypeFor[handleID]())
}

func arrayContents(t reflect.Type) contents {
	var c contents
	if t.Len() == 0 {
		return c
	}
	element := fieldContents(t.Elem())
	c.addFindings(element, "[0]")
	for i := 0; i < t.Len() && len(element.owned)+len(element.gaps) > 0; i++ {
		c.addOffsets(element, uintptr(i)*t.Elem().Size())
	}
	return c
}

func structContents(t reflect.Type) contents {
	var c contents
	var end uintptr
	for i := range t.NumField() {
		field := t.Field(i)
		inner := fieldContents(field.Type)
		if field.Tag.Get("dima") == "borrowed" {
			inner.dropper, inner.owner, inner.owned = nil, nil, nil
		}
		c.addFindings(inner, "."+field.Name)
		if field.Name != "_" {
			c.addGap(end, field.Offset)
			c.addOffsets(inner, field.Offset)
			end = field.Offset + field.Type.Size()
		}
	}
	c.addGap(end, t.Size())
	return c
}

func fieldContents(t reflect.Type) contents {
	c := contentsOf(t)
	if isDropper(t) {
		c.dropper = &finding{t: t}
	}
	return c
}

func (c *contents) addFindings(inner contents, step string) {
	under := func(f *finding) *finding {
		if f == nil {
			return nil
		}
		return &finding{step + f.path, f.t}
	}
	c.pointer = cmp.Or(c.pointer, under(inner.pointer))
	c.goPointer = cmp.Or(c.goPointer, under(inner.goPointer))
	c.dropper = cmp.Or(c.dropper, under(inner.dropper))
	c.owner = cmp.Or(c.owner, under(inner.owner))
}

func (c *contents) addOffsets(inner contents, base uintptr) {
	for _, offset := range inner.owned {
		c.owned = append(c.owned, base+offset)
	}
	for _, g := range inner.gaps {
		c.gaps = append(c.gaps, gap{base + g.offset, g.size})
	}
}

// addGap splits the padding into pieces that one aligned store clears.
func (c *contents) addGap(from, to uintptr) {
	for from < to {
		size := uintptr(8)
		for from%size != 0 || size > to-from {
			size /= 2
		}
		c.gaps = append(c.gaps, gap{from, size})
		from += size
	}
}

func (c *contents) clearGaps(value unsafe.Pointer) {
	for _, g := range c.gaps {
		switch p := unsafe.Add(value, g.offset); g.size {
		case 4:
			*(*[4]byte)(p) = [4]byte{}
		case 2:
			*(*[2]byte)(p) = [2]byte{}
		case 1:
			*(*byte)(p) = 0
		default:
			*(*[8]byte)(p) = [8]byte{}
		}
	}
}

// A placement is where, and how, a type is to be allocated.
type placement struct {
	hasDrop   bool
	counted   bool // in a pool or heap
	cPointers bool
}

// refusal returns why the type called name may not be placed so, or nil.
func (c *contents) refusal(name string, p placement) error {
	pointer := c.pointer
	if p.cPointers {
		pointer = c.goPointer
	}
	if pointer != nil {
		return fmt.Errorf("%w: %s%s is %s; %s", ErrGoPointer, name, pointer.path, pointer.t, replacementFor(pointer.t))
	}
	needy := c.dropper
	if p.counted {
		needy = cmp.Or(needy, c.owner)
	}
	if needy != nil && !p.hasDrop {
		return fmt.Errorf("%w: %s%s is %s, which nothing would %s; add a Drop, or put it in a field tagged `dima:\"borrowed\"`",
			ErrNeedsDrop, name, needy.path, needy.t, cleanupFor(needy.t))
	}
	return nil
}

func replacementFor(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct:
		return "store its UnixNano as an int64, or use a Handle[time.Time]"
	case reflect.String:
		return "use a byte array, a Slice[byte] from a Heap, a Span[byte] on a Stack, or a Handle[string]"
	case reflect.Slice:
		return "use an array, a Slice from a Heap, a Span on a Stack, or a Handle"
	case reflect.Pointer, reflect.UnsafePointer:
		return "use a Ref or Weak into a Pool, a Ptr on a Stack, a Handle for a Go value, or PoolOptions.CPointers for C memory"
	default:
		return "use a Handle"
	}
}

func cleanupFor(t reflect.Type) string {
	switch {
	case isDropper(t):
		return "drop"
	case strings.HasPrefix(t.Name(), "Handle["):
		return "delete"
	default:
		return "release"
	}
}
