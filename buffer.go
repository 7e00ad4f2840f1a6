package dima

import (
	"fmt"
	"io"
	"unsafe"

	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
	"github.com/dima/dima/internal/typeinfo"
)

// A Buffer gathers bytes on a stack. Its methods fail as [TryAlloc] does, and then
// write nothing. Once a roll-back has passed some of its bytes they fail, or panic,
// with [ErrStaleRef].
type Buffer struct {
	stack *Stack
	bytes []byte
	top   hot.Marker // just after its latest growth
}

// NewBuffer returns an empty buffer, which takes no room until it is written to.
func NewBuffer(s *Stack) *Buffer { return &Buffer{stack: s} }

// Len returns the number of bytes written.
func (b *Buffer) Len() int { return len(b.bytes) }

// Bytes returns them, with cap equal to len. They are valid until the roll-back.
func (b *Buffer) Bytes() []byte {
	if err := b.refusal("Bytes"); err != nil {
		panic(err)
	}
	return b.bytes[:len(b.bytes):len(b.bytes)]
}

func (b *Buffer) refusal(op string) error {
	b.stack.race.Read()
	switch c := b.stack.c; {
	case c == nil:
		return b.stack.failed(op, ErrClosed)
	case cap(b.bytes) > 0 && !c.Accepts(b.top):
		return b.stack.failed(op, fmt.Errorf("%w: a roll-back has passed the buffer", ErrStaleRef))
	}
	return nil
}

// grow makes room for more bytes. What lies beyond the written ones is not cleared.
func (b *Buffer) grow(op string, more int) error {
	if err := b.refusal(op); err != nil {
		return err
	}
	c, length := b.stack.c, len(b.bytes)
	if more <= cap(b.bytes)-length {
		b.top = b.top.Renewed(c)
		return nil
	}
	// A little to spare saves most writes from coming here.
	const leastSpare = 256
	if free := int(c.End - c.Top); more < free {
		more += min(max(leastSpare, length/4), (free-more)/8)
	}
	first, room, err := b.stack.reserve(typeinfo.Of((*byte)(nil)), unsafe.Pointer(unsafe.SliceData(b.bytes)), length, cap(b.bytes), more)
	if err != nil {
		return b.stack.failed(op, err)
	}
	b.bytes, b.top = unsafe.Slice((*byte)(first), room)[:length], c.Marker()
	return nil
}

// Write appends p.
func (b *Buffer) Write(p []byte) (int, error) {
	return b.WriteString(*(*string)(unsafe.Pointer(&p)))
}

// WriteString appends text.
func (b *Buffer) WriteString(text string) (n int, err error) {
	hot.Inlined(func() {
		length := len(b.bytes)
		if c := b.stack.c; len(text) > cap(b.bytes)-length || c == nil || !b.top.IsCurrent(c) || instrument.Race {
			if err = b.grow("Write", len(text)); err != nil {
				return
			}
		}
		b.bytes = b.bytes[:length+len(text)]
		n = copy(hot.BytesAt(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b.bytes)), length), uintptr(len(text))), text)
	})
	return n, err
}

// ReadFrom appends what r gives until io.EOF, and returns how many bytes that was.
// It needs room for one more byte to see the end. On an error, what was read stays.
func (b *Buffer) ReadFrom(r io.Reader) (total int64, err error) {
	const leastRead, mostRead = 512, 1 << 20
	for cleared := 0; ; { // the bytes after the written ones that r may see
		if cleared == 0 {
			cleared = min(max(leastRead, len(b.bytes)), mostRead)
			for err = b.grow("ReadFrom", cleared); err != nil && cleared > 1; err = b.grow("ReadFrom", cleared) {
				cleared /= 2
			}
			if err != nil {
				return total, err
			}
			clear(b.bytes[len(b.bytes):][:cleared])
		}
		n, err := r.Read(b.bytes[len(b.bytes):][:cleared:cleared])
		if refusal := b.refusal("ReadFrom"); refusal != nil { // r has rolled the stack back
			return total, refusal
		}
		b.bytes, total, cleared = b.bytes[:len(b.bytes)+n], total+int64(n), cleared-n
		if err == io.EOF {
			return total, nil
		} else if err != nil {
			return total, err
		}
	}
}
