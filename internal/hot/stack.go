package hot

import "unsafe"

// A Stack is a bump pointer, a list of drop records, and a log of resets.
type Stack struct {
	id            uint64
	epoch         uint64
	Top           uintptr
	limit         uintptr
	openLimit     uintptr
	origin        uintptr
	bottom        uintptr
	End           uintptr
	floor         uintptr
	Drops         uintptr
	highestMarker uintptr
	resetLog      *reset
	resetCount    uintptr
	resetRoom     uintptr
	RollingBack   bool
}

// A Marker is a place to roll back to.
type Marker struct {
	stackID uint64
	epoch   uint64
	Offset  uintptr
	Drops   uintptr
}

// A Record sits right below a value that has a drop.
type Record struct {
	previous uint64
	action   ArrayWord // in Go's records, with a count for a size
}

type reset struct{ epoch, offset uint64 }

const (
	RecordSize  = unsafe.Sizeof(Record{})
	RecordAlign = 8 // no Go type needs more
	recordGo    = 1
)

// Fits reports whether the top may move up to end without a call to C. The size of
// a value is at most MaxSize, so only a 32-bit end can wrap.
func (c *Stack) Fits(end uintptr) bool { return end <= c.limit && (WordSize == 8 || end >= c.Top) }

// Next returns where a value would go, with lead bytes before it.
func (c *Stack) Next(align, lead uintptr) uintptr { return (c.Top + lead + align - 1) &^ (align - 1) }

// Bump returns the address of size new bytes, or 0 if they do not fit.
func (c *Stack) Bump(size, align, lead uintptr) uintptr {
	value := c.Next(align, lead)
	if !c.Fits(value + size) {
		return 0
	}
	c.Top = value + size
	return value
}

// HoldsOnTop reports whether size bytes at address lie in use in the current segment.
func (c *Stack) HoldsOnTop(address, size uintptr) bool {
	return address >= c.bottom && address <= c.Top && size <= c.Top-address
}

// PushRecord notes that count values at an address have the Drop at dropIndex.
func (c *Stack) PushRecord(value uintptr, dropIndex uint32, count uintptr) {
	address := value - RecordSize
	*(*Record)(PointerAt(address)) = Record{uint64(c.Drops | recordGo), NewArrayWord(dropIndex, count)}
	c.Drops = address
}

// PopRecord takes the newest record off the list.
func (c *Stack) PopRecord() *Record {
	record := (*Record)(PointerAt(c.Drops))
	c.Drops = uintptr(record.previous &^ recordGo)
	return record
}

// IsGo reports whether Go pushed the record.
func (r *Record) IsGo() bool { return r.previous&recordGo != 0 }

// Values returns what a Go record was pushed with.
func (r *Record) Values() (first unsafe.Pointer, dropIndex uint32, count uintptr) {
	return unsafe.Add(unsafe.Pointer(r), RecordSize), r.action.DropIndex(), r.action.Size()
}

// Used returns the offset of the top.
func (c *Stack) Used() uintptr { return c.Top - c.origin }

// Marker returns the top, and has later resets below it logged.
func (c *Stack) Marker() Marker {
	c.highestMarker = c.Used()
	return Marker{c.id, c.epoch, c.highestMarker, c.Drops}
}

func (c *Stack) reset(index uintptr) *reset {
	return (*reset)(unsafe.Add(unsafe.Pointer(c.resetLog), index*unsafe.Sizeof(reset{})))
}

// Accepts reports whether m is this stack's, and no reset has gone below it.
func (c *Stack) Accepts(m Marker) bool {
	if m.stackID != c.id || m.Offset > c.highestMarker {
		return false
	}
	for count := c.resetCount; count > 0 && c.reset(count-1).epoch > m.epoch; count-- {
		if c.reset(count-1).offset < uint64(m.Offset) {
			return false
		}
	}
	return true
}

// IsCurrent reports whether no reset has passed any of c's markers since m, one of them, was taken.
func (m *Marker) IsCurrent(c *Stack) bool { return m.epoch == c.epoch }

// Renewed returns a marker that c accepts, as if it had been taken since the latest reset.
func (m Marker) Renewed(c *Stack) Marker {
	m.epoch = c.epoch
	return m
}

// CanLogReset reports whether the log has room for a reset to offset.
func (c *Stack) CanLogReset(offset uintptr) bool {
	return c.resetCount < c.resetRoom || c.reset(c.resetCount-1).offset >= uint64(offset)
}

// BeginRollBack refuses allocation until EndRollBack.
func (c *Stack) BeginRollBack() { c.RollingBack, c.limit = true, 0 }

// EndRollBack allows allocation again.
func (c *Stack) EndRollBack() { c.RollingBack, c.limit = false, c.openLimit }

// Rewind voids the markers above offset, and lowers the top to it. It reports
// false if the lowering needs a change of segment, which is left to C.
func (c *Stack) Rewind(offset uintptr) bool {
	if offset < c.highestMarker {
		for c.resetCount > 0 && c.reset(c.resetCount-1).offset >= uint64(offset) {
			c.resetCount--
		}
		c.epoch++
		*c.reset(c.resetCount) = reset{c.epoch, uint64(offset)}
		c.resetCount++
		c.highestMarker = offset
	}
	if offset < c.floor {
		return false
	}
	c.Top = c.origin + offset
	return true
}
