package dima

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// The hot operations, which run on C's structs without a cgo call. Each has a
// twin of the same name in csrc/, where the reasons are given.

// inlined calls f. The compiler inlines a function only up to a small budget,
// but does not count a closure against it, and gives a closure that is called
// once ten times as much. So a body wrapped in this is compiled into the caller.
func inlined(f func()) { f() }

// inlinedPart is inlined for a function that is called from such a body, where a
// second inlined would look like recursion. There is no third level.
func inlinedPart(f func()) { f() }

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

func (h *head) isWorthFilling(b *block) bool { return b.used > b.capacity/8 || b == h.front }

// allocateInBlock takes a slot from the head's front, with a count of 1.
func (h *head) allocateInBlock(b *block) (r ref, s *slot) {
	inlinedPart(func() {
		offset, header := uintptr(b.firstFree), b.freshHeader
		if offset != 0 {
			s = b.slot(offset)
			header = s.header & tagMask
			b.firstFree = uint32(s.header) & countMask
		} else {
			offset = b.untouched
			s = b.slot(offset)
			b.untouched = offset + h.stride
		}
		r = b.ref(offset, header)
		s.header = header + 1
		h.used++
		if b.used++; b.used == b.capacity {
			link(&h.front, b.next)
		}
	})
	return
}

func (h *head) mayAllocateInBlock() bool {
	return h.recent == nil && h.front != nil && h.mode&modeNotInline == 0
}

func (h *head) mayTakeRecent() bool { return h.recent != nil && h.isWorthFilling(h.recentBlock) }

func (h *head) takeRecent() (ref, *slot) {
	s := h.recent
	link(&h.recent, nil)
	s.header -= slotFree - 1
	return h.recentRef, s
}

// push puts a slot, already marked free, on its block's list. It reports whether
// the block must now be relisted.
func (h *head) push(b *block, s *slot) bool {
	used, next := b.used, b.firstFree
	b.used, b.firstFree = used-1, uint32(b.offset(s))
	s.header |= uint64(next)
	h.used--
	return used == b.capacity || used == 1
}

// keepRecent keeps the slot that r named, already marked free, for the next value.
func (h *head) keepRecent(r ref, b *block, s *slot) {
	inlinedPart(func() {
		olderBlock, older := h.recentBlock, h.recent
		h.recentRef = r + stampStep
		link(&h.recentBlock, b)
		link(&h.recent, s)
		if older != nil && h.push(olderBlock, older) {
			h.relist(olderBlock)
		}
	})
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

// enterCache returns nil if the owner has no cache, or may not use it now.
func (h *head) enterCache(owner uintptr) (entered *cache) {
	inlinedPart(func() {
		bucket := (*[1 << cacheBucketBits]unsafe.Pointer)(unsafe.Pointer(h.caches))
		c := (*cache)(atomic.LoadPointer(&bucket[owner%uintptr(len(bucket))]))
		for c != nil && c.owner != owner {
			c = c.next
		}
		if c == nil {
			return
		}
		if atomic.LoadUint32(&c.busy) != 0 {
			return
		}
		if remoteFence {
			c.busy = 1
		} else {
			atomic.SwapUint32(&c.busy, 1)
		}
		if atomic.LoadUint32(&c.stopped) != 0 {
			c.leave()
			return
		}
		entered = c
	})
	return
}

func (c *cache) leave() {
	if isX86 { // where every store is a release, and Go's atomic one a costly fence
		c.busy = 0
	} else {
		atomic.StoreUint32(&c.busy, 0)
	}
}

func (c *cache) token(index uintptr) *ref {
	return (*ref)(unsafe.Add(unsafe.Pointer(c.tokens), index*unsafe.Sizeof(ref(0))))
}

func (c *cache) pop(bytes uintptr) ref {
	c.count--
	c.liveBytes += bytes
	return *c.token(c.count)
}

// publish gives a slot from take its flags and count, once its value is set.
func (s *slot) publish(state uint64) {
	if isX86 {
		s.header = s.header&tagMask | state
	} else {
		atomic.StoreUint64(&s.header, s.header&tagMask|state)
	}
}

// takeShared returns a nil slot, and the reason, if memory has run out.
func (h *head) takeShared(bytes uintptr) (r ref, s *slot, st status) {
	inlined(func() {
		owner := uintptr(procPin())
		if c := h.enterCache(owner); c != nil && c.count > 0 {
			r = c.pop(bytes)
			c.leave()
			procUnpin()
		} else if r, st = h.refill(c, owner, bytes); st != statusOK {
			return
		}
		s = r.slot()
	})
	return
}

// takeCached returns a nil slot unless h is a shared pool's open head, whose
// cache has a slot.
func (h *head) takeCached() (r ref, s *slot) {
	if h == nil || h.mode&modeNotInline != modeShared || raceEnabled {
		return 0, nil
	}
	if c := h.enterCache(uintptr(procPin())); c != nil {
		if c.count > 0 {
			r = c.pop(h.typeSize)
			s = r.slot()
		}
		c.leave()
	}
	procUnpin()
	return r, s
}

// refill unpins first. The cache stays busy, which keeps other goroutines out
// until C leaves it.
func (h *head) refill(c *cache, owner, bytes uintptr) (ref, status) {
	procUnpin()
	s, st := cCacheRefill(h, c, owner, bytes)
	if st != statusOK {
		return 0, st
	}
	return h.refOf(s), statusOK
}

// giveShared gives back the slot that r named, already marked free.
func (h *head) giveShared(r ref, bytes uintptr) {
	inlined(func() {
		owner := uintptr(procPin())
		if c := h.enterCache(owner); c != nil && c.count < c.limit {
			*c.token(c.count) = r + stampStep
			c.count++
			c.liveBytes -= bytes
			c.leave()
			procUnpin()
		} else {
			h.overflow(c, owner, bytes, r)
		}
	})
}

func (h *head) overflow(c *cache, owner, bytes uintptr, r ref) {
	procUnpin()
	cCacheOverflow(h, c, owner, bytes, r+stampStep)
}

// take is dima_slot_take: the caller fills the slot and publishes it. It calls C only for a new block, a batch or a tool.
func (h *head) take(bytes uintptr) (ref, *slot, status) {
	switch h.mode & modeNotInline {
	case modeShared:
		return h.takeShared(bytes)
	case 0:
		h.keepRecent(0, nil, nil)
		if h.front == nil && h.spares != nil {
			h.pushFront(h.popSpare())
		}
		if h.front != nil {
			r, s := h.allocateInBlock(h.front)
			return r, s, statusOK
		}
	}
	s, st := cSlotTake(h, bytes)
	if st != statusOK {
		return 0, nil, st
	}
	return h.refOf(s), s, statusOK
}

// give is dima_slot_give.
func (h *head) give(r ref, b *block, s *slot, bytes uintptr) {
	if watched {
		cSlotGive(h, b, s, bytes)
		return
	}
	if h.mode&modeZero != 0 {
		clear(bytesAt(s.value(), h.valueRoom))
	}
	switch {
	case h.mode&modeShared != 0:
		h.giveShared(r, bytes)
	case h.mode&modeNoSpare == 0:
		h.keepRecent(r, b, s)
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

const (
	recordSize  = unsafe.Sizeof(dropRecord{})
	recordAlign = 8 // no Go type needs more
)

func (c *stack) pushRecord(value uintptr, dropIndex uint32, count uintptr) {
	address := value - recordSize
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

const smallValue = 64

// copyWords copies the words that hold size bytes, up to smallValue. The size is
// a constant in each caller, so only the moves remain.
func copyWords(destination, source unsafe.Pointer, size uintptr) {
	inlinedPart(func() {
		*(*uint64)(destination) = *(*uint64)(source)
		if size > 8 {
			*(*uint64)(unsafe.Add(destination, 8)) = *(*uint64)(unsafe.Add(source, 8))
		}
		if size > 16 {
			*(*uint64)(unsafe.Add(destination, 16)) = *(*uint64)(unsafe.Add(source, 16))
		}
		if size > 24 {
			*(*uint64)(unsafe.Add(destination, 24)) = *(*uint64)(unsafe.Add(source, 24))
		}
		if size > 32 {
			*(*uint64)(unsafe.Add(destination, 32)) = *(*uint64)(unsafe.Add(source, 32))
		}
		if size > 40 {
			*(*uint64)(unsafe.Add(destination, 40)) = *(*uint64)(unsafe.Add(source, 40))
		}
		if size > 48 {
			*(*uint64)(unsafe.Add(destination, 48)) = *(*uint64)(unsafe.Add(source, 48))
		}
		if size > 56 {
			*(*uint64)(unsafe.Add(destination, 56)) = *(*uint64)(unsafe.Add(source, 56))
		}
	})
}
