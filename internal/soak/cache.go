package main

import (
	"errors"
	"log"
	"math"
	"math/rand/v2"
	"sync"
	"unsafe"

	"github.com/dima/dima"
)

const leastArray, mostArray = 16, 8 << 20

// A cache is a heap at its limit, in which any goroutine replaces arrays at random.
type cache struct {
	heap    *dima.Heap
	entries []entry
}

// An entry's array begins and ends with the entry's index.
type entry struct {
	sync.Mutex
	array dima.Slice[uint32]
}

func newCache(limit int) *cache {
	return &cache{must(dima.NewHeap(&dima.HeapOptions{LimitBytes: limit})), touched[entry](limit / 1000)}
}

// sizeAt returns a size in bytes. As the phase goes from 0 to 1, the largest drifts up to mostArray and back.
func sizeAt(phase float64) int {
	const leastLargest = 4096
	largest := leastLargest * math.Pow(mostArray/leastLargest, 1-math.Abs(1-2*phase))
	return int(leastArray * math.Pow(largest/leastArray, rand.Float64()))
}

// replace gives a random entry a new array, all of whose pages are written.
func (c *cache) replace(size int) {
	array, err := dima.NewSlice[uint32](c.heap, size/4)
	for ; errors.Is(err, dima.ErrLimit); array, err = dima.NewSlice[uint32](c.heap, size/4) {
		c.makeRoom(size)
	}
	words, index := must(array, err).Get(), rand.IntN(len(c.entries))
	for at := 0; at < len(words); at += 1024 {
		words[at] = uint32(index)
	}
	words[len(words)-1] = uint32(index)
	c.entries[index].Lock()
	defer c.entries[index].Unlock()
	c.evict(index)
	c.entries[index].array = array
}

func (c *cache) makeRoom(size int) {
	for bytes := range c.heap.Evacuate(size) {
		// If the array is still being written, this is some other entry, and the comparison fails.
		first := (*uint32)(unsafe.Pointer(&bytes.Get()[0]))
		index := int(*first) % len(c.entries)
		e := &c.entries[index]
		e.Lock()
		if unsafe.SliceData(e.array.Get()) == first {
			c.evict(index)
		}
		e.Unlock()
	}
}

// evict runs under the entry's lock.
func (c *cache) evict(index int) {
	e := &c.entries[index]
	if words := e.array.Get(); words != nil && (int(words[0]) != index || int(words[len(words)-1]) != index) {
		log.Fatalf("soak: array %d was overwritten", index)
	}
	e.array.Release()
	e.array = dima.Slice[uint32]{}
}
