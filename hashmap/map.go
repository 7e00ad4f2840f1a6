// Package hashmap is a hash map in C memory, which the collector never scans.
//
// A map owns its memory and lends no pointer, so it can move its entries. It grows and
// shrinks a small part at a time, and gives memory back as keys are deleted. Like Go's
// map, it may be read by many goroutines at once, or changed by one.
package hashmap

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"unsafe"

	"github.com/dima/dima"
)

// Options configures [New].
type Options struct {
	// LimitBytes bounds [dima.Stats].HeldBytes. 0 is no limit.
	LimitBytes int
}

// A Map holds values by key, until [Map.Close]. Keys compare as Go's do.
type Map[K comparable, V any] struct {
	directory directory
	count     int
	codec     codec[K, V]
	heap      *dima.Heap // nil once closed
	moved     uint64     // entries, ever; for benchmarks
	changes   uint64
	unequal   dima.Slice[byte] // the entries whose keys hold a NaN, which no look-up finds
	drop      func(*V)         // nil if values need nothing done
	dying     *V               // room for a value while it drops; nil while that is in use
}

// New returns an empty map; nil opts are the defaults. K is a string, which is copied
// in, or holds no Go pointer. V is what a [dima.Heap] accepts: the map drops a
// [dima.Dropper], and releases a Ref, Slice or Handle.
//
// It fails with [dima.ErrGoPointer] or [dima.ErrNeedsDrop], or as [dima.NewHeap] does.
func New[K comparable, V any](opts *Options) (*Map[K, V], error) {
	if opts == nil {
		opts = new(Options)
	}
	heap, err := dima.NewHeap(&dima.HeapOptions{LimitBytes: opts.LimitBytes, Unshared: true})
	if err != nil {
		return nil, failed("New", err)
	}
	m := &Map[K, V]{codec: newCodec[K, V](), heap: heap, drop: dropOf[V]()}
	if err := verdict[K](heap); !m.codec.isString && errors.Is(err, dima.ErrGoPointer) {
		return nil, errors.Join(failed("New: the key", err), heap.Close())
	}
	if err := verdict[V](heap); err != nil {
		return nil, errors.Join(failed("New: the value", err), heap.Close())
	}
	return m, nil
}

// verdict returns why a heap refuses T, or nil. A heap judges the type before the length.
func verdict[T any](heap *dima.Heap) error {
	if _, err := dima.NewSlice[T](heap, -1); !errors.Is(err, dima.ErrInvalidSize) {
		return err
	}
	return nil
}

// dropOf returns what an array would do with a V that dies.
func dropOf[V any]() func(*V) {
	t := reflect.TypeFor[V]()
	switch _, drops := any((*V)(nil)).(dima.Dropper); {
	case drops:
		return func(v *V) { any(v).(dima.Dropper).Drop() }
	case isLike[dima.Ref[V]](t):
		return func(v *V) { (*dima.Ref[element])(unsafe.Pointer(v)).Release() }
	case isLike[dima.Slice[V]](t):
		return func(v *V) { (*dima.Slice[element])(unsafe.Pointer(v)).Release() }
	case isLike[dima.Handle[V]](t):
		return func(v *V) { (*dima.Handle[element])(unsafe.Pointer(v)).Delete() }
	}
	return nil
}

// element stands for what a value's reference points to: releasing does not depend on it.
type element struct{}

// isLike reports whether t is Link, one of dima's, for any element type and under any name.
func isLike[Link any](t reflect.Type) bool {
	bits := reflect.TypeFor[Link]().Field(1)
	return t.Kind() == reflect.Struct && t.NumField() == 2 && t.Field(1).Name == bits.Name && t.Field(1).Type == bits.Type
}

func failed(op string, err error) error { return fmt.Errorf("hashmap: %s: %w", op, err) }

func (m *Map[K, V]) mustBeOpen(op string) {
	if m.heap == nil {
		panic(failed(op, dima.ErrClosed))
	}
}

// Len returns the number of entries: 0 once closed.
func (m *Map[K, V]) Len() int { return m.count }

// Stats returns the map's statistics: zeros once closed. Live counts its entries, and
// LiveBytes is the size of its tables, their free room included.
func (m *Map[K, V]) Stats() dima.Stats {
	if m.heap == nil {
		return dima.Stats{}
	}
	stats := m.heap.Stats()
	stats.Live = m.count
	return stats
}

// Get returns a borrowed copy of the key's value. It writes nothing, so readers can
// share a read lock. It panics with [dima.ErrClosed].
func (m *Map[K, V]) Get(key K) (v V, found bool) {
	if m.count == 0 {
		m.mustBeOpen("Get")
		return v, false
	}
	if entry, _, _ := m.find(key); entry != nil {
		return *(*V)(entry), true
	}
	return v, false
}

// Set takes v over, and drops the value that it replaces. It fails with
// [dima.ErrLimit], [dima.ErrOutOfMemory] or [dima.ErrClosed]. Then nothing changes,
// and v is still the caller's.
func (m *Map[K, V]) Set(key K, v V) error {
	if m.heap == nil {
		return failed("Set", dima.ErrClosed)
	}
	if m.directory.entries == nil {
		if err := m.start(); err != nil {
			return failed("Set", err)
		}
	}
	if key != key { // a NaN
		return m.addUnequal(key, v)
	}
	entry, hash, _ := m.find(key)
	if entry != nil {
		old := *(*V)(entry)
		m.changes++
		m.codec.overwrite(entry, key, v)
		m.dropValue(old)
		return nil
	}
	logBytes, s := m.codec.logBytes(m.codec.sizeFor(key)), m.directory.segmentOf(hash)
	if !s.hasRoom(logBytes) {
		var err error
		if s, err = m.makeRoom(hash, logBytes); err != nil {
			return failed("Set", err)
		}
	}
	m.codec.write(s.add(hash, logBytes), key, v)
	m.count++
	m.changes++
	return nil
}

func (m *Map[K, V]) addUnequal(key K, v V) (err error) {
	size := int(m.codec.sizeFor(key))
	if m.unequal, err = m.unequal.Resize(m.heap, m.unequal.Len()+size); err != nil {
		return failed("Set", err)
	}
	m.codec.write(unsafe.Pointer(&m.unequal.Get()[m.unequal.Len()-size]), key, v)
	m.count++
	return nil
}

// Delete drops the key's value, and reports whether there was one. It needs no memory.
// It panics with [dima.ErrClosed].
func (m *Map[K, V]) Delete(key K) bool {
	if m.mustBeOpen("Delete"); m.count == 0 {
		return false
	}
	entry, hash, index := m.find(key)
	if entry == nil {
		return false
	}
	old, s := *(*V)(entry), m.directory.segmentOf(hash)
	s.remove(hash, index, m.codec.logBytes(m.codec.sizeFor(key)))
	m.count--
	m.changes++
	if s.isSparse() {
		m.shrink(s)
	}
	m.dropValue(old)
	return true
}

// dropValue runs once the map is whole again, so a Drop may use the map, or panic.
func (m *Map[K, V]) dropValue(v V) {
	if m.drop == nil {
		return
	}
	dying := m.dying
	if m.dying = nil; dying == nil {
		dying = new(V)
	}
	*dying = v
	m.drop(dying)
	m.dying = dying
}

// All yields each key, which is the caller's to keep, with a borrowed copy of its value.
// The loop may call Set and Delete, as in a range over Go's map: an entry that is deleted
// before its turn is not visited, and one added meanwhile may or may not be. It
// panics with [dima.ErrClosed].
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		m.mustBeOpen("All")
		// Entries move between segments, but never change their position.
		var copied []uint64
		for position := uint64(0); position < positions && m.directory.entries != nil; {
			s, changes := m.directory.segmentAt(uint32(position)).copyTo(&copied), m.changes
			for entry := range s.entries {
				if position > uint64(s.first) && uint64(positionOf(m.codec.hashAt(entry))) < position {
					continue
				}
				key, v, found := m.codec.keyAt(entry), *(*V)(entry), true
				if m.changes != changes {
					key, v, found = m.current(key)
				}
				if found && !yield(key, v) {
					return
				}
				m.mustBeOpen("All")
			}
			position = uint64(s.first) + positions>>s.depth
		}
		var none K
		for offset, end := 0, m.unequal.Len(); offset < end; offset += int(m.codec.sizeFor(none)) {
			if entry := unsafe.Pointer(&m.unequal.Get()[offset]); !yield(m.codec.keyAt(entry), *(*V)(entry)) {
				return
			}
			m.mustBeOpen("All")
		}
	}
}

// current returns an entry as it is now. Its key may have changed from 0 to -0.
func (m *Map[K, V]) current(key K) (_ K, v V, found bool) {
	entry, _, _ := m.find(key)
	if entry == nil {
		return key, v, false
	}
	if !m.codec.isString {
		key = m.codec.keyAt(entry)
	}
	return key, *(*V)(entry), true
}

// Close drops every value, and frees the map's memory. Those Drops find the map closed.
// If one panics, the rest still run. A second Close does nothing.
func (m *Map[K, V]) Close() error {
	if m.heap == nil {
		return nil
	}
	closing := *m
	*m = Map[K, V]{}
	defer closing.heap.Close() // it holds only bytes, so it always closes
	if closing.drop != nil {
		closing.dropFrom(0)
	}
	return nil
}

// dropFrom drops the values of the segments from a position on, and then the others.
// A panic or Goexit leaves it to go on with the next value.
func (m *Map[K, V]) dropFrom(position uint64) {
	finished := false
	defer func() {
		if !finished {
			m.dropFrom(position)
		}
	}()
	for position < positions && m.directory.entries != nil {
		s := m.directory.segmentAt(uint32(position))
		s.takeEach(func(entry unsafe.Pointer) { m.dropValue(*(*V)(entry)) })
		position += positions >> s.depth
	}
	var none K
	for size := int(m.codec.sizeFor(none)); m.unequal.Len() > 0; {
		rest := m.unequal.Len() - size
		v := *(*V)(unsafe.Pointer(&m.unequal.Get()[rest]))
		m.unequal, _ = m.unequal.Resize(m.heap, rest) // shrinking never fails
		m.dropValue(v)
	}
	finished = true
}
