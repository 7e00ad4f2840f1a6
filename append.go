package dima

import (
	"fmt"
	"io"
	"unsafe"

	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
	"github.com/dima/dima/internal/typeinfo"
)

// Append is the built-in append, with the stack in place of the Go heap. If dst has
// no room, it grows in place where it ends at the top, and otherwise moves there with
// room to spare. The result is valid until a roll-back passes this call.
//
// It panics as [Alloc] does, and with [ErrHasDrop] if *T is a [Dropper].
func Append[T any](s *Stack, dst []T, values ...T) []T {
	hot.Inlined(func() {
		length, size := len(dst), unsafe.Sizeof(*new(T))
		if c := s.c; len(values) == 1 && !instrument.Race && c != nil && typeinfo.Assignable.Has((*T)(nil)) {
			first := unsafe.SliceData(dst)
			if length < cap(dst) {
				dst = dst[:length+1]
				dst[length] = values[0]
				return
			}
			if end := uintptr(unsafe.Pointer(first)) + uintptr(length)*size; end == c.Top && c.Fits(end+size) {
				c.Top = end + size
				assign((*T)(hot.PointerAt(end)), values[0])
				dst = sliceOf(first, length+1)
				return
			}
		}
		var err error
		if dst, err = tryAppend("Append", s, dst, values); err != nil {
			panic(err)
		}
	})
	return dst
}

// sliceOf is unsafe.Slice, for arguments that need none of its checks.
func sliceOf[T any](first *T, length int) []T {
	return *(*[]T)(unsafe.Pointer(&struct {
		first    *T
		len, cap int
	}{first, length, length}))
}

// tryAppend returns dst on an error.
func tryAppend[T any](op string, s *Stack, dst, values []T) ([]T, error) {
	grown, err := reserve(op, s, dst, len(values))
	if err != nil || len(values) == 0 {
		return grown, err
	}
	grown = append(grown, values...)
	typeinfo.Of((*T)(nil)).ClearGaps(unsafe.Pointer(&grown[len(dst)]), len(values))
	return grown, nil
}

// reserve returns dst with capacity for more values. The caller fills those; any
// capacity beyond them is zero. On an error it returns dst.
func reserve[T any](op string, s *Stack, dst []T, more int) ([]T, error) {
	info, n := typeinfo.Of((*T)(nil)), len(dst)+more
	switch err := s.refusal(); {
	case err != nil:
		return dst, s.failed(op, err)
	case info.StackErr != nil:
		return dst, s.failed(op, info.StackErr)
	case info.Drop != nil:
		return dst, s.failed(op, fmt.Errorf("%w: %s; use a Slice, or Copy once it is whole", ErrHasDrop, info.Name))
	case n < 0:
		return dst, s.failed(op, lengthError(info, n))
	case n <= cap(dst):
		return dst, nil
	}
	first := unsafe.SliceData(dst)
	end := uintptr(unsafe.Pointer(first)) + uintptr(cap(dst))*info.Size
	if bytes, ok := info.ArraySize(n - cap(dst)); ok && end == s.c.Top && bytes <= s.c.End-end {
		s.mustPlace(op, (*T)(nil), n-cap(dst))
		return unsafe.Slice(first, n)[:len(dst)], nil
	}

	const leastMovedBytes = 64
	room := n
	if len(dst) > 0 {
		room = max(n, 2*len(dst), int(leastMovedBytes/max(info.Size, 1)))
	}
	p, _, err := s.place(op, (*T)(nil), room)
	if err != nil && room > n { // a nearly full stack does without the room to spare
		room = n
		p, _, err = s.place(op, (*T)(nil), room)
	}
	if err != nil {
		return dst, err
	}
	clear(hot.BytesAt(p, uintptr(room)*info.Size)[uintptr(n)*info.Size:])
	moved := unsafe.Slice((*T)(p), room)
	return moved[:copy(moved, dst)], nil
}

// SpanOf returns a link to elements, such as those that [Append] has gathered. It
// panics with [ErrForeignPointer] unless they are empty, or all live in s.
func SpanOf[T any](s *Stack, elements []T) Span[T] {
	if len(elements) == 0 {
		return Span[T]{}
	}
	size := uintptr(len(elements)) * unsafe.Sizeof(elements[0])
	return Span[T]{first: s.mustHold("SpanOf", unsafe.Pointer(&elements[0]), size, ([]T)(nil)), len: len(elements)}
}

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

// grow makes room for more bytes.
func (b *Buffer) grow(op string, more int) error {
	err := b.refusal(op)
	if err != nil || more <= cap(b.bytes)-len(b.bytes) {
		return err
	}
	if c := b.stack.c; addressOf(b.bytes)+uintptr(cap(b.bytes)) == c.Top && !instrument.Race &&
		c.Bump(uintptr(len(b.bytes)+more-cap(b.bytes)), 1, 0) != 0 {
		b.bytes = sliceOf(unsafe.SliceData(b.bytes), len(b.bytes)+more)[:len(b.bytes)]
	} else if b.bytes, err = reserve(op, b.stack, b.bytes, more); err != nil {
		return err
	}
	b.top = b.stack.c.Marker()
	return nil
}

// Write appends p.
func (b *Buffer) Write(p []byte) (int, error) {
	return b.WriteString(unsafe.String(unsafe.SliceData(p), len(p)))
}

// WriteString appends text.
func (b *Buffer) WriteString(text string) (int, error) {
	if err := b.grow("Write", len(text)); err != nil {
		return 0, err
	}
	b.bytes = append(b.bytes, text...)
	return len(text), nil
}

// ReadFrom appends what r gives until io.EOF, and returns how many bytes that was.
// It needs room for one more byte to see the end. On an error, what was read stays.
func (b *Buffer) ReadFrom(r io.Reader) (int64, error) {
	const leastRead, mostRead = 512, 1 << 20
	for total := int64(0); ; {
		if err := b.refusal("ReadFrom"); err != nil {
			return total, err
		}
		for more := min(max(leastRead, len(b.bytes)), mostRead); len(b.bytes) == cap(b.bytes); more /= 2 {
			if err := b.grow("ReadFrom", more); err == nil {
				clear(b.bytes[len(b.bytes):][:more]) // r must not see rolled-back bytes
			} else if more == 1 {
				return total, err
			}
		}
		n, err := r.Read(b.bytes[len(b.bytes):cap(b.bytes)])
		b.bytes, total = b.bytes[:len(b.bytes)+n], total+int64(n)
		if err == io.EOF {
			return total, nil
		} else if err != nil {
			return total, err
		}
	}
}
