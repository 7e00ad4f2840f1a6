package dima

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// The hot operations, which run on C's structs without a cgo call. Each has a
// twin in csrc/, of the same name unless noted, where the reasons are given.

// inlined calls f. The compiler inlines a function only up to a small budget,
// but does not count a closure against it, and gives a closure that is called
// once ten times as much. So a body wrapped in this is compiled into the caller.
func inlined(f func()) { f() }

// inlinedPart is for a body that calls, or is called from, one wrapped in inlined:
// the same wrapper twice would look like recursion. There is no third level.
func inlinedPart(f func()) { f() }

func (s *slot) value() unsafe.Pointer { return unsafe.Add(unsafe.Pointer(s), unsafe.Sizeof(*s)) }

func slotOf(value unsafe.Pointer) *slot {
	return (*slot)(unsafe.Add(value, -int(unsafe.Sizeof(slot{}))))
}

func headerIsLive(header uint64) bool {
	return uint32(header)&^(slotShared|slotWeak)-1 < countMask
}

func headerFreed(header uint64) uint64 { return (header&tagMask + stampStep) | slotFree }

// freeShared turns the header of a shared value with a count of 1 into a free one.
const freeShared = stampStep + slotFree - (slotShared + 1)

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

// Values that die during a Drop wait for it to return, which bounds the stack and
// keeps their panics from cutting it short. Each header holds a link to the
// next, a block index and an offset. They go in ahead of those that waited
// before this Drop, so a tree dies in the order in which it was probably built.
const linkMask = indexMask<<indexShift | countMask

func (h *head) isDraining() bool { return h.queueTail != nil }

// enqueue marks a slot as dying, and is dima_drain_push.
func (h *head) enqueue(s *slot, offset uintptr) {
	header, tail := s.header, h.queueTail
	s.header = header&stampMask | slotDying | *tail&linkMask
	*tail = *tail&^linkMask | header&(indexMask<<indexShift) | uint64(offset)
	link(&h.queueTail, &s.header)
}

func (h *head) dequeue() (b *block, s *slot) {
	inlinedPart(func() {
		first := h.queue
		b = h.blocks[first>>indexShift&indexMask]
		s = b.slot(uintptr(first & countMask))
		h.queue = s.header & linkMask
		s.header = s.header&^linkMask | first&tagMask
		link(&h.queueTail, &h.queue)
	})
	return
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

// findCache takes a processor's number, which is too small for dima_cache_bucket to hash.
func (h *head) findCache(owner uintptr) *cache {
	bucket := (*unsafe.Pointer)(unsafe.Add(unsafe.Pointer(h.caches), owner%(1<<cacheBucketBits)*wordSize))
	c := (*cache)(atomic.LoadPointer(bucket))
	for c != nil && c.owner != owner {
		c = c.next
	}
	return c
}

// claim and isStopped are dima_cache_enter. After a true claim, the caller must leave.
func (c *cache) claim() bool {
	if !isX86 && atomic.LoadUint32(&c.busy) != 0 || isX86 && c.busy != 0 {
		return false
	}
	if remoteFence {
		c.busy = 1
	} else {
		atomic.SwapUint32(&c.busy, 1)
	}
	return true
}

func (c *cache) isStopped() bool { return atomic.LoadUint32(&c.stopped) != 0 }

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

// publish gives a slot from take its flags and count, once its value is set.
func (s *slot) publish(state uint64) {
	if isX86 {
		s.header = s.header&tagMask | state
	} else {
		atomic.StoreUint64(&s.header, s.header&tagMask|state)
	}
}

// popCached is dima_thread_pop. It returns 0 if this processor's cache is empty or out of reach.
func (h *head) popCached(bytes uintptr) (r ref) {
	inlinedPart(func() {
		if c := h.findCache(uintptr(procPin())); c != nil && c.claim() {
			if !c.isStopped() {
				if count := c.count; count > 0 {
					c.count, c.liveBytes = count-1, c.liveBytes+bytes
					r = *c.token(count - 1)
				}
			}
			c.leave()
		}
		procUnpin()
	})
	return
}

// giveShared gives back the slot that r named, already marked free.
func (h *head) giveShared(r ref, bytes uintptr) {
	inlinedPart(func() {
		if c := h.findCache(uintptr(procPin())); c != nil && c.claim() {
			if !c.isStopped() {
				if count := c.count; count < c.limit {
					*c.token(count) = r + stampStep
					c.count, c.liveBytes = count+1, c.liveBytes-bytes
					c.leave()
					procUnpin()
					return
				}
			}
			c.leave()
		}
		procUnpin()
		h.overflow(r, bytes)
	})
}

//go:noinline
func (h *head) overflow(r ref, bytes uintptr) {
	c, owner := h.enterCache()
	cCacheOverflow(h, c, owner, bytes, r+stampStep)
}

// enterCache is for a call to C, which leaves the cache. Until then its being busy
// keeps other goroutines out. The cache is nil if it is out of reach.
func (h *head) enterCache() (entered *cache, owner uintptr) {
	owner = uintptr(procPin())
	if c := h.findCache(owner); c != nil && c.claim() {
		if c.isStopped() {
			c.leave()
		} else {
			entered = c
		}
	}
	procUnpin()
	return entered, owner
}

// take is dima_slot_take: the caller fills the slot and publishes it.
// It calls C only for a new block, a batch or a tool.
func (h *head) take(bytes uintptr) (r ref, s *slot, st status) {
	switch h.mode & modeNotInline {
	case modeShared:
		if r = h.popCached(bytes); r != 0 {
			return r, r.slot(), statusOK
		}
		c, owner := h.enterCache()
		s, st = cCacheRefill(h, c, owner, bytes)
	case 0:
		h.keepRecent(0, nil, nil)
		if h.front == nil && h.spares != nil {
			h.pushFront(h.popSpare())
		}
		if h.front != nil {
			r, s = h.allocateInBlock(h.front)
			return r, s, statusOK
		}
		fallthrough
	default:
		s, st = cSlotTake(h, bytes)
	}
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

// The size of a value is at most maxSize, so only a 32-bit end can wrap.
func (c *stack) fits(end uintptr) bool { return end <= c.limit && (wordSize == 8 || end >= c.top) }

// bump returns 0 if the value does not fit.
func (c *stack) bump(size, align, lead uintptr) uintptr {
	value := (c.top + lead + align - 1) &^ (align - 1)
	if !c.fits(value + size) {
		return 0
	}
	c.top = value + size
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
