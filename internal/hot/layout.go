package hot

import (
	"reflect"
	"unsafe"
)

// Version is the DIMA_VERSION that the mirrored structs belong to.
const Version = 200

// A Status is a dima_status_t.
type Status uint32

const (
	OK Status = iota
	NoMemory
	Limit
	Full
	Invalid
)

// The structs below only pass between the languages. Their fields are in C's order.

type Stats struct{ Live, LiveBytes, HeldBytes, Allocators int }

type Host struct {
	Trampoline uintptr
	Table      *Table
	Handle     uint32
	Drops      bool
	Watched    bool
	Fills      bool
}

type HeadOptions struct {
	Name          *byte
	DefaultValue  *byte
	TypeSize      uintptr
	Align         uintptr
	LimitBytes    uintptr
	SpareBytes    uintptr
	_, _          uintptr // a C drop and its context
	Backing       uintptr
	Shared        bool
	ZeroOnRelease bool
}

type HeapOptions struct {
	LimitBytes uintptr
	Backing    uintptr
	Unshared   bool
}

type StackOptions struct {
	Capacity   uintptr
	LimitBytes uintptr
	Backing    uintptr
	Grow       bool
}

// A Cursor is where a walk over a shared head stands, and an Evacuation where one of those does.
type (
	Cursor     [3]uintptr
	Evacuation [3]uintptr
)

// A LayoutEntry is one thing that Go assumes of C.
type LayoutEntry struct {
	Name  string
	Value uintptr
}

// Layout lists them all, in the order of dima_layout_entry.
func Layout() []LayoutEntry {
	entries := []LayoutEntry{
		{"indexShift", indexShift}, {"stampShift", stampShift}, {"MaxCount", MaxCount},
		{"slotShared", slotShared}, {"slotWeak", slotWeak}, {"slotDying", slotDying}, {"slotFree", slotFree},
		{"ModeShared", ModeShared}, {"ModeDrop", ModeDrop}, {"ModeZero", ModeZero}, {"ModeHeap", ModeHeap},
		{"useInside", useInside}, {"useLent", useLent}, {"noticeStopped", noticeStopped},
		{"firstOffset", firstOffset}, {"tableStride", tableStride}, {"offsetBits", offsetBits}, {"LeastToken", LeastToken},
		{"SizeBits", SizeBits}, {"MaxSize", MaxSize}, {"MaxAlign", MaxAlign}, {"recordGo", recordGo},
		{"Invalid", uintptr(Invalid)}, {"Overflow", uintptr(Overflow)},
		{"size of Slot", unsafe.Sizeof(Slot{})}, {"size of Evacuation", unsafe.Sizeof(Evacuation{})},
		{"size of Cursor", unsafe.Sizeof(Cursor{})},
	}
	for _, mirror := range []reflect.Type{
		reflect.TypeFor[Table](), reflect.TypeFor[Block](), reflect.TypeFor[tokens](), reflect.TypeFor[Cache](),
		reflect.TypeFor[list](), reflect.TypeFor[Head](), reflect.TypeFor[Heap](), reflect.TypeFor[Stack](),
		reflect.TypeFor[Record](), reflect.TypeFor[reset](), reflect.TypeFor[Marker](), reflect.TypeFor[Stats](),
		reflect.TypeFor[Host](), reflect.TypeFor[HeadOptions](), reflect.TypeFor[HeapOptions](), reflect.TypeFor[StackOptions](),
	} {
		for i := range mirror.NumField() {
			field := mirror.Field(i)
			name := mirror.Name() + "." + field.Name
			entries = append(entries, LayoutEntry{"offset of " + name, field.Offset}, LayoutEntry{"size of " + name, field.Type.Size()})
		}
	}
	return entries
}
