package gopool

import (
	"slices"
	"unsafe"
)

const (
	firstBlockSlots = 16
	maxBlockBytes   = 2 << 20
)

type slot[T any] struct {
	block *block[T]
	stamp uint32 // changes when the value dies
	count int32  // 0: dying; negative: free, and the complement of the next free slot's offset
	value T
}

type block[T any] struct {
	used           int
	firstFree      int // a byte offset; meaningless if every touched slot is used
	untouched      int // the index from which no slot was taken since the block was empty
	slots          []slot[T]
	pool           *Pool[T]
	previous, next *block[T]
	index          int
	reserved       bool
}

func slotsIn[T any](bytes int) int { return bytes / int(unsafe.Sizeof(slot[T]{})) }

func (b *block[T]) base() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b.slots)) }

func (b *block[T]) spareCost() int {
	if b.reserved {
		return 0
	}
	return len(b.slots)
}

// isWorthFilling is false for a nearly empty block, so that churn drains it.
func (p *Pool[T]) isWorthFilling(b *block[T]) bool { return b == p.front || b.used > len(b.slots)>>3 }

// takeSlot needs a front.
func (p *Pool[T]) takeSlot() (s *slot[T]) {
	b := p.front
	if b.used < b.untouched {
		s = (*slot[T])(unsafe.Add(b.base(), b.firstFree))
		b.firstFree = int(^s.count)
	} else {
		s = &b.slots[b.untouched]
		s.block = b
		b.untouched++
	}
	p.used++
	if b.used++; b.used == len(b.slots) {
		p.front = b.next
	}
	return s
}

// makeRoom leaves the pool with a front and no recent slot.
func (p *Pool[T]) makeRoom() error {
	p.returnRecent()
	switch last := len(p.spares) - 1; {
	case !p.open:
		return ErrClosed
	case p.front != nil:
	case last >= 0:
		p.pushFront(p.spares[last])
		p.spareSlots -= p.front.spareCost()
		p.spares = slices.Delete(p.spares, last, last+1)
	case p.heldSlots == p.limitSlots:
		return ErrLimit
	default:
		p.pushFront(p.addBlock())
	}
	return nil
}

// free ends a value's life. The slot is kept aside, because the next New usually wants it.
func (p *Pool[T]) free(s *slot[T]) {
	s.stamp++
	s.count = -1
	if p.wipes {
		s.value = *new(T)
	}
	if p.spareLimit != NoSpare {
		s, p.recent = p.recent, s
	}
	if s != nil {
		p.returnSlot(s)
	}
}

func (p *Pool[T]) returnRecent() {
	if s := p.recent; s != nil {
		p.recent = nil
		p.returnSlot(s)
	}
}

func (p *Pool[T]) returnSlot(s *slot[T]) {
	b := s.block
	s.count = ^int32(b.firstFree)
	b.firstFree = int(uintptr(unsafe.Pointer(s)) - uintptr(b.base()))
	if b.used == len(b.slots) {
		p.pushFront(b)
	}
	p.used--
	if b.used--; b.used == 0 {
		p.retire(b)
	}
}

func (p *Pool[T]) pushFront(b *block[T]) {
	if b.next = p.front; b.next != nil {
		b.next.previous = b
	}
	p.front = b
}

// retire keeps an emptied block as a spare, or lets it go.
func (p *Pool[T]) retire(b *block[T]) {
	if b == p.front {
		p.front = b.next
	} else if b.previous.next = b.next; b.next != nil {
		b.next.previous = b.previous
	}
	b.previous, b.next, b.untouched = nil, nil, 0
	if b.reserved || p.spareSlots+len(b.slots) <= p.spareLimit || p.spareSlots == 0 && p.spareLimit != NoSpare {
		p.spareSlots += b.spareCost()
		p.spares = append(p.spares, b)
	} else {
		p.removeBlock(b)
	}
}

// addBlock fills the lowest hole, or else extends the array. The pool is below its limit.
func (p *Pool[T]) addBlock() *block[T] {
	index := slices.Index(p.blocks, nil)
	if index < 0 {
		index = len(p.blocks)
		p.blocks = append(p.blocks, nil)
	}
	capacity, most := firstBlockSlots, min(max(1, slotsIn[T](maxBlockBytes)), p.limitSlots-p.heldSlots)
	for i := 0; i < index && capacity < most; i++ {
		capacity = (capacity*11 + 9) / 10
	}
	b := &block[T]{slots: make([]slot[T], min(capacity, most)), pool: p, index: index}
	p.blocks[index] = b
	p.heldSlots += len(b.slots)
	return b
}

func (p *Pool[T]) removeBlock(b *block[T]) {
	p.heldSlots -= len(b.slots)
	p.blocks[b.index] = nil
	for len(p.blocks) > 0 && p.blocks[len(p.blocks)-1] == nil {
		p.blocks = p.blocks[:len(p.blocks)-1]
	}
}
