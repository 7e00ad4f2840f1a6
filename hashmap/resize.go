package hashmap

import "unsafe"

// A map grows by splitting one segment, and shrinks by merging two. Each step first
// takes all the memory that it needs, so a failure changes nothing.

const (
	// A segment splits when it would outgrow this, unless it has only a few large entries.
	fullSegment = 64 << 10
	leastSplit  = 32
	// Keys whose hashes collide would deepen the directory for nothing. Past this, their segment just grows.
	mostEntriesPerSegment = 64
)

// start makes the directory, and its one segment.
func (m *Map[K, V]) start() error {
	none := load{layout: m.codec.layout()}
	s, err := newSegment(m.heap, none.layout, none.size(), none.groupsIn(none.size()), 0, 0)
	if err != nil {
		return err
	}
	if err = m.directory.setDepth(m.heap, 0); err != nil {
		s.free()
		return err
	}
	m.directory.add(s)
	return nil
}

// makeRoom returns the hash's segment, once that has room for an entry that takes logBytes.
func (m *Map[K, V]) makeRoom(hash, logBytes uint64) (*segment, error) {
	s, extra := m.directory.segmentOf(hash), load{count: 1, logBytes: logBytes}
	var err error
	if s.load().plus(extra).size() > fullSegment && m.maySplit(s) {
		err = m.split(s)
		s = m.directory.segmentOf(hash)
	}
	if err == nil && !s.hasRoom(logBytes) {
		err = m.rebuild(s, nil, extra)
	}
	if err != nil && !m.compact(s, extra) {
		return nil, err
	}
	return m.directory.segmentOf(hash), nil
}

func (m *Map[K, V]) maySplit(s *segment) bool {
	d := &m.directory
	return s.count >= leastSplit && (s.depth < d.depth() || d.depth() < 30 && len(d.entries) < mostEntriesPerSegment*d.segments)
}

// moveEntries copies from's entries to low or, from high's first position on, to high.
func (m *Map[K, V]) moveEntries(from, low, high *segment) {
	m.moved += uint64(from.count)
	halves := [2]*segment{low, high}
	for entry := range from.entries {
		hash, size := m.codec.hashAt(entry), m.codec.sizeAt(entry)
		half := 0
		if positionOf(hash) >= high.first {
			half = 1
		}
		copy(unsafe.Slice((*byte)(halves[half].add(hash, m.codec.logBytes(size))), size), unsafe.Slice((*byte)(entry), size))
	}
}

// split replaces s with two of its own shape, since either might get all its entries.
func (m *Map[K, V]) split(s *segment) error {
	d := &m.directory
	low, err := newSegment(m.heap, s.layout, uint64(s.size), s.groups, s.first, s.depth+1)
	var high *segment
	if err == nil {
		high, err = newSegment(m.heap, s.layout, uint64(s.size), s.groups, s.first+uint32(uint64(positions)>>(s.depth+1)), s.depth+1)
	}
	if err == nil && s.depth == d.depth() {
		err = d.setDepth(m.heap, s.depth+1)
	}
	if err != nil {
		low.free()
		high.free()
		return err
	}
	m.moveEntries(s, low, high)
	d.remove(s)
	for _, half := range [...]*segment{low, high} {
		if d.add(half); half.size > fullSegment && half.isSparse() { // one large entry went the other way
			_ = m.rebuild(half, nil, load{}) // without memory it stays as it is
		}
	}
	return nil
}

// rebuild replaces s, and its sibling unless that is nil, with one segment that also has room for extra.
func (m *Map[K, V]) rebuild(s, sibling *segment, extra load) error {
	total, first, depth := s.load().plus(extra), s.first, s.depth
	if sibling != nil {
		total, first, depth = total.plus(sibling.load()), min(first, sibling.first), depth-1
	}
	built, err := newSegment(m.heap, s.layout, total.size(), total.groupsIn(total.size()), first, depth)
	if err != nil {
		return err
	}
	for _, old := range [...]*segment{s, sibling} {
		if old != nil {
			m.moveEntries(old, built, built)
			m.directory.remove(old)
		}
	}
	m.directory.add(built)
	return nil
}

// compact is for a map at its limit: it makes room for extra from what was deleted
// in s, by way of a passing copy in Go memory. It reports whether it could.
func (m *Map[K, V]) compact(s *segment, extra load) bool {
	// Without some room left over, each later Set would compact again.
	total := s.load().plus(extra)
	if total.fixedBytes()+total.tight()+total.tight()/32 > uint64(s.size) {
		return false
	}
	old, groups := s.copyTo(new([]uint64)), total.groupsIn(uint64(s.size))
	clear(unsafe.Slice(s.control(0), groups))
	s.reset(groups)
	m.moveEntries(old, s, s)
	m.directory.point(s)
	return true
}

// shrink merges a sparse segment with its sibling, or else makes it smaller. Without
// the memory for that, it stays as it is.
func (m *Map[K, V]) shrink(s *segment) {
	d := &m.directory
	var sibling *segment
	if s.depth > 0 {
		sibling = d.segmentAt(s.first ^ uint32(uint64(positions)>>s.depth))
		if sibling.depth != s.depth || s.load().plus(sibling.load()).size() > fullSegment/2 {
			sibling = nil
		}
	}
	if sibling == nil && s.load().size() > uint64(s.size)/4 || m.rebuild(s, sibling, load{}) != nil {
		return
	}
	if depth := d.depth(); depth >= 2 && d.byDepth[depth]+d.byDepth[depth-1] == 0 {
		_ = d.setDepth(m.heap, depth-1)
	}
	if stats := m.heap.Stats(); stats.HeldBytes > 2*stats.LiveBytes+fullSegment {
		m.gather()
	}
}

// gather gives spare blocks back, and moves a few segments out of the heap's emptiest
// block. Otherwise the last segments of a map that has shrunk would each keep a block.
func (m *Map[K, V]) gather() {
	const mostMoved = 3
	m.heap.Trim()
	moved := 0
	for array := range m.heap.Evacuate(1) {
		if array == m.unequal || unsafe.Pointer(&array.Get()[0]) == unsafe.Pointer(&m.directory.entries[0]) {
			continue
		}
		if moved++; m.rebuild(segmentIn(array), nil, load{}) != nil || moved == mostMoved {
			return
		}
	}
}
