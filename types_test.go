package dima

import (
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// apiVerdicts tries T in every way that there is to allocate.
func apiVerdicts[T any](t *testing.T) (counted, onStack []error) {
	for _, shared := range []bool{false, true} {
		p, err := NewPool(&PoolOptions[T]{Shared: shared})
		if err == nil {
			apiOwn(t, p, err)
		}
		counted = append(counted, err)
	}
	_, err := NewSlice[T](apiHeap(t, 0), 1)
	counted = append(counted, err)

	s := apiStack(t, 0, &StackOptions{Grow: true})
	var zero T
	for range 2 { // the second time, the verdict is cached
		_, err = TryAlloc(s, zero)
		onStack = append(onStack, err,
			apiRecover(func() { Alloc(s, zero) }),
			apiRecover(func() { AllocFunc(s, func() T { return zero }) }),
			apiRecover(func() { MakeSlice[T](s, 0) }),
			apiRecover(func() { Copy(s, []T{zero}) }))
	}
	if err != nil {
		assert.Zero(t, s.Len())
	}
	return counted, onStack
}

// apiJudged checks the verdicts on T in pools and heaps, and on stacks.
func apiJudged[T any](t *testing.T, inCounted, onStack error, words ...string) {
	t.Helper()
	counted, stacked := apiVerdicts[T](t)
	check := func(errs []error, want error) {
		t.Helper()
		for _, err := range errs {
			if want == nil {
				require.NoError(t, err)
			} else {
				apiFails(t, err, want, words...)
			}
		}
	}
	check(counted, inCounted)
	check(stacked, onStack)
}

func apiHoldsPointer[T any](t *testing.T, words ...string) {
	t.Helper()
	apiJudged[T](t, ErrGoPointer, ErrGoPointer, words...)
}

func TestTypesWithGoPointersAreRefusedWithAReplacement(t *testing.T) {
	apiHoldsPointer[string](t, "string", "Slice[byte]", "Span[byte]")
	apiHoldsPointer[struct{ Name string }](t, ".Name is string")
	apiHoldsPointer[struct{ items []int }](t, ".items is []int", "Slice", "Span")
	apiHoldsPointer[struct{ Index map[int]int }](t, ".Index is map", "Handle")
	apiHoldsPointer[struct{ Err error }](t, ".Err is error", "Handle")
	apiHoldsPointer[struct{ Call func() }](t, ".Call is func", "Handle")
	apiHoldsPointer[struct{ Done chan int }](t, ".Done is chan", "Handle")
	apiHoldsPointer[struct{ Next *int }](t, ".Next is *int", "Ref", "Ptr")
	apiHoldsPointer[struct{ Raw unsafe.Pointer }](t, ".Raw is unsafe.Pointer", "CPointers")
	apiHoldsPointer[struct{ Born time.Time }](t, ".Born is time.Time", "UnixNano")
	apiHoldsPointer[struct{ Latest atomic.Pointer[int] }](t, ".Latest.")
}

func TestHiddenGoPointersAreFoundByPath(t *testing.T) {
	type item struct {
		ID    int
		Label string
	}
	type inventory struct {
		Count int
		Rows  [2][3]item
	}
	apiHoldsPointer[inventory](t, "inventory.Rows[0][0].Label")
	apiHoldsPointer[struct{ item }](t, ".item.Label")
	apiHoldsPointer[struct{ _ *int }](t, "._")
	apiHoldsPointer[struct {
		Name string `dima:"borrowed"`
	}](t, ".Name")
}

func TestTypesWithoutGoPointersAreAccepted(t *testing.T) {
	type plain struct {
		Flag    bool
		Ratio   complex128
		Address uintptr
		Wait    time.Duration
		Grid    [2][2]float32
		None    [0]string
		NoDrops [0]apiHooked
		NoRefs  [0]Ref[int]
		Weak    Weak[plain]
		Ptr     Ptr[plain]
		Span    Span[plain]
	}
	apiJudged[plain](t, nil, nil)
	apiJudged[struct{}](t, nil, nil)
}

func TestCPointersAllowsOnlyPointers(t *testing.T) {
	type node struct {
		next *node
		raw  unsafe.Pointer
	}
	p := apiPool(t, PoolOptions[node]{CPointers: true})
	first, second := p.New().Get(), p.New().Get()
	first.next, first.raw = second, unsafe.Pointer(second)
	assert.Same(t, second, first.next)

	type named struct {
		Next *int
		Name string
	}
	_, err := NewPool(&PoolOptions[named]{CPointers: true})
	apiFails(t, err, ErrGoPointer, ".Name")
	_, err = NewPool(&PoolOptions[time.Time]{CPointers: true})
	apiFails(t, err, ErrGoPointer, "time.Time")
	apiHoldsPointer[node](t, ".next")
}

func TestDropperFieldNeedsADrop(t *testing.T) {
	type holder struct{ File apiHooked }
	type ambiguous struct { // so neither Drop is promoted
		apiEmpty
		apiHooked
	}
	apiJudged[holder](t, ErrNeedsDrop, ErrNeedsDrop, "holder.File", "borrowed")
	apiJudged[[2]apiEmpty](t, ErrNeedsDrop, ErrNeedsDrop, "[0]")
	apiJudged[struct{ All [2]holder }](t, ErrNeedsDrop, ErrNeedsDrop, ".All[0].File")
	apiJudged[ambiguous](t, ErrNeedsDrop, ErrNeedsDrop, ".apiEmpty")
	assert.NotImplements(t, (*Dropper)(nil), &ambiguous{apiEmpty{}, apiHooked{}})
}

func TestCountedFieldNeedsADropExceptOnAStack(t *testing.T) {
	type node struct{ L, R Ref[node] }
	type renamed Ref[int]
	apiJudged[node](t, ErrNeedsDrop, nil, "node.L", "release")
	apiJudged[Ref[int]](t, ErrNeedsDrop, nil, "Ref[int]")
	apiJudged[renamed](t, ErrNeedsDrop, nil, "renamed")
	apiJudged[struct{ Bytes [2]Slice[byte] }](t, ErrNeedsDrop, nil, ".Bytes[0]", "release")
	apiJudged[struct{ Name Handle[string] }](t, ErrNeedsDrop, nil, ".Name", "delete")
	apiPool(t, PoolOptions[node]{Drop: func(*node) {}})
}

func TestBorrowedFieldsNeedNoDropAndGetNone(t *testing.T) {
	type borrower struct {
		Parent  Ref[int]                   `dima:"borrowed"`
		Nested  [2]struct{ S Slice[byte] } `dima:"borrowed"`
		Dropper apiEmpty                   `json:"-" dima:"borrowed"`
	}
	apiJudged[borrower](t, nil, nil)

	parent := apiPool(t, PoolOptions[int]{}).New()
	apiEmptyDrops = 0
	r := apiPool(t, PoolOptions[borrower]{Default: borrower{Parent: parent}}).New()
	assert.Equal(t, parent, r.Get().Parent)
	r.Release()
	assert.Equal(t, 1, parent.Count())
	assert.Zero(t, apiEmptyDrops)
}

func TestDefaultMayNotOwnAReference(t *testing.T) {
	type owning struct {
		Flag   byte
		Refs   [3]Ref[int]
		Nested struct{ Bytes Slice[byte] }
		Name   Handle[string]
	}
	var withRef, withSlice, withHandle owning
	withRef.Refs[2] = apiPool(t, PoolOptions[int]{}).New()
	withSlice.Nested.Bytes = apiSlice[byte](t, apiHeap(t, 0), 1)
	withHandle.Name = NewHandle("name")
	defer withHandle.Name.Delete()
	for _, value := range []owning{withRef, withSlice, withHandle} {
		_, err := NewPool(&PoolOptions[owning]{Default: value, Drop: func(*owning) {}})
		apiFails(t, err, ErrOwnedDefault, "NewPool", "owning")
	}
	apiPool(t, PoolOptions[owning]{Default: owning{Flag: 1}, Drop: func(*owning) {}})
}

func TestTypesOfOneNameGetTheirOwnVerdicts(t *testing.T) {
	{
		type twin struct{ Value int }
		apiJudged[twin](t, nil, nil)
	}
	type twin struct{ Value *int }
	apiHoldsPointer[twin](t, "twin.Value")
}

func TestAllocFuncRefusesATypeBeforeInitRuns(t *testing.T) {
	s := apiStack(t, 100, nil)
	apiPanics(t, func() { AllocFunc(s, func() string { panic(errAPIFirst) }) }, ErrGoPointer, "AllocFunc")
}

func TestGoroutinesMeetNewTypesTogether(t *testing.T) {
	var drops atomic.Int32
	apiTogether(8, func(int) {
		s, err := NewStack(200, nil)
		if assert.NoError(t, err) {
			count := func() apiHooked { return apiHook(func() { drops.Add(1) }) }
			Alloc(s, apiGeneric[[1]byte]{inner: count()})
			Alloc(s, apiGeneric[[9]byte]{inner: count()})
			Alloc(s, apiGeneric[[17]byte]{inner: count()})
			assert.NoError(t, s.Close())
		}
	})
	assert.EqualValues(t, 3*8, drops.Load())
}
