package dima

import (
	"fmt"
	"reflect"
	"unsafe"
)

// libraryVersion is the DIMA_VERSION that the mirrored structs belong to.
const libraryVersion = 100

type layoutEntry struct {
	name  string
	value uintptr
}

// layout lists what Go assumes of C, in the order of dima_layout_entry.
func layout() []layoutEntry {
	entries := []layoutEntry{
		{"indexShift", indexShift}, {"stampShift", stampShift}, {"countMask", countMask},
		{"slotShared", slotShared}, {"slotWeak", slotWeak}, {"slotDying", slotDying}, {"slotFree", slotFree},
		{"firstOffset", firstOffset},
		{"modeShared", modeShared}, {"modeWatched", modeWatched}, {"modeClosing", modeClosing},
		{"modeDrop", modeDrop}, {"modeZero", modeZero}, {"modeNoSpare", modeNoSpare},
		{"rewindLeap", rewindLeap}, {"tableStride", tableStride}, {"offsetBits", offsetBits},
		{"cacheBucketBits", cacheBucketBits},
		{"remoteFence", map[bool]uintptr{true: 1}[remoteFence]},
		{"fineSizes", fineSizes}, {"coarseSizes", coarseSizes}, {"maxSize", maxSize}, {"maxAlign", maxAlign},
		{"recordGo", recordGo}, {"statusUnsupported", uintptr(statusUnsupported)}, {"overflow", uintptr(overflow)},
		{"size of slot", unsafe.Sizeof(slot{})},
	}
	for _, mirror := range []reflect.Type{
		reflect.TypeFor[block](), reflect.TypeFor[spareBudget](), reflect.TypeFor[head](), reflect.TypeFor[cache](),
		reflect.TypeFor[heap](), reflect.TypeFor[stack](), reflect.TypeFor[dropRecord](), reflect.TypeFor[cut](),
		reflect.TypeFor[Marker](), reflect.TypeFor[cursor](), reflect.TypeFor[Stats](), reflect.TypeFor[host](),
		reflect.TypeFor[headOptions](), reflect.TypeFor[heapOptions](), reflect.TypeFor[stackOptions](),
	} {
		for i := range mirror.NumField() {
			field := mirror.Field(i)
			name := mirror.Name() + "." + field.Name
			entries = append(entries, layoutEntry{"offset of " + name, field.Offset}, layoutEntry{"size of " + name, field.Type.Size()})
		}
	}
	return entries
}

// compareLibrary reports the first way in which the C library is not the one
// that Go mirrors. It touches no shared struct.
func compareLibrary() error {
	if version := cVersion(); version != libraryVersion {
		return fmt.Errorf("its version is %s, not %s", formatVersion(version), formatVersion(libraryVersion))
	}
	entries := layout()
	if count := cLayoutEntry(0); count != uintptr(len(entries)) {
		return fmt.Errorf("its struct layout differs: %d entries, not %d", count, len(entries))
	}
	for i, entry := range entries {
		if value := cLayoutEntry(uintptr(i + 1)); value != entry.value {
			return fmt.Errorf("its struct layout differs: %s is %d, not %d", entry.name, value, entry.value)
		}
	}
	return nil
}

func formatVersion(version int) string {
	return fmt.Sprintf("%d.%d.%d", version/10000, version/100%100, version%100)
}
