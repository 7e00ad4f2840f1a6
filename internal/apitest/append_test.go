package apitest

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"unsafe"

	. "github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAppendGrowsInPlaceAtTheTop(t *testing.T) {
	s := openStack(t, 10_000, nil)
	list := Append(s, nil, int64(0))
	first := &list[0]
	for i := range int64(999) {
		list = Append(s, list, i+1)
	}
	assert.Same(t, first, &list[0])
	assert.Equal(t, []int{999, 8000}, []int{int(list[999]), s.Len()})
}

func TestInterleavedListsTakeRoomInProportion(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		var lists, want [3][]int32
		lists[2], want[2] = []int32{-1}, []int32{-1} // it begins in the Go heap
		for i := range int32(15_000) {
			values := []int32{i, i, i}[:i%4]
			lists[i%3], want[i%3] = Append(s, lists[i%3], values...), append(want[i%3], values...)
			if i%1000 == 0 {
				Alloc(s, byte(1))
			}
		}
		assert.Equal(t, want, lists)
		assert.Less(t, s.Len(), 5*4*(len(want[0])+len(want[1])+len(want[2])))
		assert.Equal(t, want[2], SpanOf(s, lists[2]).Get())
	})
}

func TestAppendToAPrefixLeavesTheRestAloneIfItsCapacityIsCut(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		whole := Append[byte](s, nil, 1, 2, 3)
		other := Append(s, whole[:2:2], 9)
		whole = Append(s, whole, whole...)
		assert.Equal(t, [][]byte{{1, 2, 3, 1, 2, 3}, {1, 2, 9}}, [][]byte{whole, other})
	})
}

func TestAppendShowsNoRolledBackByte(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		s.Scope(func() { soil(MakeSlice[byte](s, 10_000)) })
		var padded []paddedValue
		var small []struct {
			A byte
			B int64
		}
		for i := range 40 {
			if padded = Append(s, padded, paddedValue{}); i%10 == 0 {
				for range 10 {
					small = Append(s, small, struct {
						A byte
						B int64
					}{})
				}
			}
		}
		for i := range cap(padded) {
			require.True(t, isZero(bytesOf(&padded[:cap(padded)][i])), i)
		}
		for i := range cap(small) {
			require.True(t, isZero(bytesOf(&small[:cap(small)][i])), i)
		}
	})
}

func TestAppendRefusesWithoutChange(t *testing.T) {
	s := openStack(t, 100, nil)
	list := Append(s, nil, make([]int64, 10)...)
	requirePanic(t, func() { Append(s, list, 1, 2, 3) }, ErrStackFull, "Append")
	requirePanic(t, func() { Append(s, nil, hooked{}) }, ErrHasDrop, "Append", "hooked")
	requirePanic(t, func() { Append(s, nil, "text") }, ErrGoPointer, "Append")
	assert.Equal(t, 80, s.Len())
	assert.Len(t, Append(s, list, 1, 2), 12)
	assert.Len(t, Append(s, Append(s, nil, struct{}{}), struct{}{}), 2)
}

func TestSpanOfRefusesWhatIsNotLiveInTheStack(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		live := MakeSlice[int32](s, 4)
		var rolledBack []int32
		s.Scope(func() { rolledBack = MakeSlice[int32](s, 4) })
		for _, foreign := range [][]int32{{1}, rolledBack, unsafe.Slice(&live[0], 5), MakeSlice[int32](openStack(t, 100, nil), 1)} {
			requirePanic(t, func() { SpanOf(s, foreign) }, ErrForeignPointer, "SpanOf")
		}
		assert.Equal(t, 2, SpanOf(s, live[1:3]).Len())
		assert.Zero(t, SpanOf(s, []int32{}))
	})
}

func TestBuffersAgreeWithBytesBuffer(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		random := rand.New(rand.NewPCG(5, 5))
		buffers, want := [2]*Buffer{NewBuffer(s), NewBuffer(s)}, [2]bytes.Buffer{}
		for step := range 600 {
			i, text := random.IntN(8)/7, strings.Repeat(strconv.Itoa(step), random.IntN(1<<random.IntN(9)))
			var n int
			var err error
			switch random.IntN(4) {
			case 0:
				n, err = buffers[i].Write([]byte(text))
			case 1:
				var read int64
				read, err = buffers[i].ReadFrom(iotest.HalfReader(strings.NewReader(text)))
				n = int(read)
			case 2:
				s.Scope(func() { soil(MakeSlice[byte](s, 300)) })
				fallthrough
			default:
				n, err = buffers[i].WriteString(text)
			}
			require.NoError(t, err)
			require.Len(t, text, n)
			want[i].WriteString(text)
			require.Equal(t, want[i].Len(), buffers[i].Len())
		}
		for i, b := range buffers {
			assert.Equal(t, want[i].String(), string(b.Bytes()))
		}
	})
}

func TestFullBufferKeepsWhatItHas(t *testing.T) {
	s := openStack(t, 1000, nil)
	b := NewBuffer(s)
	_, err := fmt.Fprint(b, "kept")
	require.NoError(t, err)
	n, err := b.Write(make([]byte, 997))
	requireError(t, err, ErrStackFull, "Write")
	assert.Zero(t, n)
	read, err := b.ReadFrom(io.MultiReader(strings.NewReader(" too"), iotest.ErrReader(errFirst)))
	requireError(t, err, errFirst)
	assert.Equal(t, int64(4), read)
	assert.Equal(t, "kept too", string(b.Bytes()))
	read, err = b.ReadFrom(bytes.NewReader(make([]byte, 2000)))
	requireError(t, err, ErrStackFull, "ReadFrom")
	assert.Equal(t, int64(992), read)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestBufferIsRefusedOnceRolledBack(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		b := NewBuffer(s)
		s.Scope(func() { _, _ = b.WriteString("gone") })
		later := MakeSlice[byte](s, 1000)
		_, err := b.WriteString("x")
		requireError(t, err, ErrStaleRef, "Write")
		requirePanic(t, func() { b.Bytes() }, ErrStaleRef, "Bytes")
		assert.True(t, isZero(later))

		s.Scope(func() { soil(MakeSlice[byte](s, 1000)) })
		_, err = NewBuffer(s).ReadFrom(readerFunc(func(p []byte) (int, error) {
			assert.True(t, isZero(p), "a reader sees no old byte")
			s.Reset()
			return 1, nil
		}))
		requireError(t, err, ErrStaleRef, "ReadFrom")
	})
}
