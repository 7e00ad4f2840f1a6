package apitest

import (
	"bytes"
	"errors"
	"flag"
	"slices"
	"testing"

	. "github.com/dima/dima"
	"github.com/dima/dima/internal/gopool"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// These tests interpret bytes as operations. Each runs on dima and on its twin,
// the pure-Go build, and must end the same way and run the same Drops.

func TestPoolsAgainstTheModel(t *testing.T)  { modelCheck(t, modelRunPools) }
func TestStacksAgainstTheModel(t *testing.T) { modelCheck(t, modelRunStacks) }
func TestHeapAgainstTheModel(t *testing.T)   { modelCheck(t, modelRunHeap) }

// modelCheck is repeatable unless -rapid.seed says otherwise.
func modelCheck(t *testing.T, run func(*modelProgram)) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		require.NoError(t, seed.Set("1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		// rapid's own lengths are mostly tiny.
		length := 30 * rapid.IntRange(0, 40).Draw(t, "length")
		run(&modelProgram{t: t, code: rapid.SliceOfN(rapid.Byte(), length, length).Draw(t, "code")})
	})
}

// A modelProgram is a series of choices. Past its end, each is 0.
type modelProgram struct {
	t    require.TestingT
	code []byte
}

// choose returns a number below n, which is at most 256.
func (p *modelProgram) choose(n int) int {
	if len(p.code) == 0 {
		return 0
	}
	choice := int(p.code[0]) % n
	p.code = p.code[1:]
	return choice
}

func (p *modelProgram) flip() bool { return p.choose(2) == 1 }

func modelOneOf[T any](p *modelProgram, choices ...T) T { return choices[p.choose(len(choices))] }

// modelRecent picks an element, most often a late one.
func modelRecent[T any](p *modelProgram, all []T) T {
	back := p.choose(256) * modelOneOf(p, 1, 1, 7)
	return all[len(all)-1-back%len(all)]
}

// run performs operations until the code ends, with check after each.
func (p *modelProgram) run(check func(), operations ...func()) {
	for len(p.code) > 0 {
		modelOneOf(p, operations...)()
		check()
	}
}

// modelDrops has the ids that dima and the twin have dropped since they were last compared.
var modelDrops struct{ dima, twin []int32 }

var errModelDrop = errors.New("a Drop panicked")

// A modelMortal logs its Drop.
type modelMortal struct {
	id             int32
	inTwin, panics bool
}

func (m *modelMortal) Drop() {
	if m.inTwin {
		modelDrops.twin = append(modelDrops.twin, m.id)
	} else {
		modelDrops.dima = append(modelDrops.dima, m.id)
	}
	if m.panics {
		panic(errModelDrop)
	}
}

var modelTwinErrors = map[error]error{
	errModelDrop:   errModelDrop,
	ErrStaleRef:    gopool.ErrStaleRef,
	ErrStackFull:   gopool.ErrStackFull,
	ErrBadMarker:   gopool.ErrBadMarker,
	ErrInvalidSize: gopool.ErrInvalidSize,
}

// modelOutcome returns the error that f panics with, or nil. Any other panic goes on.
func modelOutcome(f func()) (err error) {
	defer func() {
		if p := recover(); p != nil {
			var ok bool
			if err, ok = p.(error); !ok {
				panic(p)
			}
		}
	}()
	f()
	return nil
}

// both runs an operation on each side, and reports whether it succeeded.
func (p *modelProgram) both(onDima, onTwin func()) bool {
	got, want := modelOutcome(onDima), modelOutcome(onTwin)
	if want == nil {
		require.NoError(p.t, got)
		return true
	}
	for ours, twins := range modelTwinErrors {
		if errors.Is(got, ours) && errors.Is(want, twins) {
			return false
		}
	}
	require.Failf(p.t, "outcomes differ", "dima: %v; twin: %v", got, want)
	return false
}

func (p *modelProgram) requireSameDrops() {
	got, want := modelDrops.dima, modelDrops.twin
	modelDrops.dima, modelDrops.twin = nil, nil
	require.Equal(p.t, want, got, "drops")
}

// requireSameDropsInAnyOrder is for pools and heaps, which promise no order.
func (p *modelProgram) requireSameDropsInAnyOrder() {
	slices.Sort(modelDrops.dima)
	slices.Sort(modelDrops.twin)
	p.requireSameDrops()
}

func modelFill(memory []byte, pattern byte) {
	for i := range memory {
		memory[i] = pattern
	}
}

func (p *modelProgram) requireFilled(memory []byte, pattern byte) {
	require.Equal(p.t, len(memory), bytes.Count(memory, []byte{pattern}), "bytes that are %#x", pattern)
}
