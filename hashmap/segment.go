package hashmap

import (
	"fmt"
	"math"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/dima/dima"
)

// A segment holds the keys of a range of positions, in one array: this header, a
// control word for each group of slots, and the slots. A small entry of a fixed size
// lies in its slot. Any other lies in a log after the slots, which hold offsets; a
// deleted one stays there until the segment is built again.
//
// The control words lie together so that they stay in the processor's cache. A key
// that is missing is then ruled out with no read from memory.
type segment struct {
	array     dima.Slice[byte]
	size      uint32 // of the array
	first     uint32 // its lowest position
	depth     uint32 // its range is positions >> depth
	groups    uint32
	count     uint32
	mostCount uint32
	logBytes  uint32 // of the entries that are not deleted
	logEnd    uint32 // from the first control word, as every offset is
	layout    layout
	_         uint32
}

// A layout is the size of an entry that lies in its slot, or else logged.
type layout int32

const logged layout = -1

func (l layout) slotBytes() uint32 {
	if l == logged {
		return 4
	}
	return uint32(l)
}

func (l layout) groupBytes() uint64 { return 8 + groupSlots*uint64(l.slotBytes()) }

// A control word has a tag for each slot of its group, which is 0 or seven bits of the
// hash and a high bit. Above those it counts the entries that found the group full,
// and went on to a later one.
type control uint64

const (
	groupSlots    = 7
	tagLowBits    = 0x01010101010101
	tagHighBits   = 0x80808080808080
	onePassed     = 1 << 56
	passedForGood = 0xff * onePassed // a count this high is no longer kept

	// Slots are at most four fifths full, so five groups take this many entries.
	entriesInFiveGroups = 4 * groupSlots

	headerBytes  = uint64(unsafe.Sizeof(segment{}))
	leastSegment = 256
)

func tagOf(hash uint64) control { return control(hash&0x7f | 0x80) }

// home returns the group where the search for a hash begins.
func home(hash uint64, groups uint32) uint32 {
	return uint32(uint64(uint32(hash)>>7) * uint64(groups) >> 25)
}

func after(group, groups uint32) uint32 {
	if group+1 == groups {
		return 0
	}
	return group + 1
}

// matches has a high bit for each slot that has the tag, and rarely for another that is in use.
func (c control) matches(tag control) control {
	differences := c ^ tag*tagLowBits
	return (differences - tagLowBits) &^ differences & tagHighBits
}

// lowest returns the first slot that has a high bit.
func (c control) lowest() uint32 { return uint32(bits.TrailingZeros64(uint64(c))) / 8 }

func (s *segment) at(offset uint32) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(s), uintptr(headerBytes)+uintptr(offset))
}

func (s *segment) control(group uint32) *control { return (*control)(s.at(8 * group)) }

// slot and entry take the segment's groups and layout, so that a look-up need not read its header.
func (s *segment) slot(groups uint32, l layout, index uint32) unsafe.Pointer {
	return s.at(8*groups + index*l.slotBytes())
}

func (s *segment) entry(groups uint32, l layout, index uint32) unsafe.Pointer {
	slot := s.slot(groups, l, index)
	if l == logged {
		return s.at(*(*uint32)(slot))
	}
	return slot
}

// preload reads both ends of a group's slots. Their place does not depend on the control
// word, so a processor that expects a match fetches them while it waits for that.
// Go has no prefetch, but it never drops an atomic load.
func (s *segment) preload(groups uint32, l layout, group uint32) {
	if l == logged {
		slots := (*[groupSlots]uint32)(s.slot(groups, l, group*groupSlots))
		atomic.LoadUint32(&slots[0])
		atomic.LoadUint32(&slots[groupSlots-1])
	}
}

// A load is what a segment must hold.
type load struct {
	layout          layout
	count, logBytes uint64
}

func (s *segment) load() load { return load{s.layout, uint64(s.count), uint64(s.logBytes)} }

func (l load) plus(other load) load {
	return load{l.layout, l.count + other.count, l.logBytes + other.logBytes}
}

// fixedBytes is the header, with room to round the number of groups up and to align the log.
func (l load) fixedBytes() uint64 { return headerBytes + 2*l.layout.groupBytes() + 8 }

// tight is the least that holds the load, the fixed bytes aside.
func (l load) tight() uint64 { return l.logBytes + l.count*l.layout.groupBytes()*5/entriesInFiveGroups }

// size is the power of two that holds the load, with a fifth or more to spare.
func (l load) size() uint64 {
	return max(leastSegment, uint64(1)<<bits.Len64(l.fixedBytes()+l.tight()*5/4-1))
}

// groupsIn shares an array between slots and log as the load does.
func (l load) groupsIn(size uint64) uint32 {
	share := float64(l.tight()-l.logBytes) / float64(max(l.tight(), 1))
	return uint32(float64(size-l.fixedBytes())*share/float64(l.layout.groupBytes())) + 2
}

// newSegment returns an empty segment, which is in no directory.
func newSegment(heap *dima.Heap, l layout, size uint64, groups, first, depth uint32) (*segment, error) {
	if size > math.MaxInt32 {
		return nil, fmt.Errorf("%w: neighbouring entries come to more than 1 GiB", dima.ErrLimit)
	}
	array, err := dima.NewSlice[byte](heap, int(size))
	if err != nil {
		return nil, err
	}
	s := segmentIn(array)
	*s = segment{array: array, size: uint32(size), first: first, depth: depth, layout: l}
	s.reset(groups)
	return s, nil
}

func segmentIn(array dima.Slice[byte]) *segment { return (*segment)(unsafe.Pointer(&array.Get()[0])) }

// reset empties a segment whose control words are zero.
func (s *segment) reset(groups uint32) {
	s.groups, s.count, s.mostCount = groups, 0, uint32(uint64(groups)*entriesInFiveGroups/5)
	s.logBytes, s.logEnd = 0, (groups*uint32(s.layout.groupBytes())+7)&^7
}

// free does nothing for nil.
func (s *segment) free() {
	if s != nil {
		s.array.Release()
	}
}

// hasRoom takes the bytes that an entry needs in the log.
func (s *segment) hasRoom(logBytes uint64) bool {
	return s.count < s.mostCount && headerBytes+uint64(s.logEnd)+logBytes <= uint64(s.size)
}

func (s *segment) isSparse() bool { return s.load().tight() < uint64(s.size)/5 }

// add returns room for an entry whose key is not yet there. The segment has that room.
func (s *segment) add(hash, logBytes uint64) unsafe.Pointer {
	group := home(hash, s.groups)
	c := s.control(group)
	for ; ^*c&tagHighBits == 0; c = s.control(group) {
		if *c < passedForGood {
			*c += onePassed
		}
		group = after(group, s.groups)
	}
	free := (^*c & tagHighBits).lowest()
	*c |= tagOf(hash) << (free * 8 % 64)
	s.count++
	slot := s.slot(s.groups, s.layout, group*groupSlots+free)
	if s.layout != logged {
		return slot
	}
	offset := s.logEnd
	*(*uint32)(slot) = offset
	s.logBytes += uint32(logBytes)
	s.logEnd += uint32(logBytes)
	return s.at(offset)
}

// remove takes out the entry at an index.
func (s *segment) remove(hash uint64, index uint32, logBytes uint64) {
	for group := home(hash, s.groups); group != index/groupSlots; group = after(group, s.groups) {
		if c := s.control(group); *c < passedForGood {
			*c -= onePassed
		}
	}
	*s.control(index / groupSlots) &^= 0xff << (index % groupSlots * 8)
	s.count--
	s.logBytes -= uint32(logBytes)
}

// entries yields each entry. The loop must not change the segment.
func (s *segment) entries(yield func(entry unsafe.Pointer) bool) {
	for group := range s.groups {
		for used := *s.control(group) & tagHighBits; used != 0; used &= used - 1 {
			if !yield(s.entry(s.groups, s.layout, group*groupSlots+used.lowest())) {
				return
			}
		}
	}
}

// takeEach forgets each entry and then lends it to use, for a segment that is about to be freed.
func (s *segment) takeEach(use func(entry unsafe.Pointer)) {
	for group := range s.groups {
		for c := s.control(group); *c&tagHighBits != 0; {
			slot := (*c & tagHighBits).lowest()
			*c &^= 0xff << (slot * 8)
			use(s.entry(s.groups, s.layout, group*groupSlots+slot))
		}
	}
}

// copyTo returns a copy to read, in Go memory that it reuses or replaces.
func (s *segment) copyTo(memory *[]uint64) *segment {
	// The extra word keeps even an empty last key inside the copy.
	words := unsafe.Slice((*uint64)(unsafe.Pointer(s)), (headerBytes+uint64(s.logEnd)+7)/8)
	*memory = append(append((*memory)[:0], words...), 0)
	return (*segment)(unsafe.Pointer(unsafe.SliceData(*memory)))
}
