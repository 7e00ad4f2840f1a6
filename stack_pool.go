package dima

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/dima/dima/internal/hot"
)

// A StackPool lends a stack for each request, to any goroutine. It closes the stacks
// that lie idle for about ten seconds; a [sync.Pool] would forget them, and leak them.
type StackPool struct {
	capacity int
	opts     StackOptions

	mu     sync.Mutex
	idle   []idleStack // the longest idle first
	unused int         // how many of those no Get has reached since the last sweep
	sweep  *time.Timer // nil unless a sweep is due
	closed bool
}

// While a stack is idle the pool holds its C side, so a late use finds it closed.
type idleStack struct {
	stack *Stack
	c     *hot.Stack
}

const sweepInterval = 5 * time.Second

// NewStackPool returns a pool of the stacks that [NewStack] makes of these arguments.
func NewStackPool(capacity int, opts *StackOptions) *StackPool {
	p := &StackPool{capacity: capacity}
	if opts != nil {
		p.opts = *opts
	}
	return p
}

// Get returns an empty stack, which the caller puts back or closes. It fails as
// [NewStack] does, and with [ErrClosed].
func (p *StackPool) Get() (*Stack, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		top := p.idle[last]
		p.idle, p.unused = p.idle[:last], min(p.unused, last)
		p.mu.Unlock()
		return top.wake(), nil
	}
	closed := p.closed
	p.mu.Unlock()
	if closed {
		return nil, failed("Get", "a stack pool", ErrClosed)
	}
	s, err := NewStack(p.capacity, &p.opts)
	if err == nil {
		s.lender = p
	}
	return s, err
}

func (i idleStack) wake() *Stack {
	i.stack.c = i.c
	return i.stack
}

// Put resets s and takes it back, even if a Drop panics; after Close, it closes s. It
// panics with [ErrForeignPointer] if s is not from this pool, with [ErrClosed] if s
// was already put back or closed, and with [ErrReentrant] from one of s's Drops.
func (p *StackPool) Put(s *Stack) {
	if s == nil || s.lender != p {
		panic(failed("Put", "a stack pool", fmt.Errorf("%w: the stack is not from this pool", ErrForeignPointer)))
	}
	if err := s.refusal(); err != nil {
		panic(putError(err))
	}
	defer p.keep(s)
	s.rollBack(hot.Marker{})
}

func putError(err error) error {
	if errors.Is(err, ErrClosed) {
		err = fmt.Errorf("the stack was already put back, or is %w", closedError{})
	}
	return failed("Put", "a stack pool", err)
}

func (p *StackPool) keep(s *Stack) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.c == nil { // another goroutine has put it back at the same moment
		panic(putError(ErrClosed))
	}
	p.idle, s.c = append(p.idle, idleStack{s, s.c}), nil
	if p.closed {
		p.closeOldest(1)
	} else if p.sweep == nil {
		p.sweep = time.AfterFunc(sweepInterval, p.closeUnused)
	}
}

// closeOldest runs under the lock: an idle stack has no Drops.
func (p *StackPool) closeOldest(count int) {
	for _, idle := range p.idle[:count] {
		_ = idle.wake().Close() // an empty stack always closes
	}
	p.idle = slices.Delete(p.idle, 0, count)
}

func (p *StackPool) closeUnused() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeOldest(p.unused)
	if p.unused = len(p.idle); p.unused > 0 {
		p.sweep.Reset(sweepInterval)
	} else {
		p.idle, p.sweep = nil, nil
	}
}

// Close closes the idle stacks. Those that are out stay usable, and are closed when
// they are put back. A second Close does nothing.
func (p *StackPool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeOldest(len(p.idle))
	p.closed, p.unused = true, 0
	if p.sweep != nil {
		p.sweep.Stop()
	}
	return nil
}
