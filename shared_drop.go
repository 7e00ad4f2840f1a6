package dima

import (
	"math/rand/v2"
	"runtime"
	"sync/atomic"

	"github.com/dima/dima/internal/handles"
	"github.com/dima/dima/internal/hot"
)

// The Drops of a shared pool or heap nest as ordinary calls, which keeps each on its
// releaser's goroutine. Only a very deep nest must queue, and Go has no storage of
// its own for a goroutine. So such a goroutine locks itself to its thread, and finds
// its queue in C's thread-local storage.

const (
	// nestedDrops is how far Drops nest between two looks at the stack.
	nestedDrops = 64
	// nestedQueuedDrops is how far they nest from a queue, to share the cost of finding it.
	nestedQueuedDrops = 8
)

// runningDrops counts the values whose Drop has begun, or is queued.
type runningDrops struct {
	byProcessor []dropCounter
	queued      atomic.Int64
}

// A dropCounter counts the running Drops that began on one processor. They may be
// one deep nest, or belong to many goroutines that are blocked or descheduled.
type dropCounter struct {
	count     atomic.Int32
	nextCheck atomic.Int32 // the count above which to look at the stack again
	_         [120]byte    // away from its neighbours' cache lines
}

// any reports whether a Drop is running or queued. It takes nil.
func (d *runningDrops) any() bool {
	if d == nil {
		return false
	}
	for i := range d.byProcessor {
		if d.byProcessor[i].count.Load() != 0 {
			return true
		}
	}
	return d.queued.Load() != 0
}

// dropShared is dropDying for a shared pool or heap.
//
//go:noinline
func (o *owner) dropShared(d dying) {
	counters := o.running.byProcessor
	number := hot.Processor()
	if number >= len(counters) {
		number %= len(counters)
	}
	counter := &counters[number]
	if count := counter.count.Add(1); count > nestedDrops && counter.isDue(count) && o.dropDeep(d, counter, count) {
		return
	}
	defer func() {
		d.retire()
		counter.count.Add(-1)
	}()
	o.drop(d.value())
}

// isDue reports whether the count has risen far enough since the last look. Another
// goroutine might always be the one to see that, so chance has a say too.
func (c *dropCounter) isDue(count int32) bool {
	next := c.nextCheck.Load()
	if next > count+nestedDrops {
		c.nextCheck.Store(count + nestedDrops)
	}
	return count > next || rand.Uint32()%1024 == 0
}

// dropDeep takes d over, and out of the counter, if this goroutine's Drops are deeply nested.
//
//go:noinline
func (o *owner) dropDeep(d dying, counter *dropCounter, count int32) bool {
	// A thread that has a queue runs only the goroutine that made it.
	handle := cThreadDrain()
	if handle == 0 && !dropsAreDeep() {
		counter.nextCheck.Store(count + nestedDrops)
		return false
	}
	o.running.queued.Add(1)
	counter.count.Add(-1)
	if handle != 0 {
		handles.At(handle).(*dropQueue).push(d)
	} else {
		counter.nextCheck.Store(count + nestedQueuedDrops)
		drainOnThread(d)
	}
	return true
}

// dropsAreDeep reports whether the stack holds many calls to dropShared, or very many of any kind.
//
//go:noinline
func dropsAreDeep() bool {
	const aboveDropShared = 4 // Callers, this, dropDeep and dropShared
	var callers [16 * nestedDrops]uintptr
	depth, nested := runtime.Callers(aboveDropShared, callers[:]), 0
	for _, caller := range callers[:depth] {
		if caller == callers[0] {
			nested++
		}
	}
	return nested >= nestedDrops || depth == len(callers)
}

// drainOnThread drops first, and whatever this goroutine queues meanwhile.
func drainOnThread(first dying) {
	queue := &dropQueue{eldest: first}
	handle := addHandle(queue)
	runtime.LockOSThread()
	cThreadSetDrain(handle.Index())
	defer func() {
		cThreadSetDrain(0)
		runtime.UnlockOSThread()
		handle.Delete()
	}()
	finish(func() {
		for {
			if d := queue.running; d.ref != 0 {
				running := ownerOf(d.ref.Block()).running
				d.retire()
				running.queued.Add(-1)
			}
			d := queue.next()
			if d.ref == 0 {
				return
			}
			ownerOf(d.ref.Block()).drop(d.value())
		}
	})
}
