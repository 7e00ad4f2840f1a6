package typeinfo

import (
	"slices"
	"unsafe"

	"github.com/dima/dima/internal/hot"
)

// A pattern picks out some of a value's bytes. Arrays and large fields share their
// elements' patterns, so it is no larger than the type's declaration.
type pattern []run

// A run is size bytes at offset or, if it has an inner pattern, count values of that size.
type run struct {
	offset, size uintptr
	count        uintptr
	inner        pattern
}

// add appends the pattern of count values that lie size apart from offset on.
func (p pattern) add(inner pattern, offset, size, count uintptr) pattern {
	const mostCopied = 8
	switch {
	case len(inner) == 0 || count == 0:
		return p
	case count > 1 || len(inner) > mostCopied:
		return append(p, run{offset, size, count, inner})
	}
	for _, r := range inner {
		r.offset += offset
		p = append(p, r)
	}
	return p
}

func (p pattern) clear(value unsafe.Pointer) {
	for _, r := range p {
		if r.inner == nil {
			clear(hot.BytesAt(unsafe.Add(value, r.offset), r.size))
		}
		for i := range r.count {
			r.inner.clear(unsafe.Add(value, r.offset+i*r.size))
		}
	}
}

func (p pattern) firstNonZero(value unsafe.Pointer) (offset uintptr, found bool) {
	for _, r := range p {
		if r.inner == nil && slices.Max(hot.BytesAt(unsafe.Add(value, r.offset), r.size)) != 0 {
			return r.offset, true
		}
		for i := range r.count {
			start := r.offset + i*r.size
			if offset, found = r.inner.firstNonZero(unsafe.Add(value, start)); found {
				return start + offset, true
			}
		}
	}
	return 0, false
}
