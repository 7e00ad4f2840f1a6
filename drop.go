package dima

import (
	"sync"
	"unsafe"
)

// Every loop over Drops moves on before it calls one. So when a Drop panics or
// calls Goexit, running the same loop again goes on with the next value.

// resume runs work until it returns, whatever interrupts it, and then lets the
// first panic go on. It is called from a deferred function, with what recover
// returned there.
func resume(work func(), firstPanic any) {
	finished := false
	attempt := func() {
		defer func() {
			if p := recover(); firstPanic == nil {
				firstPanic = p
			}
		}()
		work()
		finished = true
	}
	defer func() {
		// Goexit cannot be stopped, and each would deepen this goroutine's stack.
		for !finished {
			done := make(chan struct{})
			go func() {
				defer close(done)
				attempt()
			}()
			<-done
		}
		if firstPanic != nil {
			panic(firstPanic)
		}
	}()
	for !finished {
		attempt()
	}
}

// finish runs work to its end. Hot paths spell this out, so that their closure
// is made only after a panic.
func finish(work func()) {
	finished := false
	defer func() {
		if !finished {
			resume(work, recover())
		}
	}()
	work()
	finished = true
}

// dropElements drops an array of count values, last to first.
func (t *typeInfo) dropElements(first unsafe.Pointer, count uintptr) {
	defer func() {
		if count > 0 {
			left := count
			resume(func() { t.dropDown(first, &left) }, recover())
		}
	}()
	t.dropDown(first, &count)
}

func (t *typeInfo) dropDown(first unsafe.Pointer, count *uintptr) {
	for *count > 0 {
		*count--
		t.drop(unsafe.Add(first, *count*t.size))
	}
}

// A dropQueue holds the values that died during a Drop. They wait for it to
// return, which bounds the stack and keeps their panics from cutting it short.
type dropQueue struct {
	drains  int // in progress: more than one only on a lane
	waiting []ref
	ordered int // how many of waiting were there at the last pop
}

// pop returns 0, and ends the caller's drain, if no value waits. Values come out
// depth first, in the order of their release: for a tree, that is usually the
// order in which they lie in memory.
func (q *dropQueue) pop() (r ref) {
	inlined(func() {
		const keptCapacity = 1 << 14
		waiting := q.waiting
		last := len(waiting) - 1
		if last < 0 {
			q.drains--
			if cap(waiting) > keptCapacity {
				q.waiting = nil
			}
			return
		}
		for i, j := q.ordered, last; i < j; i, j = i+1, j-1 {
			waiting[i], waiting[j] = waiting[j], waiting[i]
		}
		r = waiting[last]
		q.waiting, q.ordered = q.waiting[:last], last
	})
	return
}

// A dropLane is the queue of a shared pool for one processor. Go has no cheap
// way to tell whether a release comes from inside a Drop; but if it does, it
// nearly always finds its processor's lane draining.
type dropLane struct {
	sync.Mutex
	dropQueue
	_ [80]byte // to 128 bytes, away from its neighbours' cache lines
}

func (l *dropLane) next() ref {
	l.Lock()
	r := l.pop()
	l.Unlock()
	return r
}
