package apitest

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	. "github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// verdictsOn tries T in every way that there is to allocate.
func verdictsOn[T any](t *testing.T) (counted, onStack []error) {
	for _, shared := range []bool{false, true} {
		p, err := NewPool(&PoolOptions[T]{Shared: shared})
		if err == nil {
			closeLater(t, p, err)
		}
		counted = append(counted, err)
	}
	_, err := NewSlice[T](openHeap(t, 0), 1)
	counted = append(counted, err)

	s := openStack(t, 0, &StackOptions{Grow: true})
	var zero T
	for range 2 { // the second time, the verdict is cached
		_, err = TryAlloc(s, zero)
		onStack = append(onStack, err,
			panicOf(func() { Alloc(s, zero) }),
			panicOf(func() { AllocFunc(s, func() T { return zero }) }),
			panicOf(func() { MakeSlice[T](s, 0) }),
			panicOf(func() { Copy(s, []T{zero}) }))
	}
	if err != nil {
		assert.Zero(t, s.Len())
	}
	return counted, onStack
}

// requireVerdicts checks the verdicts on T in pools and heaps, and on stacks.
func requireVerdicts[T any](t *testing.T, inCounted, onStack error, words ...string) {
	t.Helper()
	counted, stacked := verdictsOn[T](t)
	check := func(errs []error, want error) {
		t.Helper()
		for _, err := range errs {
			if want == nil {
				require.NoError(t, err)
			} else {
				requireError(t, err, want, words...)
			}
		}
	}
	check(counted, inCounted)
	check(stacked, onStack)
}

func holdsPointer[T any](t *testing.T, words ...string) {
	t.Helper()
	requireVerdicts[T](t, ErrGoPointer, ErrGoPointer, words...)
}

func TestTypesWithGoPointersAreRefusedWithAReplacement(t *testing.T) {
	holdsPointer[string](t, "string", "Slice[byte]", "Span[byte]")
	holdsPointer[struct{ Name string }](t, ".Name is string")
	holdsPointer[struct{ items []int }](t, ".items is []int", "Slice", "Span")
	holdsPointer[struct{ Index map[int]int }](t, ".Index is map", "Handle")
	holdsPointer[struct{ Err error }](t, ".Err is error", "Handle")
	holdsPointer[struct{ Call func() }](t, ".Call is func", "Handle")
	holdsPointer[struct{ Done chan int }](t, ".Done is chan", "Handle")
	holdsPointer[struct{ Next *int }](t, ".Next is *int", "Ref", "Ptr")
	holdsPointer[struct{ Raw unsafe.Pointer }](t, ".Raw is unsafe.Pointer", "CPointers")
	holdsPointer[struct{ Born time.Time }](t, ".Born is time.Time", "UnixNano")
	holdsPointer[struct{ Latest atomic.Pointer[int] }](t, ".Latest.")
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
	holdsPointer[inventory](t, "inventory.Rows[0][0].Label")
	holdsPointer[struct{ item }](t, ".item.Label")
	holdsPointer[struct{ _ *int }](t, "._")
	holdsPointer[struct {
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
		NoDrops [0]hooked
		NoRefs  [0]Ref[int]
		Weak    Weak[plain]
		Ptr     Ptr[plain]
		Span    Span[plain]
	}
	requireVerdicts[plain](t, nil, nil)
	requireVerdicts[struct{}](t, nil, nil)
}

func TestCPointersAllowsOnlyPointers(t *testing.T) {
	type node struct {
		next *node
		raw  unsafe.Pointer
	}
	p := openPool(t, PoolOptions[node]{CPointers: true})
	first, second := p.New().Get(), p.New().Get()
	first.next, first.raw = second, unsafe.Pointer(second)
	assert.Same(t, second, first.next)

	type named struct {
		Next *int
		Name string
	}
	_, err := NewPool(&PoolOptions[named]{CPointers: true})
	requireError(t, err, ErrGoPointer, ".Name")
	_, err = NewPool(&PoolOptions[time.Time]{CPointers: true})
	requireError(t, err, ErrGoPointer, "time.Time")
	holdsPointer[node](t, ".next")
}

func TestDropperFieldNeedsADrop(t *testing.T) {
	type holder struct{ File hooked }
	type ambiguous struct { // so neither Drop is promoted
		emptyDropper
		hooked
	}
	requireVerdicts[holder](t, ErrNeedsDrop, ErrNeedsDrop, "holder.File", "borrowed")
	requireVerdicts[[2]emptyDropper](t, ErrNeedsDrop, ErrNeedsDrop, "[0]")
	requireVerdicts[struct{ All [2]holder }](t, ErrNeedsDrop, ErrNeedsDrop, ".All[0].File")
	requireVerdicts[ambiguous](t, ErrNeedsDrop, ErrNeedsDrop, ".emptyDropper")
	assert.NotImplements(t, (*Dropper)(nil), &ambiguous{emptyDropper{}, hooked{}})
}

func TestCountedFieldNeedsADropExceptOnAStack(t *testing.T) {
	type node struct{ L, R Ref[node] }
	type renamed Ref[int]
	requireVerdicts[node](t, ErrNeedsDrop, nil, "node.L", "release")
	_, err := NewPool[Ref[int]](nil)
	requireError(t, err, ErrNeedsDrop, "Ref[int]")
	_, err = NewPool[renamed](nil)
	requireError(t, err, ErrNeedsDrop, "renamed")
	requireVerdicts[struct{ Bytes [2]Slice[byte] }](t, ErrNeedsDrop, nil, ".Bytes[0]", "release")
	requireVerdicts[struct{ Name Handle[string] }](t, ErrNeedsDrop, nil, ".Name", "delete")
	openPool(t, PoolOptions[node]{Drop: func(*node) {}})
}

func TestBorrowedFieldsNeedNoDropAndGetNone(t *testing.T) {
	type borrower struct {
		Parent  Ref[int]                   `dima:"borrowed"`
		Nested  [2]struct{ S Slice[byte] } `dima:"borrowed"`
		Dropper emptyDropper               `json:"-" dima:"borrowed"`
	}
	requireVerdicts[borrower](t, nil, nil)

	parent := openPool(t, PoolOptions[int]{}).New()
	emptyDrops = 0
	r := openPool(t, PoolOptions[borrower]{Default: borrower{Parent: parent}}).New()
	assert.Equal(t, parent, r.Get().Parent)
	r.Release()
	assert.Equal(t, 1, parent.Count())
	assert.Zero(t, emptyDrops)
}

func TestDefaultMayNotOwnAReference(t *testing.T) {
	type owning struct {
		Flag   byte
		Refs   [3]Ref[int]
		Nested struct{ Bytes Slice[byte] }
		Name   Handle[string]
	}
	var withRef, withSlice, withHandle owning
	withRef.Refs[2] = openPool(t, PoolOptions[int]{}).New()
	withSlice.Nested.Bytes = mustSlice[byte](t, openHeap(t, 0), 1)
	withHandle.Name = NewHandle("name")
	defer withHandle.Name.Delete()
	for _, value := range []owning{withRef, withSlice, withHandle} {
		_, err := NewPool(&PoolOptions[owning]{Default: value, Drop: func(*owning) {}})
		requireError(t, err, ErrOwnedDefault, "NewPool", "owning")
	}
	openPool(t, PoolOptions[owning]{Default: owning{Flag: 1}, Drop: func(*owning) {}})
}

func TestTypesOfOneNameGetTheirOwnVerdicts(t *testing.T) {
	{
		type twin struct{ Value int }
		requireVerdicts[twin](t, nil, nil)
	}
	type twin struct{ Value *int }
	holdsPointer[twin](t, "twin.Value")
}

func TestAllocFuncRefusesATypeBeforeInitRuns(t *testing.T) {
	s := openStack(t, 100, nil)
	requirePanic(t, func() { AllocFunc(s, func() string { panic(errFirst) }) }, ErrGoPointer, "AllocFunc")
}

func TestGoroutinesMeetNewTypesTogether(t *testing.T) {
	var drops atomic.Int32
	together(8, func(int) {
		s, err := NewStack(200, nil)
		if assert.NoError(t, err) {
			count := func() hooked { return withHook(func() { drops.Add(1) }) }
			Alloc(s, genericDropper[[1]byte]{inner: count()})
			Alloc(s, genericDropper[[9]byte]{inner: count()})
			Alloc(s, genericDropper[[17]byte]{inner: count()})
			assert.NoError(t, s.Close())
		}
	})
	assert.EqualValues(t, 3*8, drops.Load())
}

type embedsOnly struct {
	hooked
	Plain int
}

type embedsBesideARef struct {
	hooked
	Child Ref[point]
}

type embedsTwiceBesideADropper struct {
	embedsOnly
	Other hooked
}

type embedsAndDeclares struct {
	hooked
	Child Ref[point]
}

func (v *embedsAndDeclares) Drop() {
	v.hooked.Drop()
	v.Child.Release()
}

func TestEmbeddedDropCoversOnlyItsOwnFields(t *testing.T) {
	h, s := openHeap(t, 0), openStack(t, 100, nil)
	_, err := NewPool[embedsBesideARef](nil)
	requireError(t, err, ErrNeedsDrop, "Child")
	_, err = NewSlice[embedsBesideARef](h, 1)
	requireError(t, err, ErrNeedsDrop, "Child")
	_, err = NewSlice[struct{ Inner [2]embedsBesideARef }](h, 1)
	requireError(t, err, ErrNeedsDrop)
	_, err = TryAlloc(s, embedsTwiceBesideADropper{})
	requireError(t, err, ErrNeedsDrop, "Other")

	mustSlice[embedsOnly](t, h, 1)
	mustSlice[embedsAndDeclares](t, h, 1)
	openPool(t, PoolOptions[embedsBesideARef]{Drop: func(v *embedsBesideARef) { v.Child.Release() }})
}

func TestJudgingATypeCostsNoMoreThanItsDeclaration(t *testing.T) {
	type large [1000][1000]struct {
		Padded paddedValue
		Child  Ref[point]
	}
	h := openHeap(t, 0)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, refusal := NewSlice[large](h, 0)
	_, err := NewSlice[[1_000_000]paddedValue](h, 0)
	runtime.ReadMemStats(&after)
	requireError(t, refusal, ErrNeedsDrop)
	require.NoError(t, err)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(100<<10))
}
