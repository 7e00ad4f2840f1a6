package gopool

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A letter logs its Drop, and '!' panics after that.
type letter byte

var droppedLetters []byte

func (l *letter) Drop() {
	droppedLetters = append(droppedLetters, byte(*l))
	if *l == '!' {
		panic("bang")
	}
}

func newStack(t *testing.T, capacity int) *Stack {
	droppedLetters = nil
	s, err := NewStack(capacity)
	require.NoError(t, err)
	return s
}

func TestRollBackDropsNewestFirst(t *testing.T) {
	s := newStack(t, 200)
	Alloc(s, letter('a'))
	m := s.Marker()
	copy(MakeSlice[letter](s, 3), []letter("b!c"))
	above := s.Marker()
	assert.PanicsWithValue(t, "bang", func() { s.ResetTo(m) })
	assert.Equal(t, m.Offset(), s.Len())

	assert.Equal(t, make([]byte, 100), MakeSlice[byte](s, 100))
	assert.PanicsWithValue(t, ErrBadMarker, func() { s.ResetTo(above) })
	assert.PanicsWithValue(t, "first", func() {
		s.Scope(func() {
			Alloc(s, letter('!'))
			panic("first")
		})
	})
	assert.Equal(t, m.Offset()+100, s.Len())
	require.NoError(t, s.Close())
	assert.Equal(t, "c!b!a", string(droppedLetters))
	assert.PanicsWithValue(t, ErrClosed, s.Reset)
}

func TestStackRefusals(t *testing.T) {
	s := newStack(t, 8)
	assert.PanicsWithValue(t, ErrGoPointer, func() { Alloc(s, [1]string{}) })
	assert.PanicsWithValue(t, ErrInvalidSize, func() { MakeSlice[byte](s, -1) })
	Alloc(s, int32(1))
	Alloc(s, int32(2))
	assert.PanicsWithValue(t, ErrStackFull, func() { Alloc(s, int32(3)) })
	assert.Equal(t, 8, s.Len())
}

func TestDoubleEndedStackClosesTempFirst(t *testing.T) {
	droppedLetters = nil
	d, err := NewDoubleEndedStack(100)
	require.NoError(t, err)
	assert.Equal(t, 50, d.Temp().Cap())
	Alloc(d.Temp(), letter('t'))
	Alloc(d.Resident(), letter('r'))
	assert.PanicsWithValue(t, ErrBadMarker, func() { d.Temp().ResetTo(d.Resident().Marker()) })
	require.ErrorIs(t, d.Temp().Close(), ErrCloseHalf)
	require.NoError(t, d.Close())
	assert.Equal(t, "tr", string(droppedLetters))
}
