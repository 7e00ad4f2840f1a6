package hot

import (
	"math/bits"
	"sync/atomic"
	"unsafe"
)

// A head's mode, as far as Go reads it.
const (
	ModeShared = 1
	ModeDrop   = 2
	ModeZero   = 4
	ModeHeap   = 64
)

const (
	useInside     = 1
	useLent       = 2
	noticeStopped = 1

	// LeastToken is above every status that C returns in place of a token or an address.
	LeastToken = 8
)

// An Account is the C side of a pool, heap or stack. Go does not look inside.
type Account struct{ _ byte }

// A Head is a pool, or one size class of a heap.
type Head struct {
	cache       Cache
	inlineLimit uintptr
	caches      *list
	blocks      *list
	BlockCount  uintptr
	used        uintptr
	stride      uintptr
	TypeSize    uintptr
	NextSize    uintptr
	LeastSize   uintptr
	Account     *Account
	Next        *Head
	Mode        uint32
}

// A Cache holds free slots for one owner. Each token is the Ref of a slot's next value.
type Cache struct {
	ready, leaving tokens
	liveBytes      uintptr
	use, notice    uint32
	_              uintptr
}

type tokens struct{ top, bottom, limit uintptr }

// A list's entries follow it.
type list struct{ room, _ uintptr }

func (l *list) entry(index uintptr) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(l), (2+index)*WordSize)
}

// Block returns the descriptor at an index that is or was in use.
func (h *Head) Block(index uintptr) *Block { return *(**Block)(load(&h.blocks).entry(index)) }

func (t *tokens) len() uintptr { return (t.top - t.bottom) / 8 }

func (t *tokens) pop() Ref {
	top := t.top - 8
	t.top = top
	return *(*Ref)(PointerAt(top))
}

func (t *tokens) push(token Ref) {
	top := t.top
	*(*Ref)(PointerAt(top)) = token
	t.top = top + 8
}

// Len returns the slots in use in a head that is unshared and unwatched.
func (h *Head) Len() int { return int(h.used - h.cache.ready.len() - h.cache.leaving.len()) }

// IsReady reports whether Pop may run: the head is unshared, and has a slot at hand.
func (h *Head) IsReady() bool { return h.cache.ready.top != h.cache.ready.bottom }

// Pop takes that slot, still marked free. bytes is an array's size, or 0 in a pool.
func (h *Head) Pop(bytes uintptr) Ref {
	h.CountBytes(bytes)
	return h.cache.ready.pop()
}

// HasRoom reports whether Push may run: the head is unshared, a last release has
// nothing else to do, and the cache can take the slot.
func (h *Head) HasRoom() bool { return h.cache.ready.top < h.inlineLimit }

// Push frees s, the slot of r, whose header is plain with one owner.
func (h *Head) Push(r Ref, s *Slot, header Header, bytes uintptr) {
	h.cache.ready.push(r.Successor())
	s.Header = header.soleFreed()
	h.CountBytes(-bytes)
}

// CountBytes adds to the live bytes of an unshared heap's class. They wrap below zero.
func (h *Head) CountBytes(bytes uintptr) { h.cache.countBytes(bytes) }

// In a pool bytes is the constant 0, and this compiles to nothing.
func (c *Cache) countBytes(bytes uintptr) {
	if bytes != 0 {
		c.liveBytes += bytes
	}
}

// A shared head's caches belong to the scheduler's processors. While a goroutine is
// pinned, no other runs on its processor; it must not block, panic or call C.
// sync.Pool works the same way, and the runtime keeps these two linkable for
// packages like this one.

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

// Processor returns the number of the processor that the goroutine has just run on.
func Processor() int {
	number := procPin()
	procUnpin()
	return number
}

// ownerOf returns a processor's number among the owners of caches.
func ownerOf(processor int) uintptr { return 2*uintptr(processor) + 1 }

// cacheOf returns the cache of the processor that the caller is pinned to, or nil.
func (h *Head) cacheOf(processor int) *Cache {
	c := (*Cache)(nil)
	if caches := load(&h.caches); ownerOf(processor) < caches.room {
		c = load((**Cache)(caches.entry(ownerOf(processor))))
	}
	return c
}

// isFree reports whether no other goroutine has lent the cache to C.
func (c *Cache) isFree() bool { return atomic.LoadUint32(&c.use) == 0 }

// enter and enterNoticed are dima_cache_enter. Whatever they report, the caller must leave.
func (c *Cache) enter() bool {
	c.use = useInside
	return atomic.LoadUint32(&c.notice) == 0
}

//go:noinline
func (c *Cache) enterNoticed() bool {
	atomic.SwapUint32(&c.use, useInside)
	return atomic.LoadUint32(&c.notice)&noticeStopped == 0
}

func (c *Cache) leave() {
	if isX86 {
		c.use = 0
	} else {
		atomic.StoreUint32(&c.use, 0)
	}
}

// TakeShared returns the token of a slot in this processor's cache, or 0 if C must refill.
func (h *Head) TakeShared(bytes uintptr) (token Ref) {
	inlinedCache(func() {
		if c := h.cacheOf(procPin()); c != nil && c.isFree() {
			if (c.enter() || c.enterNoticed()) && c.ready.top != c.ready.bottom {
				token = c.ready.pop()
				c.countBytes(bytes)
			}
			c.leave()
		}
		procUnpin()
	})
	return token
}

// Take is Pop or TakeShared, whichever may run; else it returns 0.
func (h *Head) Take(bytes uintptr) Ref {
	if h.IsReady() {
		return h.Pop(bytes)
	} else if h.Mode&ModeShared != 0 {
		return h.TakeShared(bytes)
	}
	return 0
}

// Give caches a slot that is marked free. It reports false if C must take it.
func (h *Head) Give(token Ref, bytes uintptr) (given bool) {
	inlinedGive(func() {
		if h.Mode&ModeShared == 0 {
			given = h.cache.give(token, bytes)
		} else {
			given = h.GiveShared(token, bytes)
		}
	})
	return given
}

// GiveShared is Give in a head that is known to be shared.
func (h *Head) GiveShared(token Ref, bytes uintptr) (given bool) {
	inlinedCache(func() {
		if c := h.cacheOf(procPin()); c != nil && c.isFree() {
			if c.enter() || c.enterNoticed() {
				given = c.give(token, bytes)
			}
			c.leave()
		}
		procUnpin()
	})
	return given
}

func (c *Cache) give(token Ref, bytes uintptr) bool {
	t := &c.ready
	if t.top >= t.limit {
		if t = &c.leaving; t.top >= t.limit {
			return false
		}
	}
	t.push(token)
	c.liveBytes -= bytes
	return true
}

// CountBytesShared is CountBytes in a shared heap.
func (h *Head) CountBytesShared(bytes uintptr) {
	if c := h.cacheOf(procPin()); c != nil && c.isFree() {
		c.liveBytes += bytes // a thread that empties the cache leaves this alone
	} else {
		atomic.AddUintptr(&h.cache.liveBytes, bytes)
	}
	procUnpin()
}

// Lend returns the cache and owner for a call to C, which gives the cache back.
// Until then other goroutines keep out of it. It is nil if there is none at hand.
func (h *Head) Lend() (c *Cache, owner uintptr) {
	if h.Mode&ModeShared == 0 {
		return &h.cache, 0
	}
	processor := procPin()
	if c = h.cacheOf(processor); c != nil && c.isFree() {
		c.use = useLent
	} else {
		c = nil
	}
	procUnpin()
	return c, ownerOf(processor)
}

// A Heap is a head for each size class.
type Heap struct {
	byClass [272]*Head
	Account *Account
}

// Class returns the head that serves size, or nil if C has not made it.
func (h *Heap) Class(size uintptr) *Head {
	lastByte := max(size, 1) - 1
	class := lastByte / 16
	if lastByte > 255 {
		shift := uint(bits.Len(uint(lastByte))-4) % 64
		if class = uintptr(shift-4)*8 + lastByte>>shift; class >= uintptr(len(h.byClass)) {
			return nil
		}
	}
	return (*Head)(atomic.LoadPointer((*unsafe.Pointer)(unsafe.Pointer(&h.byClass[class]))))
}
