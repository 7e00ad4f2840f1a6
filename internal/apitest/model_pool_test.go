package apitest

import (
	"errors"
	"slices"
	"unsafe"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/gopool"
	"github.com/stretchr/testify/require"
)

// A modelNode's body, a byte array, sets its size.
type modelNode[B comparable] struct {
	mortal modelMortal       `dima:"borrowed"`
	child  Ref[modelNode[B]] `dima:"borrowed"` // only in pools with a Drop
	body   B
}

type modelTwinNode struct {
	mortal modelMortal
	child  gopool.Ref[modelTwinNode]
}

type modelPool[B comparable] struct {
	dima     *Pool[modelNode[B]]
	twin     *gopool.Pool[modelTwinNode] // without a limit: its slots have another size
	opts     PoolOptions[modelNode[B]]
	reserved int
	allWeak  bool // so that one slot's values have weak references in turn
}

// A modelValue stays in the model after its death, to be misused.
type modelValue[B comparable] struct {
	dima Ref[modelNode[B]]
	twin gopool.Ref[modelTwinNode]
	weak Weak[modelNode[B]]
	pool *modelPool[B]
	id   int32
	held int // the references that are the program's, not a parent's
}

func (v *modelValue[B]) isAlive() bool {
	return modelOutcome(func() { v.twin.Get() }) == nil
}

// modelPools is two pools whose values hold each other.
type modelPools[B comparable] struct {
	*modelProgram
	bodyOf func(id int32) B
	pools  [2]*modelPool[B]
	values []*modelValue[B]
}

func modelRunPools(p *modelProgram) {
	if p.flip() {
		modelRunPoolsOf(p, func(id int32) [3]byte { return [3]byte{byte(id), 1, 2} })
	} else {
		modelRunPoolsOf(p, func(id int32) [150]byte { return [150]byte{0: byte(id), 149: 1} })
	}
}

func modelRunPoolsOf[B comparable](p *modelProgram, bodyOf func(id int32) B) {
	m := &modelPools[B]{modelProgram: p, bodyOf: bodyOf}
	m.pools = [2]*modelPool[B]{m.open(), m.open()}
	defer func() {
		for _, pool := range m.pools {
			m.close(pool)
		}
		m.requireSameDropsInAnyOrder()
	}()
	on := func(operation func(*modelValue[B])) func() {
		return func() {
			if len(m.values) > 0 {
				operation(modelRecent(p, m.values))
			}
		}
	}
	in := func(operation func(*modelPool[B])) func() {
		return func() { operation(m.pools[m.choose(2)]) }
	}
	p.run(m.check,
		in(m.add), on(m.release), in(m.addMany), on(m.link), on(m.retain), on(m.makeWeak), m.releaseMany,
		on(m.release), on(m.inspect), in(m.iterate), in(m.measure), in(m.reserve), in(m.trim), m.sometimesReopen)
	for _, v := range m.values {
		m.inspect(v)
	}
}

func (m *modelPools[B]) open() *modelPool[B] {
	pool := &modelPool[B]{allWeak: m.flip(), opts: PoolOptions[modelNode[B]]{
		Shared:        m.flip(),
		ZeroOnRelease: m.choose(4) == 3,
		SpareBytes:    modelOneOf(m.modelProgram, 0, NoSpare, 1, 5000),
		LimitBytes:    modelOneOf(m.modelProgram, 0, 0, 0, 20_000, 2000),
		Align:         modelOneOf(m.modelProgram, 0, 0, 16, 128),
	}}
	if m.flip() {
		pool.opts.Default.body = m.bodyOf(-1)
	}
	var twinOpts gopool.PoolOptions[modelTwinNode]
	if m.flip() {
		pool.opts.Drop = func(n *modelNode[B]) {
			if n.mortal.id == 0 {
				return
			}
			if n.mortal.id%4 == 0 {
				passing, _ := pool.dima.TryNew() // nil at the limit, and while closing
				passing.Release()
			}
			defer n.mortal.Drop()
			n.child.Release()
		}
		twinOpts.Drop = func(n *modelTwinNode) {
			defer n.mortal.Drop()
			n.child.Release()
		}
	}
	var err error
	pool.dima, err = NewPool(&pool.opts)
	require.NoError(m.t, err)
	pool.twin, err = gopool.NewPool(&twinOpts)
	require.NoError(m.t, err)
	return pool
}

func (m *modelPools[B]) close(pool *modelPool[B]) {
	m.both(func() { require.NoError(m.t, pool.dima.Close()) }, func() { require.NoError(m.t, pool.twin.Close()) })
	require.Equal(m.t, Stats{}, pool.dima.Stats())
}

func (m *modelPools[B]) sometimesReopen() {
	if i := m.choose(8); i < len(m.pools) {
		m.close(m.pools[i])
		m.pools[i] = m.open()
	}
}

func (m *modelPools[B]) check() {
	m.requireSameDropsInAnyOrder()
	for _, pool := range m.pools {
		require.NoError(m.t, modelCheckHead(pool.dima.CHead()))
		require.Equal(m.t, pool.twin.Len(), pool.dima.Len())
	}
}

func (m *modelPools[B]) add(pool *modelPool[B]) {
	r, err := pool.dima.TryNew()
	if errors.Is(err, ErrLimit) && pool.opts.LimitBytes != 0 {
		require.Equal(m.t, pool.dima.Len(), pool.dima.Cap(), "a slot is free at the limit")
		require.Greater(m.t, pool.dima.Stats().HeldBytes, pool.opts.LimitBytes-500, "a block fits below the limit")
		return
	}
	require.NoError(m.t, err)
	require.Equal(m.t, pool.opts.Default, *r.Get())
	v := &modelValue[B]{dima: r, twin: pool.twin.New(), pool: pool, id: int32(len(m.values) + 1), held: 1}
	m.values = append(m.values, v)
	panics := v.id%23 == 0
	*r.Get() = modelNode[B]{mortal: modelMortal{id: v.id, panics: panics}, body: m.bodyOf(v.id)}
	v.twin.Get().mortal = modelMortal{id: v.id, panics: panics, inTwin: true}
	if pool.allWeak {
		m.makeWeak(v)
	}
}

func (m *modelPools[B]) addMany(pool *modelPool[B]) {
	for range m.choose(60) {
		m.add(pool)
	}
}

func (m *modelPools[B]) retain(v *modelValue[B]) {
	if m.both(func() { v.dima.Retain() }, func() { v.twin.Retain() }) {
		v.held++
	}
}

// release is a double release if v is dead. It leaves a parent's reference alone.
func (m *modelPools[B]) release(v *modelValue[B]) {
	if v.held > 0 || !v.isAlive() {
		v.held = max(0, v.held-1)
		m.both(v.dima.Release, v.twin.Release)
	}
}

func (m *modelPools[B]) releaseMany() {
	step := 1 + m.choose(3)
	for i, left := len(m.values)-1-m.choose(64), m.choose(256); i >= 0 && left > 0; i, left = i-step, left-1 {
		if v := m.values[i]; v.held > 0 {
			m.release(v)
		}
	}
}

// link hands one of the program's references to a parent. It makes chains and cycles.
func (m *modelPools[B]) link(child *modelValue[B]) {
	parent := modelRecent(m.modelProgram, m.values)
	if child.held > 0 && child.isAlive() && parent.isAlive() && parent.pool.opts.Drop != nil && parent.twin.Get().child.IsNil() {
		child.held--
		parent.dima.Get().child, parent.twin.Get().child = child.dima, child.twin
	}
}

func (m *modelPools[B]) makeWeak(v *modelValue[B]) {
	m.both(func() { v.weak = v.dima.Weak() }, func() { v.twin.Get() })
}

func (m *modelPools[B]) inspect(v *modelValue[B]) {
	var count, twinCount int
	alive := m.both(func() { count = v.dima.Count() }, func() { twinCount = v.twin.Count() })
	require.Equal(m.t, twinCount, count)

	upgraded, ok := v.weak.Upgrade()
	require.Equal(m.t, alive && v.weak != Weak[modelNode[B]]{}, ok)
	if ok {
		require.Equal(m.t, v.dima, upgraded)
		upgraded.Release()
	}
	if m.both(func() { v.dima.Get() }, func() { v.twin.Get() }) {
		require.Equal(m.t, v.id, v.dima.Get().mortal.id)
		require.Equal(m.t, m.bodyOf(v.id), v.dima.Get().body)
		require.Equal(m.t, v.dima, v.pool.dima.RefOf(v.dima.Get()))
	}
}

// iterate expects each value that lives through the loop once, and no dead one.
func (m *modelPools[B]) iterate(pool *modelPool[B]) {
	releasing, adding, before := m.flip(), m.choose(4), len(m.values)
	var visited []int32
	for r := range pool.dima.All() {
		v := m.values[r.Get().mortal.id-1]
		require.Equal(m.t, v.dima, r)
		require.True(m.t, v.isAlive())
		visited = append(visited, v.id)
		// A shared pool's loop holds a reference, and so would run a Drop that panics itself.
		if releasing && v.id%3 != 0 && (!pool.opts.Shared || pool.opts.Drop == nil) {
			m.release(v)
		}
		if adding > 0 {
			adding--
			m.add(pool)
		}
	}
	slices.Sort(visited)
	require.Len(m.t, slices.Compact(slices.Clone(visited)), len(visited), "a value was visited twice")
	for _, v := range m.values[:before] {
		if _, found := slices.BinarySearch(visited, v.id); !found && v.pool == pool {
			require.False(m.t, v.isAlive(), "value %d was missed", v.id)
		}
	}
}

// measure is not part of check, because Cap and Stats tidy the pool.
func (m *modelPools[B]) measure(pool *modelPool[B]) {
	stats, capacity, live := pool.dima.Stats(), pool.dima.Cap(), pool.twin.Len()
	size := int(unsafe.Sizeof(pool.opts.Default))
	require.Equal(m.t, Stats{Live: live, LiveBytes: live * size, HeldBytes: stats.HeldBytes, Allocators: 1}, stats)
	require.GreaterOrEqual(m.t, capacity, max(live, pool.reserved))
	require.GreaterOrEqual(m.t, stats.HeldBytes, capacity*size)
	if live == 0 && pool.reserved == 0 {
		require.Zero(m.t, capacity)
	}
}

func (m *modelPools[B]) reserve(pool *modelPool[B]) {
	n, before := m.choose(256), pool.dima.Cap()
	if err := pool.dima.Reserve(n); errors.Is(err, ErrLimit) && pool.opts.LimitBytes != 0 {
		require.Equal(m.t, before, pool.dima.Cap())
	} else {
		require.NoError(m.t, err)
		pool.reserved = max(pool.reserved, n)
	}
	m.measure(pool)
}

func (m *modelPools[B]) trim(pool *modelPool[B]) {
	pool.dima.Trim()
	pool.twin.Trim()
	pool.reserved = 0
	require.Equal(m.t, pool.twin.Len() == 0, pool.dima.Stats().HeldBytes == 0)
}
