package apitest

import (
	"bytes"
	"errors"
	"slices"
	"unsafe"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/gopool"
	"github.com/dima/dima/internal/hot"
	"github.com/stretchr/testify/require"
)

type modelStack struct {
	dima   *Stack
	twin   *gopool.Stack
	values []modelBytes
}

// modelBytes is a live value of dima's, filled with a pattern.
type modelBytes struct {
	memory  []byte
	pattern byte
	twinEnd int
}

type modelMarker struct {
	dima Marker
	twin gopool.Marker
}

// modelStacks is the two halves of a double-ended stack. If they grow, the twin
// is a large fixed one, and offsets differ.
type modelStacks struct {
	*modelProgram
	opts    StackOptions
	halves  [2]*modelStack
	markers []modelMarker // of both halves, void ones included
	lastID  int32
}

const modelLargestValue = 255 * 40

func modelRunStacks(p *modelProgram) {
	m := &modelStacks{modelProgram: p, opts: StackOptions{Grow: p.flip()}}
	capacity := modelOneOf(p, 4000, 30_000, 301, 0)
	twinCapacity := capacity
	if m.opts.Grow {
		m.opts.LimitBytes, twinCapacity = modelOneOf(p, 0, 40_000), 200_000
	}
	d, err := NewDoubleEndedStack(capacity, &m.opts)
	require.NoError(p.t, err)
	twin, err := gopool.NewDoubleEndedStack(twinCapacity)
	require.NoError(p.t, err)
	m.halves = [2]*modelStack{{dima: d.Temp(), twin: twin.Temp()}, {dima: d.Resident(), twin: twin.Resident()}}
	defer func() {
		m.both(func() { require.NoError(p.t, d.Close()) }, func() { require.NoError(p.t, twin.Close()) })
		m.requireSameDrops()
	}()
	p.run(m.check, m.step)
}

func (m *modelStacks) step() {
	half := m.halves[m.choose(4)/3]
	modelOneOf(m.modelProgram,
		m.allocMortals, m.mark, m.allocBytes, m.resetTo, modelAllocPlain[byte](m), modelAllocPlain[[3]uint16](m),
		modelAllocPlain[[5]uint64](m), modelAllocPlain[struct{}](m), m.mark, m.scope, m.staircase, m.sometimesReset, m.appendBytes,
	)(half)
}

func (m *modelStacks) check() {
	m.requireSameDrops()
	for _, s := range m.halves {
		require.NoError(m.t, modelCheckStack(s.dima.CStack()))
		if !m.opts.Grow {
			require.Equal(m.t, s.twin.Len(), s.dima.Len())
			require.Equal(m.t, s.twin.Cap(), s.dima.Cap())
		}
		require.Equal(m.t, s.twin.Len() == 0, s.dima.Len() == 0)
		s.values = slices.DeleteFunc(s.values, func(v modelBytes) bool { return v.twinEnd > s.twin.Len() })
		for _, v := range s.values {
			m.requireFilled(v.memory, v.pattern)
		}
	}
}

// alloc is both, except where only one side has run out of room to grow.
func (m *modelStacks) alloc(s *modelStack, onDima, onTwin func()) bool {
	if !m.opts.Grow {
		return m.both(onDima, onTwin)
	}
	if s.twin.Cap()-s.twin.Len() < modelLargestValue {
		return false
	}
	before := s.dima.Len()
	err := modelOutcome(onDima)
	if errors.Is(err, ErrLimit) && m.opts.LimitBytes != 0 {
		require.Equal(m.t, before, s.dima.Len())
		return false
	}
	require.NoError(m.t, err)
	onTwin()
	return true
}

func (m *modelStacks) keep(s *modelStack, memory []byte) {
	m.lastID++
	pattern := byte(m.lastID) | 1
	modelFill(memory, pattern)
	s.values = append(s.values, modelBytes{memory, pattern, s.twin.Len()})
}

func modelAllocPlain[T any](m *modelStacks) func(*modelStack) {
	return func(s *modelStack) {
		var zero T
		var v *T
		if m.alloc(s, func() { v = Alloc(s.dima, zero) }, func() { gopool.Alloc(s.twin, zero) }) {
			require.Zero(m.t, uintptr(unsafe.Pointer(v))%unsafe.Alignof(zero))
			require.Same(m.t, v, PtrTo(s.dima, v).Get())
			m.keep(s, hot.BytesAt(unsafe.Pointer(v), unsafe.Sizeof(zero)))
		}
	}
}

func (m *modelStacks) allocBytes(s *modelStack) {
	n := m.choose(256) * modelOneOf(m.modelProgram, 1, 1, modelLargestValue/255)
	var memory []byte
	if m.alloc(s, func() { memory = MakeSlice[byte](s.dima, n) }, func() { gopool.MakeSlice[byte](s.twin, n) }) {
		require.Equal(m.t, n, cap(memory))
		m.requireFilled(memory, 0)
		m.keep(s, memory)
	}
}

// appendBytes builds a list in a few steps. In a stack that does not grow, that takes what the list does.
func (m *modelStacks) appendBytes(s *modelStack) {
	var list []byte
	for steps := m.choose(6); steps > 0; steps-- {
		more := bytes.Repeat([]byte{0xab}, modelOneOf(m.modelProgram, 1, 1, 30, 700))
		if m.alloc(s, func() { list = Append(s.dima, list, more...) }, func() { gopool.MakeSlice[byte](s.twin, len(more)) }) {
			m.requireFilled(SpanOf(s.dima, list).Get(), 0xab)
		}
	}
	m.keep(s, list)
}

func (m *modelStacks) allocMortals(s *modelStack) {
	var mortals, twins []modelMortal
	for range 1 + m.choose(3) {
		m.lastID++
		panics := m.lastID%17 == 0
		mortals = append(mortals, modelMortal{id: m.lastID, panics: panics})
		twins = append(twins, modelMortal{id: m.lastID, panics: panics, inTwin: true})
	}
	if len(mortals) == 1 {
		m.alloc(s, func() { Alloc(s.dima, mortals[0]) }, func() { gopool.Alloc(s.twin, twins[0]) })
	} else {
		m.alloc(s, func() { Copy(s.dima, mortals) }, func() { copy(gopool.MakeSlice[modelMortal](s.twin, len(twins)), twins) })
	}
}

func (m *modelStacks) mark(s *modelStack) {
	marker := modelMarker{s.dima.Marker(), s.twin.Marker()}
	require.Equal(m.t, s.dima.Len(), marker.dima.Offset())
	m.markers = append(m.markers, marker)
}

func (m *modelStacks) resetTo(s *modelStack) {
	if len(m.markers) > 0 {
		m.resetToMarker(s, modelRecent(m.modelProgram, m.markers))
	}
}

func (m *modelStacks) resetToMarker(s *modelStack, marker modelMarker) {
	if m.both(func() { s.dima.ResetTo(marker.dima) }, func() { s.twin.ResetTo(marker.twin) }) {
		require.Equal(m.t, marker.dima.Offset(), s.dima.Len())
	}
}

// staircase voids a marker at each of a series of rising offsets.
func (m *modelStacks) staircase(s *modelStack) {
	allocByte := modelAllocPlain[byte](m)
	for range m.choose(6) {
		allocByte(s)
		m.mark(s)
		allocByte(s)
		m.mark(s)
		m.resetToMarker(s, m.markers[len(m.markers)-2])
		m.check()
	}
}

func (m *modelStacks) sometimesReset(s *modelStack) {
	if m.flip() {
		s.dima.Trim()
	} else {
		m.both(s.dima.Reset, s.twin.Reset)
	}
}

// scope runs the next few operations inside a Scope of each side, and may then panic.
func (m *modelStacks) scope(s *modelStack) {
	steps, panics := m.choose(6), m.flip()
	var twinErr error
	m.both(func() {
		s.dima.Scope(func() {
			twinErr = modelOutcome(func() {
				s.twin.Scope(func() {
					for range steps {
						m.step()
						m.check()
					}
					if panics {
						panic(errModelDrop)
					}
				})
			})
			if panics {
				panic(errModelDrop)
			}
		})
	}, func() {
		if twinErr != nil {
			panic(twinErr)
		}
	})
}
