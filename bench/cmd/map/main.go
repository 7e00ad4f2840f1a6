// Command map runs the workloads for hash maps on one contestant.
//
// Build tags choose it, as for the command pool. A contestant supplies table and
// newTable. A string key has 16 bytes, and a value is a uint64.
package main

import (
	"math/rand/v2"
	"runtime"
	"strconv"
	"time"

	"github.com/dima/dima/bench/internal/harness"
	"github.com/dima/dima/internal/resident"
)

func main() {
	harness.Run(map[string]func(harness.Job){
		"insert":         insert(stringKeys),
		"hit":            lookUp(stringKeys, 0),
		"miss":           lookUp(stringKeys, 1),
		"integer-insert": insert(integerKeys),
		"integer-hit":    lookUp(integerKeys, 0),
		"integer-miss":   lookUp(integerKeys, 1),
		"memory":         memory,
	})
}

const firstKey = 1e15

// integerKeys returns the n even or odd keys, in an order that the seed chooses.
func integerKeys(n, parity int, seed uint64) []uint64 {
	keys := make([]uint64, n)
	for i, number := range rand.New(rand.NewPCG(seed, 0)).Perm(n) {
		keys[i] = firstKey + uint64(2*number+parity)
	}
	return keys
}

// stringKeys lie side by side, so reading the next one is no cache miss.
func stringKeys(n, parity int, seed uint64) []string {
	var digits []byte
	for _, key := range integerKeys(n, parity, seed) {
		digits = strconv.AppendUint(digits, key, 10)
	}
	keys, all := make([]string, n), string(digits)
	for i := range keys {
		keys[i] = all[16*i:][:16]
	}
	return keys
}

func filled[K comparable](keys []K) *table[K] {
	t := newTable[K](len(keys))
	for i, key := range keys {
		t.set(key, uint64(i))
	}
	return t
}

// One operation adds a key to a map that began empty.
func insert[K comparable](keysOf func(n, parity int, seed uint64) []K) func(harness.Job) {
	return func(j harness.Job) {
		keys := keysOf(j.Live, 0, 1)
		var took time.Duration
		operations := 0
		for ; took < j.Duration; operations += len(keys) {
			start := time.Now()
			t := filled(keys)
			took += time.Since(start)
			t.close()
		}
		harness.Report(float64(took)/float64(operations), "ns/op")
	}
}

// The keys that are looked up have bytes of their own, as those from a request would.
func lookUp[K comparable](keysOf func(n, parity int, seed uint64) []K, parity int) func(harness.Job) {
	return func(j harness.Job) {
		t, keys, next := filled(keysOf(j.Live, 0, 1)), keysOf(j.Live, parity, 2), 0
		runtime.GC()
		j.Time(func() int {
			part, found := keys[next:min(next+harness.PassOperations, len(keys))], 0
			for _, key := range part {
				if _, ok := t.get(key); ok {
					found++
				}
			}
			harness.Require(found == len(part)*(1-parity), "a look-up went wrong")
			next = (next + len(part)) % len(keys)
			return len(part)
		})
	}
}

// memory makes each key as it is needed, so only the map keeps it.
func memory(j harness.Job) {
	before, t := resident.Settled(), newTable[string](j.Live)
	var digits []byte
	for i := range uint64(j.Live) {
		digits = strconv.AppendUint(digits[:0], firstKey+i, 10)
		t.set(string(digits), i)
	}
	harness.Report(float64(resident.Peak()-before)/(1<<20), "peak-MiB")
	t.close()
}
