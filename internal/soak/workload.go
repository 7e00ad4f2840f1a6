package main

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/dima/dima"
)

// A population is a fixed number of live values, each of which holds its own index.
type population interface {
	size() int
	create(index int)
	// release returns the index that the value held.
	release(index int) int
}

type value [4]int

type pooled struct {
	pool *dima.Pool[value]
	refs []dima.Ref[value]
}

func (p pooled) size() int { return len(p.refs) }

func (p pooled) create(index int) {
	p.refs[index] = p.pool.New()
	p.refs[index].Get()[3] = index
}

func (p pooled) release(index int) int {
	defer p.refs[index].Release()
	return p.refs[index].Get()[3]
}

type allocator interface {
	Trim()
	Close() error
}

type workload struct {
	populations []population
	allocators  []allocator
	stack       *dima.Stack
	cache       *cache
}

// touched returns n zero values in resident memory.
func touched[T any](n int) []T {
	values := make([]T, n)
	clear(values)
	return values
}

// newWorkload makes all its Go memory resident, and allocates no value yet.
func newWorkload(live, limit int) *workload {
	w := &workload{stack: must(dima.NewStack(4096, &dima.StackOptions{Grow: true})), cache: newCache(limit)}
	plain := must(dima.NewPool[value](nil))
	shared := must(dima.NewPool(&dima.PoolOptions[value]{Shared: true}))
	dropping := must(dima.NewPool(&dima.PoolOptions[value]{Drop: func(v *value) { clear(v[:]) }}))
	w.allocators = []allocator{plain, shared, dropping, w.cache.heap, w.stack}
	tenth := live / 10
	w.populations = []population{
		pooled{plain, touched[dima.Ref[value]](live - 4*tenth)},
		pooled{shared, touched[dima.Ref[value]](2 * tenth)},
		pooled{dropping, touched[dima.Ref[value]](2 * tenth)},
	}
	return w
}

func (w *workload) fill() {
	for _, p := range w.populations {
		for index := range p.size() {
			p.create(index)
		}
	}
}

func mustRelease(p population, index int) {
	if held := p.release(index); held != index {
		log.Fatalf("soak: value %d of a %T was overwritten with %d", index, p, held)
	}
}

// churn releases a random batch of each population, then creates it again, and
// returns how many values that was. The batch is listed on the stack.
func (w *workload) churn() (replaced int) {
	for _, p := range w.populations {
		w.stack.Scope(func() {
			batch := dima.MakeSlice[int](w.stack, 1+rand.IntN(min(2000, p.size())))
			// One from each of equal stretches, so that none comes twice.
			stretch, shift := p.size()/len(batch), rand.IntN(p.size())
			for i := range batch {
				batch[i] = (shift + i*stretch + rand.IntN(stretch)) % p.size()
				mustRelease(p, batch[i])
			}
			for _, index := range batch {
				p.create(index)
			}
			replaced += len(batch)
		})
	}
	return replaced
}

func (w *workload) releaseAndTrim() {
	for _, p := range w.populations {
		for index := range p.size() {
			mustRelease(p, index)
		}
	}
	for index := range w.cache.entries {
		w.cache.evict(index)
	}
	for _, a := range w.allocators {
		a.Trim()
	}
}

func (w *workload) close() (err error) {
	if live := dima.ReadStats().Live; live != 0 {
		err = fmt.Errorf("%d values are still live", live)
	}
	for _, a := range w.allocators {
		err = errors.Join(err, a.Close())
	}
	return err
}
