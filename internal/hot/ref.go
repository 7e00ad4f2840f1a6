package hot

import (
	"sync/atomic"
	"unsafe"
)

// A Ref names a value of a pool or heap. From the top: the header's stamp, 20 bits
// of block number, and 24 bits of offset in units of 8 bytes. 0 is nil.
type Ref uint64

const (
	offsetBits  = 24
	numberMask  = 1<<(stampShift-offsetBits) - 1
	tableStride = 128
	firstOffset = 8
)

// A Table holds the descriptors of all of Go's blocks, and never moves.
type Table struct{ entries unsafe.Pointer }

// blocks is the table's entries once there is one. Block 0, the nil Ref's, is a hole.
var blocks = unsafe.Pointer(new(Block))

// Use makes t the table that Refs count in.
func (t *Table) Use() { atomic.StorePointer(&blocks, t.entries) }

// A Block describes a run of slots.
type Block struct {
	base        unsafe.Pointer
	untouched   uintptr
	Head        *Head
	serials     *uint64
	deadSerials uint64
	number      uint32
	Handle      uint32
	Shared      bool
	Zeroed      bool
}

// Block returns the descriptor that r names, which is always there to read.
func (r Ref) Block() *Block {
	return (*Block)(unsafe.Add(blocks, uintptr(r>>offsetBits&numberMask)*tableStride))
}

// Offset returns where r's slot lies in its block.
func (r Ref) Offset() uintptr { return uintptr(r) % (1 << offsetBits) * 8 }

// Slot returns r's slot in b, its block. It may be read only if b.Covers(r).
func (b *Block) Slot(r Ref) *Slot { return (*Slot)(unsafe.Add(b.base, r.Offset())) }

// Covers reports whether r's slot has memory, and a header that can be trusted.
func (b *Block) Covers(r Ref) bool { return r.Offset() < b.untouched }

// Slot returns r's slot, unchecked.
func (r Ref) Slot() *Slot { return r.Block().Slot(r) }

// Find returns the slot of a live or dying value, else nil.
func (r Ref) Find() *Slot {
	if b := r.Block(); b.Covers(r) {
		if s := b.Slot(r); s.Header.HasStampOf(r) && !s.Header.IsFree() {
			return s
		}
	}
	return nil
}

// Successor returns the Ref of the next value in r's slot, which is the slot's token.
func (r Ref) Successor() Ref { return r + stampStep }

// RefAt returns the Ref of a slot of b, whose header is given.
func (b *Block) RefAt(slot uintptr, header Header) Ref {
	return header.Stamp() | Ref(b.number)<<offsetBits | Ref((slot-uintptr(b.base))/8)
}

// RefOf returns the Ref of one of the head's slots.
func (h *Head) RefOf(s *Slot) Ref {
	return h.Block(uintptr(s.Header&indexMask>>indexShift)).RefAt(uintptr(unsafe.Pointer(s)), s.Header)
}

// Serial returns the serial in r's slot, whose header has a weak reference.
func (b *Block) Serial(r Ref) uint64 {
	index := uint32(r.Offset()) / uint32(min(b.Head.stride, 1<<31))
	return *(*uint64)(unsafe.Add(unsafe.Pointer(b.serials), uintptr(index)*8))
}

// HasFreed reports whether the memory that serial's value lay in has been freed.
func (b *Block) HasFreed(serial uint64) bool { return serial <= atomic.LoadUint64(&b.deadSerials) }

// A Place is a slot of a block, on a walk through it.
type Place struct {
	offset, stride uintptr
	position       Ref // without a stamp
}

// First returns the place of a block's first slot.
func (b *Block) First() Place {
	return Place{firstOffset, b.Head.stride, Ref(b.number)<<offsetBits | firstOffset/8}
}

// Next returns the place after p.
func (p Place) Next() Place {
	return Place{p.offset + p.stride, p.stride, p.position + Ref(p.stride/8)}
}

// Ref returns the Ref of the value at p, whose header is given.
func (p Place) Ref(header Header) Ref { return p.position | header.Stamp() }

// Reaches reports whether p lies among the block's slots, which may since have been freed.
func (b *Block) Reaches(p Place) bool { return p.offset < b.untouched }

// At returns the slot at a place that the block reaches.
func (b *Block) At(p Place) *Slot { return (*Slot)(unsafe.Add(b.base, p.offset)) }
