package hashmap

import (
	"fmt"
	"math"
	"math/bits"
	"unsafe"

	"github.com/dima/dima"
)

// A segment is one array: this header, then buckets, then a log of entries. It holds
// the keys of a range of positions. A deleted entry stays in the log until the
// segment is built again.
type segment struct {
	array     dima.Slice[byte]
	first     uint32 // its lowest position
	depth     uint32 // its range is positions >> depth
	buckets   uint32
	count     uint32
	mostCount uint32
	liveBytes uint32
	logEnd    uint32 // from the first bucket, as every offset is
	logLimit  uint32
	size      uint32 // of the array
	_         [20]byte
}

// A bucket is half a cache line. Its control word has a tag for each slot, which is
// 0 or seven bits of the hash and a high bit. Above those it counts the entries that
// found the bucket full, and went on to a later one.
type bucket struct {
	control uint64
	offsets [bucketSlots]uint32
}

const (
	bucketSlots   = 6
	bucketBytes   = 32
	tagLowBits    = 0x010101010101
	tagHighBits   = 0x808080808080
	onePassed     = 1 << 48
	passedForGood = 0xffff * onePassed // a count this high is no longer kept

	// Buckets are at most four fifths full, so an entry costs this many thirds of a byte in them.
	bucketThirdsPerEntry = 20

	headerBytes  = uint64(unsafe.Sizeof(segment{}))
	fixedBytes   = headerBytes + 16 + 2*bucketBytes // with room to align the buckets, and to round their number up
	leastSegment = 256
)

func tagOf(hash uint64) uint64 { return hash&0x7f | 0x80 }

// home returns the bucket where the search for a hash begins.
func home(hash uint64, buckets uint32) uint32 {
	return uint32(uint64(uint32(hash)>>7) * uint64(buckets) >> 25)
}

func after(index, buckets uint32) uint32 {
	if index+1 == buckets {
		return 0
	}
	return index + 1
}

// matches has a high bit for each slot that has the tag, and rarely for another that is in use.
func (b *bucket) matches(tag uint64) uint64 {
	differences := b.control ^ tag*tagLowBits
	return (differences - tagLowBits) &^ differences & tagHighBits
}

func lowestSlot(highBits uint64) uint { return uint(bits.TrailingZeros64(highBits)) / 8 }

func (b *bucket) offset(slot uint) uint32 {
	return *(*uint32)(unsafe.Add(unsafe.Pointer(&b.offsets), slot*4))
}

func (s *segment) at(offset uint32) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(s), uintptr(headerBytes)+uintptr(offset))
}

func (s *segment) bucket(index uint32) *bucket { return (*bucket)(s.at(index * bucketBytes)) }

// A load is what a segment must hold.
type load struct{ count, bytes uint64 }

func (s *segment) load() load { return load{uint64(s.count), uint64(s.liveBytes)} }

func (l load) plus(other load) load { return load{l.count + other.count, l.bytes + other.bytes} }

// tight is the least that holds the load, the fixed bytes aside.
func (l load) tight() uint64 { return l.bytes + (l.count*bucketThirdsPerEntry+2)/3 }

// size is the power of two that holds the load, with a fifth or more to spare.
func (l load) size() uint64 {
	return max(leastSegment, uint64(1)<<bits.Len64(fixedBytes+l.tight()*5/4-1))
}

// bucketsIn shares an array between buckets and log as the load does.
func (l load) bucketsIn(size uint64) uint32 {
	share := float64(l.count*bucketThirdsPerEntry) / 3 / float64(max(l.tight(), 1))
	return uint32(float64(size-fixedBytes)*share)/bucketBytes + 2
}

// newSegment returns an empty segment, which is in no directory.
func newSegment(heap *dima.Heap, size uint64, buckets, first, depth uint32) (*segment, error) {
	if size > math.MaxInt32 {
		return nil, fmt.Errorf("%w: neighbouring entries come to more than 1 GiB", dima.ErrLimit)
	}
	array, err := dima.NewSlice[byte](heap, int(size))
	if err != nil {
		return nil, err
	}
	s := segmentIn(array)
	*s = segment{array: array, first: first, depth: depth, size: uint32(size)}
	s.reset(buckets)
	return s, nil
}

// segmentIn returns the header, which lies where it aligns the buckets.
func segmentIn(array dima.Slice[byte]) *segment {
	start := unsafe.Pointer(unsafe.SliceData(array.Get()))
	return (*segment)(unsafe.Add(start, -uintptr(start)%bucketBytes))
}

// reset empties a segment whose buckets are zero.
func (s *segment) reset(buckets uint32) {
	s.buckets, s.count, s.mostCount, s.liveBytes = buckets, 0, uint32(uint64(buckets)*bucketSlots*4/5), 0
	s.logEnd, s.logLimit = buckets*bucketBytes, s.size-uint32(headerBytes)-16
}

// free does nothing for nil.
func (s *segment) free() {
	if s != nil {
		s.array.Release()
	}
}

func (s *segment) hasRoom(size uint64) bool {
	return s.count < s.mostCount && size <= uint64(s.logLimit-s.logEnd)
}

func (s *segment) isSparse() bool { return s.load().tight() < uint64(s.size)/5 }

// add returns room for an entry whose key is not yet there. The segment has that room.
func (s *segment) add(hash, size uint64) unsafe.Pointer {
	index := home(hash, s.buckets)
	b := s.bucket(index)
	for ; ^b.control&tagHighBits == 0; b = s.bucket(index) {
		if b.control < passedForGood {
			b.control += onePassed
		}
		index = after(index, s.buckets)
	}
	slot, offset := lowestSlot(^b.control&tagHighBits), s.logEnd
	b.control |= tagOf(hash) << (slot * 8 % 64)
	b.offsets[slot] = offset
	s.count++
	s.liveBytes += uint32(size)
	s.logEnd += uint32(size)
	return s.at(offset)
}

// remove takes out an entry that was found.
func (s *segment) remove(at location, size uint64) {
	for index := home(at.hash, s.buckets); index != at.bucket; index = after(index, s.buckets) {
		if b := s.bucket(index); b.control < passedForGood {
			b.control -= onePassed
		}
	}
	s.bucket(at.bucket).control &^= 0xff << (at.slot * 8 % 64)
	s.count--
	s.liveBytes -= uint32(size)
}

// entries yields each entry. The loop must not change the segment.
func (s *segment) entries(yield func(entry unsafe.Pointer) bool) {
	for index := range s.buckets {
		b := s.bucket(index)
		for used := b.control & tagHighBits; used != 0; used &= used - 1 {
			if !yield(s.at(b.offset(lowestSlot(used)))) {
				return
			}
		}
	}
}

// takeEach forgets each entry and then lends it to use, for a segment that is about to be freed.
func (s *segment) takeEach(use func(entry unsafe.Pointer)) {
	for ; s.buckets > 0; s.buckets-- {
		for b := s.bucket(s.buckets - 1); b.control&tagHighBits != 0; {
			slot := lowestSlot(b.control & tagHighBits)
			b.control &^= 0xff << (slot * 8)
			use(s.at(b.offset(slot)))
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
