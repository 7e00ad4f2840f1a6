package gopool

const maxCount = 1<<28 - 1

// A Ref is a counted reference to a value in a [Pool]. Copying it does not
// change the count. The zero Ref is nil.
type Ref[T any] struct {
	slot  *slot[T]
	stamp uint32
}

// Get returns the value, which is valid while a reference is held. It works on
// a dying value, and panics with [ErrStaleRef] if r is nil or dead.
func (r Ref[T]) Get() *T {
	if r.slot == nil || r.slot.stamp != r.stamp {
		panic(ErrStaleRef)
	}
	return &r.slot.value
}

// Retain adds a reference and returns r. It does nothing if r is nil. It panics
// with [ErrStaleRef] if the value is dead or dying, or with [ErrCountOverflow].
func (r Ref[T]) Retain() Ref[T] {
	switch s := r.slot; {
	case s == nil:
	case s.stamp != r.stamp || s.count == 0:
		panic(ErrStaleRef)
	case s.count == maxCount:
		panic(ErrCountOverflow)
	default:
		s.count++
	}
	return r
}

// Release gives up a reference. The last one runs the Drop and frees the slot.
// It does nothing if r is nil or its pool is closing or closed, and panics with
// [ErrStaleRef] if the value is dead or dying.
func (r Ref[T]) Release() {
	s := r.slot
	switch {
	case s == nil:
	case s.stamp != r.stamp || s.count == 0:
		if s.block.pool.open {
			panic(ErrStaleRef)
		}
	case s.count > 1:
		s.count--
	case s.block.pool.drop == nil:
		s.block.pool.free(s)
	default:
		s.count = 0
		s.block.pool.dropDying(s)
	}
}

// IsNil reports whether r is the zero Ref.
func (r Ref[T]) IsNil() bool { return r.slot == nil }

// Count returns the number of references: 0 if r is nil or its value is dying.
// It panics with [ErrStaleRef] if the value is dead.
func (r Ref[T]) Count() int {
	if r.IsNil() {
		return 0
	}
	r.Get()
	return int(r.slot.count)
}
