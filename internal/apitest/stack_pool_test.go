package apitest

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func openStackPool(t *testing.T, capacity int, opts *StackOptions) *StackPool {
	return closeLater(t, NewStackPool(capacity, opts), nil)
}

func mustGet(t *testing.T, p *StackPool) *Stack {
	t.Helper()
	s, err := p.Get()
	require.NoError(t, err)
	return s
}

func TestStackPoolResetsAndReusesItsStacks(t *testing.T) {
	before, p := ReadStats(), openStackPool(t, 100, &StackOptions{Grow: true})
	var log dropLog
	s := mustGet(t, p)
	Alloc(s, log.value("dropped"))
	MakeSlice[byte](s, 1000)
	s.Defer(func() { panic(errFirst) })
	requirePanic(t, func() { p.Put(s) }, errFirst)
	assert.Equal(t, dropLog{"dropped"}, log)

	again, other := mustGet(t, p), mustGet(t, p)
	assert.Zero(t, again.Len())
	assert.Equal(t, 2, statsSince(before).Allocators)
	p.Put(other)
	require.NoError(t, p.Close())
	assert.Equal(t, 1, *Alloc(again, 1), "a stack that is out stays usable")
	p.Put(again)
	assert.Zero(t, statsSince(before))
	_, err := p.Get()
	requireError(t, err, ErrClosed, "Get")
}

func TestStackPoolRefusesWithoutChange(t *testing.T) {
	p, other := openStackPool(t, 100, nil), openStackPool(t, 100, nil)
	s := mustGet(t, p)
	Alloc(s, int64(1))
	requirePanic(t, func() { other.Put(s) }, ErrForeignPointer, "Put")
	requirePanic(t, func() { p.Put(openStack(t, 100, nil)) }, ErrForeignPointer, "Put")
	requirePanic(t, func() { p.Put(nil) }, ErrForeignPointer, "Put")
	assert.Equal(t, 8, s.Len())
	s.Defer(func() { requirePanic(t, func() { p.Put(s) }, ErrReentrant, "Put") })
	p.Put(s)
	requirePanic(t, func() { p.Put(s) }, ErrClosed, "already put back")
	requirePanic(t, func() { Alloc(s, 1) }, ErrClosed)
	first, second := mustGet(t, p), mustGet(t, p)
	assert.NotSame(t, first, second)
	p.Put(first)
	p.Put(second)

	_, err := openStackPool(t, -1, nil).Get()
	requireError(t, err, ErrInvalidSize)
}

func TestStackPoolLendsEachStackToOneGoroutine(t *testing.T) {
	before, p := ReadStats(), openStackPool(t, 100, nil)
	together(16, func(worker int) {
		for range 500 {
			s, err := p.Get()
			if err != nil {
				t.Error(err)
				return
			}
			v := Alloc(s, int64(worker))
			runtime.Gosched()
			assert.Equal(t, []int{worker, 8}, []int{int(*v), s.Len()})
			p.Put(s)
		}
	})
	assert.LessOrEqual(t, statsSince(before).Allocators, 16)
}

func TestStackPoolClosesOnlyTheStacksThatLieIdle(t *testing.T) {
	openStack(t, 0, nil) // the library's own timer starts outside the bubble
	synctest.Test(t, func(t *testing.T) {
		before, p := ReadStats(), openStackPool(t, 100, nil)
		for _, s := range []*Stack{mustGet(t, p), mustGet(t, p), mustGet(t, p)} {
			p.Put(s)
		}
		for range 12 {
			p.Put(mustGet(t, p))
			time.Sleep(time.Second)
		}
		assert.Equal(t, 1, statsSince(before).Allocators)
		time.Sleep(12 * time.Second)
		assert.Zero(t, statsSince(before))
	})
}
