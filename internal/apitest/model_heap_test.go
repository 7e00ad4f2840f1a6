package apitest

import (
	"bytes"
	"errors"
	"slices"
	"unsafe"

	. "github.com/dima/dima"
	"github.com/stretchr/testify/require"
)

// A modelArray has bytes or mortals, and stays in the model after its death.
type modelArray struct {
	bytes     Slice[byte]
	mortals   Slice[modelMortal]
	mortalIDs []int32
	pattern   byte
	size      int // in bytes
	count     int
}

// modelHeap has no twin: it writes the drops that it expects in the twin's log.
type modelHeap struct {
	*modelProgram
	heap   *Heap
	limit  int
	arrays []*modelArray
}

func modelRunHeap(p *modelProgram) {
	m := &modelHeap{modelProgram: p, limit: modelOneOf(p, 0, 400_000, 30_000)}
	var err error
	m.heap, err = NewHeap(&HeapOptions{LimitBytes: m.limit, Unshared: p.flip()})
	require.NoError(p.t, err)
	defer func() {
		require.NoError(p.t, m.heap.Close())
		for _, a := range m.arrays {
			if a.count > 0 {
				a.expectDrops()
			}
		}
		m.requireSameDropsInAnyOrder()
	}()
	on := func(operation func(*modelArray)) func() {
		return func() {
			if len(m.arrays) > 0 {
				operation(modelRecent(p, m.arrays))
			}
		}
	}
	p.run(m.check, m.addBytes, on(m.release), m.addMortals, on(m.retain), m.releaseMany, on(m.inspect), m.trim,
		on(m.reshape), on(m.reshape), m.evacuate)
	for _, a := range m.arrays {
		m.inspect(a)
	}
}

func (a *modelArray) expectDrops() {
	for _, id := range slices.Backward(a.mortalIDs) {
		modelDrops.twin = append(modelDrops.twin, id)
	}
}

func (m *modelHeap) expectedStats() Stats {
	stats := Stats{Allocators: 1}
	for _, a := range m.arrays {
		if a.count > 0 {
			stats.Live++
			stats.LiveBytes += a.size
		}
	}
	return stats
}

func (m *modelHeap) check() {
	m.requireSameDrops()
	require.NoError(m.t, modelCheckHeap(cHeapOf(m.heap)))
	stats := m.heap.Stats()
	require.GreaterOrEqual(m.t, stats.HeldBytes, stats.LiveBytes)
	stats.HeldBytes = 0
	require.Equal(m.t, m.expectedStats(), stats)
}

// add records a, or returns false if the limit has rightly refused it.
func (m *modelHeap) add(a *modelArray, err error) bool {
	if errors.Is(err, ErrLimit) && m.limit != 0 {
		m.heap.Trim()
		// A size class is at most an eighth larger than its arrays.
		require.Greater(m.t, m.heap.Stats().HeldBytes+a.size+a.size/8+100, m.limit, "%d bytes had room", a.size)
		return false
	}
	require.NoError(m.t, err)
	a.count, a.pattern = 1, byte(len(m.arrays))|1
	m.arrays = append(m.arrays, a)
	return true
}

func (m *modelHeap) addBytes() {
	size := max(0, (m.choose(40)<<modelOneOf(m.modelProgram, 0, 4, 4, 7, 12))+m.choose(3)-1)
	for range 1 + m.choose(20)/(1+size/1000) {
		s, err := NewSlice[byte](m.heap, size)
		if a := (&modelArray{bytes: s, size: size}); m.add(a, err) {
			m.requireFilled(s.Get(), 0)
			modelFill(s.Get(), a.pattern)
		}
	}
}

func (m *modelHeap) addMortals() {
	n := m.choose(10)
	s, err := NewSlice[modelMortal](m.heap, n)
	if a := (&modelArray{mortals: s, size: n * int(unsafe.Sizeof(modelMortal{}))}); m.add(a, err) {
		for i := range s.Get() {
			id := int32(len(m.arrays)*10 + i)
			s.Get()[i].id = id
			a.mortalIDs = append(a.mortalIDs, id)
		}
	}
}

// use runs f, which must be refused just if a is dead.
func (m *modelHeap) use(a *modelArray, f func()) bool {
	if err := modelOutcome(f); a.count == 0 {
		require.ErrorIs(m.t, err, ErrStaleRef)
	} else {
		require.NoError(m.t, err)
	}
	return a.count > 0
}

func (m *modelHeap) retain(a *modelArray) {
	if m.use(a, func() { _, _ = a.bytes.Retain(), a.mortals.Retain() }) {
		a.count++
	}
}

func (m *modelHeap) release(a *modelArray) {
	m.inspect(a)
	if m.use(a, func() { a.bytes.Release(); a.mortals.Release() }) {
		if a.count--; a.count == 0 {
			a.expectDrops()
		}
	}
}

func (m *modelHeap) releaseMany() {
	for _, a := range m.arrays[max(0, len(m.arrays)-m.choose(100)):] {
		if a.count > 0 {
			m.release(a)
		}
	}
}

func (m *modelHeap) inspect(a *modelArray) {
	if m.use(a, func() { _, _ = a.bytes.Get(), a.mortals.Get() }) {
		require.Equal(m.t, len(a.mortalIDs), cap(a.mortals.Get()))
		if !a.bytes.IsNil() {
			require.Equal(m.t, a.size, cap(a.bytes.Get()))
			m.requireFilled(a.bytes.Get(), a.pattern)
		}
	}
}

// reshape appends to an array or resizes it. On an error the array stays as it was.
func (m *modelHeap) reshape(a *modelArray) {
	n, appends := m.choose(30)<<modelOneOf(m.modelProgram, 0, 0, 4, 9), m.flip()
	var err error
	if a.mortals.IsNil() {
		err = m.reshapeBytes(a, n, appends)
	} else {
		err = m.reshapeMortals(a, n%30)
	}
	switch {
	case a.count == 0:
		require.ErrorIs(m.t, err, ErrStaleRef)
	case a.count > 1:
		require.ErrorIs(m.t, err, ErrOtherOwners)
	case m.limit == 0 || !errors.Is(err, ErrLimit):
		require.NoError(m.t, err)
	}
	m.inspect(a)
}

func (m *modelHeap) reshapeBytes(a *modelArray, n int, appends bool) (err error) {
	if appends {
		if a.bytes, err = a.bytes.Append(m.heap, bytes.Repeat([]byte{a.pattern}, n)...); err == nil {
			a.size += n
		}
	} else if a.bytes, err = a.bytes.Resize(m.heap, n); err == nil {
		added := a.bytes.Get()[min(n, a.size):]
		m.requireFilled(added, 0)
		modelFill(added, a.pattern)
		a.size = n
	}
	return err
}

func (m *modelHeap) reshapeMortals(a *modelArray, n int) (err error) {
	if a.mortals, err = a.mortals.Resize(m.heap, n); err == nil {
		kept := min(n, len(a.mortalIDs))
		(&modelArray{mortalIDs: a.mortalIDs[kept:]}).expectDrops()
		a.mortalIDs = append(a.mortalIDs[:kept], make([]int32, n-kept)...)
		a.size = n * int(unsafe.Sizeof(modelMortal{}))
	}
	return err
}

// evacuate gives up one reference to each array of bytes that the heap asks for.
func (m *modelHeap) evacuate() {
	for s := range m.heap.Evacuate(m.choose(100) * 500) {
		if i := slices.IndexFunc(m.arrays, func(a *modelArray) bool { return a.bytes == s && a.count > 0 }); i >= 0 {
			m.release(m.arrays[i])
		}
	}
}

func (m *modelHeap) trim() {
	m.heap.Trim()
	require.Equal(m.t, m.expectedStats().Live == 0, m.heap.Stats().HeldBytes == 0)
}
