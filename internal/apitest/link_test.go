package apitest

import (
	"testing"
	"unsafe"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/hot"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestZeroPtrAndSpan(t *testing.T) {
	p := PtrTo[int](openStack(t, 0, nil), nil)
	assert.Equal(t, Ptr[int]{}, p)
	assert.True(t, p.IsNil())
	assert.Nil(t, p.Get())
	assert.Empty(t, Span[int]{}.Get())
	assert.Zero(t, Span[int]{}.Len())
}

func TestPtrsAndSpansLinkStackValues(t *testing.T) {
	type node struct {
		next    Ptr[node]
		numbers Span[int]
	}
	eachStack(t, func(t *testing.T, s *Stack) {
		nodes := make([]*node, 2000)
		for i := range nodes {
			source := []int{i, -i}
			nodes[i] = Alloc(s, node{numbers: Copy(s, source)})
			clear(source)
		}
		for i := range nodes[1:] {
			nodes[i].next = PtrTo(s, nodes[i+1]) // in lower segments too
		}
		count := 0
		for at := PtrTo(s, nodes[0]); !at.IsNil(); at = at.Get().next {
			require.Equal(t, []int{count, -count}, at.Get().numbers.Get())
			require.Equal(t, 2, at.Get().numbers.Len())
			count++
		}
		assert.Equal(t, len(nodes), count)
	})
}

func TestPtrToTakesFieldsElementsAndZeroSizeValues(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		field := &MakeSlice[point](s, 3)[2].W
		assert.Same(t, field, PtrTo(s, field).Get())
		assert.False(t, PtrTo(s, Alloc(s, struct{}{})).IsNil())
		assert.Empty(t, Copy[int](s, nil).Get())
	})
}

func TestPtrToRefusesWhatIsNotLiveInTheStack(t *testing.T) {
	eachStack(t, func(t *testing.T, s *Stack) {
		live := MakeSlice[point](s, 2)
		var rolledBack, inSpareSegment *point
		s.Scope(func() {
			rolledBack = Alloc(s, point{})
			inSpareSegment = &MakeSlice[point](s, 10_000)[0]
		})
		for name, p := range map[string]*point{
			"on the Go heap":     new(point),
			"moved by append":    &append(live, point{})[0],
			"in another stack":   Alloc(openStack(t, 32, nil), point{}),
			"in a pool":          openPool(t, PoolOptions[point]{}).New().Get(),
			"rolled back":        rolledBack,
			"in a spare segment": inSpareSegment,
			"across the top":     (*point)(hot.PointerAt(addressOf(&live[1]) + unsafe.Sizeof(live[1].X))),
		} {
			t.Run(name, func(t *testing.T) {
				requirePanic(t, func() { PtrTo(s, p) }, ErrForeignPointer, "PtrTo", "point")
			})
		}
		assert.Equal(t, 64, s.Len())
	})
}
