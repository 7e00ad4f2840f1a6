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
	groups  uint32
}

func (d *directory) depth() uint32 { return 32 - d.shift }

func (d *directory) entryAt(position uint32) *directoryEntry {
	index := uintptr(uint64(position) >> (d.shift % 64)) // within bounds by the shift
	return (*directoryEntry)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(d.entries)), index*unsafe.Sizeof(directoryEntry{})))
}

func (e *directoryEntry) get() *segment { return *(**segment)(unsafe.Pointer(&e.segment)) }

func (d *directory) segmentAt(position uint32) *segment { return d.entryAt(position).get() }

func (d *directory) segmentOf(hash uint64) *segment { return d.segmentAt(positionOf(hash)) }

// point leads the entries of s's range to it.
func (d *directory) point(s *segment) {
	entries := d.entries[uint64(s.first)>>d.shift:][:1<<(d.depth()-s.depth)]
	for i := range entries {
		entries[i] = directoryEntry{uintptr(unsafe.Pointer(s)), s.groups}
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

// find returns a key's entry, or nil, with its hash and the index of its slot. It needs a directory.
func (m *Map[K, V]) find(key K) (entry unsafe.Pointer, hash uint64, index uint32) {
	var first, last uint64
	short := m.codec.hasStrings() && isShort(stringOf(&key))
	switch {
	case short:
		first, last = endsOf(stringOf(&key))
		hash = m.codec.hashWords(first, last, len(stringOf(&key)))
	case m.codec.hasStrings():
		hash = m.codec.hashString(stringOf(&key))
	case m.codec.hasWords():
		hash = m.codec.hashWord(wordOf(key))
	default:
		hash = m.codec.hashOther(key)
	}
	e := m.directory.entryAt(positionOf(hash))
	s, groups := e.get(), e.groups
	for group, left := home(hash, groups), groups; left > 0; group, left = after(group, groups), left-1 {
		c := *s.control(group)
		for matches := c.matches(tagOf(hash)); matches != 0; matches &= matches - 1 {
			s.preload(groups, m.codec.layout(), group)
			index = group*groupSlots + matches.lowest()
			entry = s.entry(groups, m.codec.layout(), index)
			if short {
				if stored := stringAt[V](entry); len(stored) == len(stringOf(&key)) {
					if storedFirst, storedLast := endsOf(stored); storedFirst == first && storedLast == last {
						return entry, hash, index
					}
				}
			} else if m.codec.hasStrings() {
				if stringAt[V](entry) == stringOf(&key) {
					return entry, hash, index
				}
			} else if (*fixedEntry[K, V])(entry).key == key {
				return entry, hash, index
			}
		}
		if c < onePassed {
			break
		}
	}
	return nil, hash, index
}
