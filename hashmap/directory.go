package hashmap

import (
	"unsafe"

	"github.com/dima/dima"
)

// positions is the size of the space that segments divide among them.
const positions = 1 << 32

// positionOf spreads hashes unevenly, twice as thickly at one end as at the other. So
// segments fill up one after another, and memory does not double when they all split.
func positionOf(hash uint64) uint32 {
	x := hash >> 32
	return uint32(x - (x-x*x>>32)*21>>6)
}

// A directory finds a position's segment by its top bits.
type directory struct {
	entries  []directoryEntry // nil until the map's first Set
	shift    uint32
	array    dima.Slice[directoryEntry]
	segments int
	byDepth  [33]int32 // how many segments have each depth
}

// A directoryEntry repeats what a look-up needs, which saves it a cache miss on the segment's header.
type directoryEntry struct {
	segment uintptr // in C memory
	buckets uint32
}

func (d *directory) depth() uint32 { return 32 - d.shift }

func (d *directory) entryAt(position uint32) *directoryEntry {
	return &d.entries[uint64(position)>>(d.shift%64)]
}

func (e *directoryEntry) get() *segment { return *(**segment)(unsafe.Pointer(&e.segment)) }

func (d *directory) segmentAt(position uint32) *segment { return d.entryAt(position).get() }

func (d *directory) segmentOf(hash uint64) *segment { return d.segmentAt(positionOf(hash)) }

// point leads the entries of s's range to it.
func (d *directory) point(s *segment) {
	entries := d.entries[uint64(s.first)>>d.shift:][:1<<(d.depth()-s.depth)]
	for i := range entries {
		entries[i] = directoryEntry{uintptr(unsafe.Pointer(s)), s.buckets}
	}
}

// add makes s, which is no deeper than the directory, the segment of its range.
func (d *directory) add(s *segment) {
	d.point(s)
	d.segments++
	d.byDepth[s.depth]++
}

// remove frees a segment whose range another takes over.
func (d *directory) remove(s *segment) {
	d.segments--
	d.byDepth[s.depth]--
	s.free()
}

// setDepth gives the directory 2^depth entries. No segment is deeper than that.
func (d *directory) setDepth(heap *dima.Heap, depth uint32) error {
	array, err := dima.NewSlice[directoryEntry](heap, 1<<depth)
	if err != nil {
		return err
	}
	entries := array.Get()
	for i := 0; i < len(entries) && d.entries != nil; i++ {
		entries[i] = *d.entryAt(uint32(uint64(i) << (32 - depth)))
	}
	d.array.Release()
	d.array, d.entries, d.shift = array, entries, 32-depth
	return nil
}

// A location is where a key was looked for. Its entry is nil if the key is not there.
type location struct {
	entry  unsafe.Pointer
	hash   uint64
	bucket uint32
	slot   uint
}

// find needs a directory.
func (m *Map[K, V]) find(key K) location {
	var hash uint64
	if m.codec.hasStrings() {
		hash = m.codec.hashString(stringOf(&key))
	} else {
		hash = m.codec.hashFixed(key)
	}
	e := m.directory.entryAt(positionOf(hash))
	s, index := e.get(), home(hash, e.buckets)
	for range e.buckets {
		b := s.bucket(index)
		for matches := b.matches(tagOf(hash)); matches != 0; matches &= matches - 1 {
			slot := lowestSlot(matches)
			entry := s.at(b.offset(slot))
			if m.codec.hasStrings() {
				if stringAt[V](entry) == stringOf(&key) {
					return location{entry, hash, index, slot}
				}
			} else if (*fixedEntry[K, V])(entry).key == key {
				return location{entry, hash, index, slot}
			}
		}
		if b.control < onePassed {
			break
		}
		index = after(index, e.buckets)
	}
	return location{hash: hash}
}
