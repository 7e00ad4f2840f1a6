package hashmap

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/dima/dima"
	"github.com/dima/dima/internal/instrument"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func scaled(n int) int {
	if testing.Short() || instrument.Race || instrument.Watched {
		return n / 10
	}
	return n
}

func open[K comparable, V any](t *testing.T, limitBytes int) *Map[K, V] {
	t.Helper()
	m, err := New[K, V](&Options{LimitBytes: limitBytes})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	return m
}

func panicOf(f func()) (err error) {
	defer func() { err, _ = recover().(error) }()
	f()
	return nil
}

// requireSame compares every entry, and the directory's own counts.
func requireSame[K, V comparable](t *testing.T, m *Map[K, V], model map[K]V) {
	t.Helper()
	require.Equal(t, len(model), m.Len())
	visits := 0
	for key, v := range m.All() {
		if want, found := model[key]; !found || want != v {
			require.Failf(t, "a wrong entry", "%v: %v", key, v)
		}
		visits++
	}
	require.Equal(t, len(model), visits)
	for key, want := range model {
		if v, found := m.Get(key); !found || v != want {
			require.Failf(t, "a lost entry", "%v", key)
		}
	}
	var byDepth [33]int32
	for position := uint64(0); position < positions && m.directory.entries != nil; {
		s := m.directory.segmentAt(uint32(position))
		require.EqualValues(t, position, s.first)
		byDepth[s.depth]++
		position += positions >> s.depth
	}
	require.Equal(t, byDepth, m.directory.byDepth)
}

// checkAgainstModel grows and shrinks a map in waves, among keyOf(0) to keyOf(keys-1).
func checkAgainstModel[K, V comparable](t *testing.T, m *Map[K, V], keys int, keyOf func(int) K, valueOf func(int) V) {
	model, random := map[K]V{}, rand.New(rand.NewPCG(1, uint64(keys)))
	for _, setsInTen := range []int{9, 5, 0, 8, 1, 0} {
		for step := range 3 * keys {
			key := keyOf(random.IntN(keys))
			want, present := model[key]
			if v, found := m.Get(key); found != present || v != want {
				require.Failf(t, "a wrong Get", "%v at step %d", key, step)
			}
			if random.IntN(10) < setsInTen {
				model[key] = valueOf(step)
				require.NoError(t, m.Set(key, valueOf(step)))
			} else {
				delete(model, key)
				require.Equal(t, present, m.Delete(key))
			}
		}
		requireSame(t, m, model)
	}
}

func same(i int) int { return i }

type padded struct {
	A byte
	B int64
	C uint16
	F float32
}

// soiled returns a key whose padding differs each time.
func soiled(i int) (key padded) {
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&key)), unsafe.Sizeof(key))
	for at := range bytes {
		bytes[at] = byte(rand.Uint32())
	}
	key.A, key.B, key.C, key.F = byte(i), int64(i), 7, float32(i)
	return key
}

func TestAgreesWithGoMap(t *testing.T) {
	type name string
	keys := scaled(40_000)
	t.Run("strings", func(t *testing.T) { checkAgainstModel(t, open[string, int](t, 0), keys, strconv.Itoa, same) })
	t.Run("integers", func(t *testing.T) {
		checkAgainstModel(t, open[int, int](t, 0), keys, func(i int) int { return i << 12 }, same)
	})
	t.Run("small integers and no value", func(t *testing.T) {
		checkAgainstModel(t, open[int32, struct{}](t, 0), keys, func(i int) int32 { return int32(-i) }, func(int) struct{} { return struct{}{} })
	})
	t.Run("no key", func(t *testing.T) {
		checkAgainstModel(t, open[struct{}, struct{}](t, 0), 10, func(int) struct{} { return struct{}{} }, func(int) struct{} { return struct{}{} })
	})
	t.Run("padding", func(t *testing.T) { checkAgainstModel(t, open[padded, padded](t, 0), keys/4, soiled, soiled) })
	t.Run("sixteen bytes", func(t *testing.T) {
		checkAgainstModel(t, open[[2]int64, byte](t, 0), keys/4, func(i int) [2]int64 { return [2]int64{1, int64(i)} }, func(i int) byte { return byte(i) })
	})
	t.Run("empty and long keys", func(t *testing.T) {
		lengths := []int{0, 1, 250, 251, 252, 253, 254, 255, 256, 3000}
		checkAgainstModel(t, open[name, float64](t, 0), 3000, func(i int) name {
			if i%1000 == 999 {
				return name(strings.Repeat("long", 100_000+i))
			}
			return name(strings.Repeat("k", lengths[i%10]) + strings.TrimLeft(strconv.Itoa(i/10), "0"))
		}, func(i int) float64 { return float64(i) })
	})
	t.Run("large values", func(t *testing.T) {
		checkAgainstModel(t, open[string, [5000]byte](t, 0), 1000, strconv.Itoa, func(i int) [5000]byte { return [5000]byte{4999: byte(i)} })
	})
}

func TestCollidingHashes(t *testing.T) {
	for name, mask := range map[string]uint64{"all": 0, "positions": 1<<32 - 1, "groups and tags": 1<<64 - 1<<32, "a few": 3 << 62} {
		t.Run(name, func(t *testing.T) {
			m := open[string, [100]byte](t, 0)
			m.codec.hashMask = mask
			checkAgainstModel(t, m, 1500, strconv.Itoa, func(i int) [100]byte { return [100]byte{byte(i)} })
			assert.Less(t, m.Stats().HeldBytes, 4<<20)
		})
	}
}

func TestFloatKeysCompareAsGosDo(t *testing.T) {
	m, negativeZero := open[float64, int](t, 0), math.Copysign(0, -1)
	require.NoError(t, m.Set(0, 1))
	require.NoError(t, m.Set(negativeZero, 2))
	for i := range 5000 {
		require.NoError(t, m.Set(math.NaN(), 3))
		require.NoError(t, m.Set(float64(i+1), 0))
	}
	_, found := m.Get(math.NaN())
	assert.False(t, found)
	assert.False(t, m.Delete(math.NaN()))
	assert.Equal(t, 10_001, m.Len())
	total := 0
	for key, v := range m.All() {
		assert.Equal(t, key == 0, math.Signbit(key), "the later key stays")
		m.Delete(key)
		total += v
	}
	assert.Equal(t, 2+3*5000, total)
	assert.Equal(t, 5000, m.Len())
}

func TestAllBearsChanges(t *testing.T) {
	for name, setsInTen := range map[string]int{"growing": 9, "level": 5, "shrinking": 0} {
		t.Run(name, func(t *testing.T) {
			keys := scaled(50_000)
			m, model, random := open[string, int](t, 0), map[string]int{}, rand.New(rand.NewPCG(2, 2))
			for i := range keys {
				model[strconv.Itoa(i)] = i
				require.NoError(t, m.Set(strconv.Itoa(i), i))
			}
			due, visited := maps.Clone(model), map[string]bool{}
			for key, v := range m.All() {
				if want, found := model[key]; !found || v != want || visited[key] {
					require.Failf(t, "a wrong visit", "%s: %d", key, v)
				}
				visited[key] = true
				delete(due, key)
				for range 5 {
					if other := strconv.Itoa(random.IntN(keys * (1 + setsInTen/3))); random.IntN(10) < setsInTen {
						model[other] = random.Int()
						require.NoError(t, m.Set(other, model[other]))
					} else {
						m.Delete(other)
						delete(model, other)
						delete(due, other)
					}
				}
			}
			assert.Empty(t, due, "each entry that lasted was visited")
			requireSame(t, m, model)
		})
	}
}

func TestStringKeysAreCopiedInAndOut(t *testing.T) {
	m, bytes := open[string, int](t, 0), []byte("key")
	require.NoError(t, m.Set(unsafe.String(&bytes[0], 3), 1))
	bytes[0] = 'x'
	kept := maps.Collect(m.All())
	require.NoError(t, m.Close())
	assert.Equal(t, map[string]int{"key": 1}, kept)
}

// A hooked value runs a function as its Drop.
type hooked struct{ hook dima.Handle[func()] }

func (h *hooked) Drop() {
	f := h.hook.Get()
	h.hook.Delete()
	f()
}

func TestValuesDropOnceWhenReplacedDeletedOrClosed(t *testing.T) {
	m, drops := open[float64, hooked](t, 0), make([]int, 9000)
	for i := range drops {
		key := float64(i % 6000)
		if i%1000 == 1 {
			key = math.NaN()
		}
		require.NoError(t, m.Set(key, hooked{dima.NewHandle(func() { drops[i]++ })}))
	}
	assert.Equal(t, []int{1, 0, 1}, drops[:3])
	assert.Zero(t, drops[3000], "moving drops nothing")
	m.Delete(3000)
	assert.Equal(t, 1, drops[3000])
	require.NoError(t, m.Close())
	for i, count := range drops {
		require.Equal(t, 1, count, i)
	}
}

func TestMapOwnsReferences(t *testing.T) {
	pool, err := dima.NewPool[int](nil)
	require.NoError(t, err)
	defer pool.Close()
	heap, err := dima.NewHeap(nil)
	require.NoError(t, err)
	defer heap.Close()
	refs, arrays, handles := open[int, dima.Ref[int]](t, 0), open[int, dima.Slice[byte]](t, 0), open[int, dima.Handle[string]](t, 0)
	handle := dima.NewHandle("text")
	require.NoError(t, handles.Set(0, handle))
	for i := range 10 {
		array, err := dima.Clone(heap, []byte("text"))
		require.NoError(t, err)
		require.NoError(t, refs.Set(i%4, pool.New()))
		require.NoError(t, arrays.Set(i%4, array))
	}
	assert.Equal(t, 8, pool.Len()+heap.Stats().Live)
	require.NoError(t, refs.Close())
	require.NoError(t, arrays.Close())
	handles.Delete(0)
	assert.Equal(t, dima.Stats{Allocators: 1}, dima.Stats{Live: pool.Len(), LiveBytes: heap.Stats().LiveBytes, Allocators: 1})
	assert.ErrorIs(t, panicOf(func() { handle.Get() }), dima.ErrStaleRef)
}

func TestDropsMayUseTheMapOrBeInterrupted(t *testing.T) {
	m, drops := open[int, hooked](t, 0), 0
	for i := range 100 {
		require.NoError(t, m.Set(i, hooked{dima.NewHandle(func() {
			if drops++; i < 49 {
				m.Delete(i + 1)
			} else if i%10 == 0 {
				panic(dima.ErrLimit)
			} else if i == 75 {
				runtime.Goexit()
			}
		})}))
	}
	m.Delete(0)
	assert.Equal(t, 50, m.Len())
	require.Error(t, panicOf(func() { m.Delete(50) }))
	before := dima.ReadStats().Allocators
	var group sync.WaitGroup
	group.Go(func() { _ = panicOf(func() { _ = m.Close() }) })
	group.Wait()
	assert.Equal(t, 100, drops)
	assert.Equal(t, before-1, dima.ReadStats().Allocators)
}

func TestRefusals(t *testing.T) {
	before := dima.ReadStats()
	_, pointerKey := New[*int, int](nil)
	_, stringInKey := New[struct{ Name string }, int](nil)
	_, anyKey := New[any, int](nil)
	_, stringValue := New[int, string](nil)
	for _, err := range []error{pointerKey, stringInKey, anyKey, stringValue} {
		require.ErrorIs(t, err, dima.ErrGoPointer)
	}
	_, err := New[int, struct{ Child dima.Ref[int] }](nil)
	require.ErrorIs(t, err, dima.ErrNeedsDrop)
	_, err = New[int, int](&Options{LimitBytes: -1})
	require.ErrorIs(t, err, dima.ErrInvalidSize)
	assert.Equal(t, before, dima.ReadStats())
	open[struct{ Parent dima.Ref[int] }, int](t, 0) // a key borrows

	closed := open[int, int](t, 0)
	require.NoError(t, closed.Set(1, 1))
	require.ErrorIs(t, panicOf(func() {
		for range closed.All() {
			require.NoError(t, closed.Close())
		}
	}), dima.ErrClosed)
	for _, m := range []*Map[int, int]{closed, {}} {
		require.ErrorIs(t, m.Set(1, 1), dima.ErrClosed)
		require.ErrorIs(t, panicOf(func() { m.Get(1) }), dima.ErrClosed)
		require.ErrorIs(t, panicOf(func() { m.Delete(1) }), dima.ErrClosed)
		require.ErrorIs(t, panicOf(func() { _ = maps.Collect(m.All()) }), dima.ErrClosed)
		assert.Zero(t, m.Len())
		assert.Zero(t, m.Stats())
	}
}

func TestLimitRefusesWithoutChangeAndDeletingMakesRoom(t *testing.T) {
	for _, limit := range []int{100, 5000, 300_000, 2 << 20} {
		m, model := open[string, int](t, limit), map[string]int{}
		keyOf := func(i int) string { return fmt.Sprintf("%08d", i) }
		for refusals, i := 0, 0; refusals < 50; i++ {
			if err := m.Set(keyOf(i), i); err == nil {
				model[keyOf(i)] = i
			} else {
				require.ErrorIs(t, err, dima.ErrLimit)
				refusals++
			}
		}
		assert.LessOrEqual(t, m.Stats().HeldBytes, limit)
		assert.GreaterOrEqual(t, 17*len(model), limit/4-100)
		requireSame(t, m, model)

		step := 0
		for key := range model {
			if step++; step%4 == 0 {
				m.Delete(key)
				delete(model, key)
			}
		}
		for range 3 {
			for key := range model {
				m.Delete(key)
				require.NoError(t, m.Set(key, model[key]))
			}
		}
		requireSame(t, m, model)
	}
}

// arraysOf lists the segments.
func arraysOf[K comparable, V any](m *Map[K, V]) map[dima.Slice[byte]]uint32 {
	counts := map[dima.Slice[byte]]uint32{}
	for i := range m.directory.entries {
		s := m.directory.entries[i].get()
		counts[s.array] = s.count
	}
	return counts
}

func TestSegmentsStaySmallAndMemoryFollowsDeletions(t *testing.T) {
	keys, m := scaled(1_000_000), open[string, int](t, 0)
	for i := range keys {
		require.NoError(t, m.Set(strconv.Itoa(i), i))
	}
	for _, count := range arraysOf(m) {
		require.Less(t, count, uint32(4000), "a Set or Delete moves only a few segments' entries")
	}
	peak := m.Stats().HeldBytes
	for i := range keys {
		if i%100 != 0 {
			m.Delete(strconv.Itoa(i))
		}
	}
	assert.Less(t, m.Stats().HeldBytes, peak/10)
	assert.Equal(t, keys/100, m.Stats().Live)
}

func TestReadersShareAMap(t *testing.T) {
	m := open[int, int](t, 0)
	for i := range 10_000 {
		require.NoError(t, m.Set(i, i))
	}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for key, want := range m.All() {
				if v, _ := m.Get(key); v != want {
					t.Error(key)
				}
			}
		})
	}
	group.Wait()
}

func TestOperationsLeaveTheGoHeapAlone(t *testing.T) {
	if instrument.Watched {
		t.Skip("the tools allocate")
	}
	m, bytes := open[string, int](t, 0), []byte("a key")
	assert.Zero(t, testing.AllocsPerRun(10_000, func() {
		bytes[0]++
		_ = m.Set(string(bytes), 1)
		m.Get(string(bytes))
		bytes[1]++
		m.Delete(string(bytes))
	}))
}

func TestKeysThatDifferInOneByteOrInLengthAreApart(t *testing.T) {
	for _, hashMask := range []uint64{1<<64 - 1, 0} {
		m := open[string, int](t, 0)
		m.codec.hashMask = hashMask
		var keys []string
		for length := range 20 {
			keys = append(keys, strings.Repeat("a", length))
			for at := range length {
				keys = append(keys, strings.Repeat("a", at)+"b"+strings.Repeat("a", length-at-1))
			}
		}
		for i, key := range keys {
			require.NoError(t, m.Set(key, i))
		}
		for i, key := range keys {
			v, _ := m.Get(key)
			require.Equal(t, i, v, key)
		}
	}
}
