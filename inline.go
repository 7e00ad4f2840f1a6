package dima

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// The hot operations, which run on C's structs without a cgo call. Each has a
// twin of the same name in csrc/, where the reasons are given. They come in
// small pieces because the compiler inlines only small functions.

func (s *slot) value() unsafe.Pointer { return unsafe.Add(unsafe.Pointer(s), unsafe.Sizeof(*s)) }

func slotOf(value unsafe.Pointer) *slot {
	return (*slot)(unsafe.Add(value, -int(unsafe.Sizeof(slot{}))))
}

func headerIsLive(header uint64) bool {
	return uint32(header)&^(slotShared|slotWeak)-1 < countMask
}

func headerFreed(header uint64) uint64 { return (header&tagMask + stampStep) | slotFree }

func (b *block) slot(offset uintptr) *slot { return (*slot)(unsafe.Add(b.base, offset)) }

func (b *block) offset(s *slot) uintptr { return uintptr(unsafe.Pointer(s)) - uintptr(b.base) }

func (h *head) blockOf(s *slot) *block { return h.blocks[s.header>>indexShift&indexMask] }

func (h *head) isWorthFilling(b *block) bool { return b == h.front || b.used > b.capacity/8 }

// takeSlot and countTaken are dima_allocate_in_block. takeSlot returns the
// slot's offset and a header that has its tag.
func (b *block) takeSlot(stride uintptr) (offset uintptr, header uint64) {
	if offset = uintptr(b.firstFree); offset != 0 {
		header = b.slot(offset).header
		b.firstFree = uint32(header) & countMask
		return offset, header
	}
	offset = b.untouched
	b.untouched += stride
	return offset, b.freshHeader
}

func (h *head) countTaken(b *block) {
	h.used++
	if b.used++; b.used == b.capacity {
		link(&h.front, b.next)
	}
}

// push reports whether the block must now be relisted.
func (h *head) push(b *block, s *slot) bool {
	s.header |= uint64(b.firstFree)
	b.firstFree = uint32(b.offset(s))
	h.used--
	used := b.used
	b.used = used - 1
	return used == b.capacity || used == 1
}

// swapRecent is the first half of dima_head_keep_recent: the caller pushes the
// older slot, if there is one.
func (h *head) swapRecent(b *block, s *slot) (olderBlock *block, older *slot) {
	olderBlock, older = h.recentBlock, h.recent
	link(&h.recentBlock, b)
	link(&h.recent, s)
	return olderBlock, older
}

func (h *head) keepRecent(b *block, s *slot) {
	if b, s = h.swapRecent(b, s); s != nil && h.push(b, s) {
		h.relist(b)
	}
}

func (h *head) pushFront(b *block) {
	link(&b.next, h.front)
	if b.next != nil {
		link(&b.next.previous, b)
	}
	link(&h.front, b)
}

func (h *head) unlink(b *block) {
	if b == h.front {
		link(&h.front, b.next)
		return
	}
	link(&b.previous.next, b.next)
	if b.next != nil {
		link(&b.next.previous, b.previous)
	}
}

func (h *head) relist(b *block) {
	if b.used+1 == b.capacity {
		h.pushFront(b)
	}
	if b.used == 0 {
		h.unlink(b)
		b.rewind()
		if !h.keepSpare(b) {
			cBlockDiscard(h, b)
		}
	}
}

func (b *block) rewind() {
	b.firstFree = 0
	b.untouched = firstOffset
	b.freshHeader += rewindLeap * stampStep
}

func (h *head) keepSpare(b *block) bool {
	budget := h.budget
	if b.spareCost != 0 && budget.bytes+b.spareCost > budget.limit && (!budget.keepsOne || budget.bytes != 0) {
		return false
	}
	budget.bytes += b.spareCost
	link(&b.next, h.spares)
	link(&h.spares, b)
	return true
}

func (h *head) popSpare() *block {
	b := h.spares
	link(&h.spares, b.next)
	h.budget.bytes -= b.spareCost
	return b
}

// A shared head's caches belong to the scheduler's processors. While a
// goroutine is pinned, no other runs on its processor; it must not block, panic
// or call C. sync.Pool works the same way, and the runtime keeps these two
// linkable for packages like this one.

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

const (
	isX86       = runtime.GOARCH == "amd64" || runtime.GOARCH == "386"
	remoteFence = isX86 && (runtime.GOOS == "linux" || runtime.GOOS == "android")
)

func (h *head) findCache(owner uintptr) *cache {
	bucket := &h.caches[uint64(owner)*0x9e3779b97f4a7c15>>(64-cacheBucketBits)]
	c := (*cache)(atomic.LoadPointer((*unsafe.Pointer)(unsafe.Pointer(bucket))))
	for c != nil && c.owner != owner {
		c = c.next
	}
	return c
}

// enter returns c, or nil if c is nil or may not be used now.
func (c *cache) enter() *cache {
	if c == nil || atomic.LoadUint32(&c.busy) != 0 {
		return nil
	}
	if remoteFence {
		c.busy = 1
	} else {
		atomic.StoreUint32(&c.busy, 1)
	}
	if atomic.LoadUint32(&c.stopped) != 0 {
		c.leave()
		return nil
	}
	return c
}

func (c *cache) leave() {
	if isX86 { // where every store is a release, and Go's atomic one a costly fence
		c.busy = 0
	} else {
		atomic.StoreUint32(&c.busy, 0)
	}
}

func (c *cache) at(index uintptr) **slot {
	return (**slot)(unsafe.Add(unsafe.Pointer(c.slots), index*wordSize))
}

func (c *cache) pop(bytes uintptr) *slot {
	c.count--
	c.liveBytes += bytes
	return *c.at(c.count)
}

func (c *cache) push(s *slot, bytes uintptr) {
	link(c.at(c.count), s)
	c.count++
	c.liveBytes -= bytes
}

func (h *head) takeShared(bytes uintptr) (*slot, status) {
	var s *slot
	owner := uintptr(procPin())
	if c := h.findCache(owner).enter(); c != nil && c.count > 0 {
		s = c.pop(bytes)
		c.leave()
		procUnpin()
	} else {
		procUnpin() // c stays busy, which keeps other goroutines out until C leaves it
		var st status
		if s, st = cCacheRefill(h, c, owner, bytes); st != statusOK {
			return nil, st
		}
	}
	s.header = s.header&tagMask | slotShared | 1
	return s, statusOK
}

func (h *head) giveShared(s *slot, bytes uintptr) {
	owner := uintptr(procPin())
	if c := h.findCache(owner).enter(); c != nil && c.count < c.limit {
		c.push(s, bytes)
		c.leave()
		procUnpin()
	} else {
		procUnpin()
		cCacheOverflow(h, c, owner, bytes, s)
	}
}

// take is dima_slot_take. It calls C only for a new block, a batch or a tool.
func (h *head) take(bytes uintptr) (*slot, status) {
	switch h.mode & modeNotInline {
	case modeShared:
		return h.takeShared(bytes)
	case 0:
		h.keepRecent(nil, nil)
		if h.front == nil && h.spares != nil {
			h.pushFront(h.popSpare())
		}
		if b := h.front; b != nil {
			offset, header := b.takeSlot(h.stride)
			h.countTaken(b)
			s := b.slot(offset)
			s.header = header&tagMask | 1
			return s, statusOK
		}
	}
	return cSlotTake(h, bytes)
}

// give is dima_slot_give.
func (h *head) give(b *block, s *slot, bytes uintptr) {
	if watched {
		cSlotGive(h, b, s, bytes)
		return
	}
	if h.mode&modeZero != 0 {
		clear(bytesAt(s.value(), h.valueRoom))
	}
	switch {
	case h.mode&modeShared != 0:
		h.giveShared(s, bytes)
	case h.mode&modeNoSpare == 0:
		h.keepRecent(b, s)
	case h.push(b, s):
		h.relist(b)
	}
}

// bump returns 0 if the value does not fit below the limit. The size is at most
// maxSize, so only a 32-bit address can wrap.
func (c *stack) bump(size, align, lead uintptr) uintptr {
	value := (c.top + lead + align - 1) &^ (align - 1)
	end := value + size
	if end > c.limit || wordSize < 8 && end < c.top {
		return 0
	}
	c.top = end
	return value
}

// A Go record's action holds an index into dropTypes above an element count.
const countBits = 40

func (c *stack) pushRecord(value uintptr, dropIndex uint32, count uintptr) {
	address := value - unsafe.Sizeof(dropRecord{})
	*(*dropRecord)(pointerAt(address)) = dropRecord{uint64(c.drops | recordGo), uint64(dropIndex)<<countBits | uint64(count)}
	c.drops = address
}

func (c *stack) popRecord() *dropRecord {
	record := (*dropRecord)(pointerAt(c.drops))
	c.drops = uintptr(record.previous &^ recordGo)
	return record
}

func (c *stack) used() uintptr { return c.top - c.origin }

func (c *stack) marker() Marker {
	c.highestMarker = c.used()
	return Marker{c.id, c.epoch, c.highestMarker, c.drops}
}

func (c *stack) cut(index uintptr) *cut {
	return (*cut)(unsafe.Add(unsafe.Pointer(c.cuts), index*unsafe.Sizeof(cut{})))
}

func (c *stack) accepts(m Marker) bool {
	if m.stackID != c.id || m.offset > c.highestMarker {
		return false
	}
	for count := c.cutCount; count > 0 && c.cut(count-1).epoch > m.epoch; count-- {
		if c.cut(count-1).offset < uint64(m.offset) {
			return false
		}
	}
	return true
}

func (c *stack) hasRoomForCut(offset uintptr) bool {
	return c.cutCount < c.cutRoom || c.cut(c.cutCount-1).offset >= uint64(offset)
}

func (c *stack) rewind(offset uintptr) {
	if offset < c.highestMarker {
		for c.cutCount > 0 && c.cut(c.cutCount-1).offset >= uint64(offset) {
			c.cutCount--
		}
		c.epoch++
		*c.cut(c.cutCount) = cut{c.epoch, uint64(offset)}
		c.cutCount++
		c.highestMarker = offset
	}
	if offset >= c.floor {
		c.top = c.origin + offset
	} else {
		cStackLowerTop(c, offset)
	}
}
