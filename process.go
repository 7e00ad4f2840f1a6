package dima

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dima/dima/internal/handles"
	"github.com/dima/dima/internal/hot"
	"github.com/dima/dima/internal/instrument"
)

// Stats describes an allocator, or the whole process. While other goroutines or
// threads work, the figures are a close estimate; otherwise they are exact.
type Stats struct {
	// Live counts the values in pools and the arrays in heaps. Stacks do not
	// count theirs.
	Live int
	// LiveBytes is the size of those, plus the used bytes of stacks.
	LiveBytes int
	// HeldBytes is the C memory in blocks and segments, spares included. It is
	// what LimitBytes bounds, and what GOMEMLIMIT does not see.
	HeldBytes int
	// Allocators counts the pools, heaps and stacks that are not closed.
	Allocators int
}

// ReadStats returns the totals of the whole process, those of C's own allocators
// included. Any goroutine may call it.
func ReadStats() Stats {
	if !libraryIsLoaded() {
		return Stats{}
	}
	return Stats(cReadStats(nil))
}

var processTable struct {
	sync.Mutex
	table *hot.Table
}

// startTable returns the table of block numbers, which the first pool or heap creates.
func startTable() (*hot.Table, error) {
	if err := loadLibrary(); err != nil {
		return nil, err
	}
	processTable.Lock()
	defer processTable.Unlock()
	if processTable.table == nil {
		if processTable.table = cTableCreate(); processTable.table == nil {
			return nil, ErrOutOfMemory
		}
		processTable.table.Use()
	}
	return processTable.table, nil
}

// While any allocator is open, a timer has C free the memory that has lain idle.
var review struct {
	open  atomic.Int64
	armed atomic.Bool
	due   *uint32 // C's; not 0 while there may be such memory
}

const reviewInterval = 2 * time.Second

// enlist gives an allocator the handle by which C calls it back.
func enlist(allocator callee) handles.ID {
	review.open.Add(1)
	armReview()
	return addHandle(allocator)
}

func delist(handle handles.ID) {
	handle.Delete()
	review.open.Add(-1)
}

func armReview() {
	if review.open.Load() == 0 || review.armed.Load() || review.armed.Swap(true) {
		return
	}
	if review.due == nil {
		review.due = cReviewDue()
	}
	time.AfterFunc(reviewInterval, func() {
		if atomic.LoadUint32(review.due) != 0 {
			cReviewIfDue()
		}
		review.armed.Store(false)
		armReview()
	})
}

func hostFor(handle handles.ID) *hot.Host {
	return &hot.Host{Trampoline: cTrampoline(), Handle: handle.Index(), Watched: instrument.Watched, Fills: instrument.Debug}
}

// compareLibrary reports the first way in which the C library is not the one
// that Go mirrors. It touches no shared struct.
func compareLibrary() error {
	if version := cVersion(); version != hot.Version {
		return fmt.Errorf("its version is %s, not %s", formatVersion(version), formatVersion(hot.Version))
	}
	entries := hot.Layout()
	if count := cLayoutEntry(0); count != uintptr(len(entries)) {
		return fmt.Errorf("its struct layout differs: %d entries, not %d", count, len(entries))
	}
	for i, entry := range entries {
		if value := cLayoutEntry(uintptr(i + 1)); value != entry.Value {
			return fmt.Errorf("its struct layout differs: %s is %d, not %d", entry.Name, value, entry.Value)
		}
	}
	return nil
}

func formatVersion(version int) string {
	return fmt.Sprintf("%d.%d.%d", version/10000, version/100%100, version%100)
}
