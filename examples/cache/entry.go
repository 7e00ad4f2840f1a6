package main

import (
	"unsafe"

	"github.com/dima/dima"
)

// An entry is one array: a header, the key and the value. So whatever the heap
// asks the cache to move is an entry.
type entry = dima.Slice[byte]

type header struct {
	newer, older entry // borrowed: the index holds the count
	keyLen       uint32
	listed       bool // false once it is removed, while readers may still hold it
	wasRead      bool
}

const headerBytes = int(unsafe.Sizeof(header{}))

func headerOf(bytes []byte) *header { return (*header)(unsafe.Pointer(&bytes[0])) }

// keyOf returns the key in place, so it is valid as long as bytes is.
func keyOf(bytes []byte) string {
	key := bytes[headerBytes:][:headerOf(bytes).keyLen]
	return unsafe.String(unsafe.SliceData(key), len(key))
}

func valueOf(bytes []byte) []byte { return bytes[headerBytes+int(headerOf(bytes).keyLen):] }

// A list holds entries from the most recently used to the least.
type list struct{ newest, oldest entry }

// point makes the neighbours that h names lead to other entries.
func (l *list) point(h *header, fromNewer, fromOlder entry) {
	if h.newer.IsNil() {
		l.newest = fromNewer
	} else {
		headerOf(h.newer.Get()).older = fromNewer
	}
	if h.older.IsNil() {
		l.oldest = fromOlder
	} else {
		headerOf(h.older.Get()).newer = fromOlder
	}
}

func (l *list) pushNewest(e entry) {
	h := headerOf(e.Get())
	h.newer, h.older, h.listed = entry{}, l.newest, true
	l.point(h, e, e)
}

func (l *list) remove(e entry) {
	h := headerOf(e.Get())
	h.listed = false
	l.point(h, h.older, h.newer)
}

// replace puts a copy in the place of its original.
func (l *list) replace(original, duplicate entry) {
	h := headerOf(original.Get())
	h.listed = false
	l.point(h, duplicate, duplicate)
}
