package dima

import (
	"sync"
	"unsafe"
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
	return cProcessStats()
}

// testBacking replaces malloc under new allocators. Only tests set it.
var testBacking *backing

var processTable struct {
	sync.Mutex
	table *table
}

// startTable returns the table of block numbers, which the first pool or heap creates.
func startTable() (*table, error) {
	if err := loadLibrary(); err != nil {
		return nil, err
	}
	processTable.Lock()
	defer processTable.Unlock()
	if processTable.table == nil {
		if processTable.table = cTableCreate(); processTable.table == nil {
			return nil, ErrOutOfMemory
		}
		blockTable = unsafe.Pointer(cTableBlocks(processTable.table))
	}
	return processTable.table, nil
}
