// Package arrow tests dima's Allocator under Apache Arrow. It is a module of its own,
// so that dima does not depend on Arrow.
package arrow

import (
	"strconv"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/memory/mallocator"
	"github.com/dima/dima"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var schema = arrow.NewSchema([]arrow.Field{
	{Name: "id", Type: arrow.PrimitiveTypes.Int64},
	{Name: "name", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "scores", Type: arrow.ListOf(arrow.PrimitiveTypes.Float64)},
}, nil)

var names = func() (names [100]string) {
	for i := range names {
		names[i] = "customer " + strconv.Itoa(i*i)
	}
	return names
}()

func build(allocator memory.Allocator, rows int) arrow.RecordBatch {
	builder := array.NewRecordBuilder(allocator, schema)
	defer builder.Release()
	ids, texts, lists := builder.Field(0).(*array.Int64Builder), builder.Field(1).(*array.StringBuilder), builder.Field(2).(*array.ListBuilder)
	scores := lists.ValueBuilder().(*array.Float64Builder)
	for row := range rows {
		if ids.Append(int64(row)); row%7 == 0 {
			texts.AppendNull()
		} else {
			texts.Append(names[row%len(names)])
		}
		lists.Append(true)
		for score := range row % 4 {
			scores.Append(float64(score))
		}
	}
	return builder.NewRecordBatch()
}

func openHeap(tb testing.TB, opts dima.HeapOptions) *dima.Heap {
	heap, err := dima.NewHeap(&opts)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, heap.Close()) })
	return heap
}

func TestBuildersMakeWhatTheyMakeOnTheGoHeap(t *testing.T) {
	heap := openHeap(t, dima.HeapOptions{})
	checked := memory.NewCheckedAllocator(heap.Allocator())
	var group sync.WaitGroup
	for _, rows := range []int{0, 1, 33, 5000, 200_000} {
		group.Go(func() {
			got, want := build(checked, rows), build(memory.NewGoAllocator(), rows)
			defer got.Release()
			defer want.Release()
			assert.True(t, array.RecordEqual(want, got), rows)
		})
	}
	group.Wait()
	checked.AssertSize(t, 0)
	assert.Zero(t, heap.Stats().Live)
}

func TestBuildersMeetTheLimit(t *testing.T) {
	heap := openHeap(t, dima.HeapOptions{LimitBytes: 1 << 20})
	defer func() {
		err, _ := recover().(error)
		assert.ErrorIs(t, err, dima.ErrLimit)
	}()
	build(heap.Allocator(), 200_000)
}

func BenchmarkBuilders(b *testing.B) {
	for _, rows := range []int{100, 10_000, 1_000_000} {
		for name, allocator := range map[string]memory.Allocator{
			"dima":       openHeap(b, dima.HeapOptions{}).Allocator(),
			"mallocator": mallocator.NewMallocator(),
			"go":         memory.NewGoAllocator(),
		} {
			b.Run(strconv.Itoa(rows)+"/"+name, func(b *testing.B) {
				for range 3 {
					build(allocator, rows).Release()
				}
				for b.Loop() {
					build(allocator, rows).Release()
				}
			})
		}
	}
}
