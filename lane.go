package dima

import (
	"reflect"
	"runtime"
	"sync"
)

// A dropLane queues the dying values of a shared pool or heap, for one processor.
// Go has no cheap way to tell whether a release comes from inside a Drop; but if
// it does, it nearly always finds its processor's lane draining.
type dropLane struct {
	sync.Mutex
	drains  int // in progress
	waiting []ref
	_       [88]byte // to 128 bytes, away from its neighbours' cache lines
}

// pop returns 0, and ends the caller's drain, if no value waits.
func (l *dropLane) pop() (r ref) {
	const keptCapacity = 1 << 14
	l.Lock()
	if last := len(l.waiting) - 1; last >= 0 {
		r, l.waiting = l.waiting[last], l.waiting[:last]
	} else {
		l.drains--
		if cap(l.waiting) > keptCapacity {
			l.waiting = nil
		}
	}
	l.Unlock()
	return r
}

// dropShared is dropDying for a shared pool.
func (o *owner) dropShared(r ref) {
	lane := &o.lanes[procPin()%len(o.lanes)]
	procUnpin()
	lane.Lock()
	if lane.drains > 0 && !mustHelp(len(lane.waiting)+1) {
		lane.waiting = append(lane.waiting, r)
		lane.Unlock()
		return
	}
	lane.drains++
	lane.Unlock()
	o.drainLane(lane, r)
}

// mustHelp reports whether to drain a lane that is already draining. That drain
// may be another goroutine's, descheduled or blocked, and the lane must not grow
// for ever. It may also be this goroutine's own, and the stack must not either.
func mustHelp(waiting int) bool {
	const backlog, longBacklog, deepest = 64, 4096, 8
	if waiting%backlog != 0 {
		return false
	}
	depth := laneDepth()
	return depth == 0 || waiting%longBacklog == 0 && depth < deepest
}

// laneDepth counts the calls to drainLane on this goroutine's stack.
func laneDepth() (depth int) {
	entry := reflect.ValueOf((*owner).drainLane).Pointer()
	callers := make([]uintptr, 64)
	for runtime.Callers(0, callers) == len(callers) {
		callers = make([]uintptr, 4*len(callers))
	}
	for _, pc := range callers {
		if f := runtime.FuncForPC(pc - 1); f != nil && f.Entry() == entry {
			depth++
		}
	}
	return depth
}

// drainLane drops r, and whatever is queued on lane meanwhile.
//
//go:noinline
func (o *owner) drainLane(lane *dropLane, r ref) {
	defer func() {
		if r != 0 {
			interrupted := r
			resume(func() { o.dropRest(lane, &interrupted) }, recover())
		}
	}()
	o.drop(r.slot().value())
	o.dropRest(lane, &r)
}

// dropRest goes on after the Drop of *current, and ends with *current 0.
func (o *owner) dropRest(lane *dropLane, current *ref) {
	for {
		o.retire(*current)
		if *current = lane.pop(); *current == 0 {
			return
		}
		o.drop(current.slot().value())
	}
}
