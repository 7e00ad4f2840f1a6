package apitest

import (
	"math/rand/v2"
	"testing"
)

// FuzzOperations runs the programs of the model tests. The first byte chooses the allocator.
// Give it -fuzzminimizetime=10x, or shortening each new input takes a minute.
func FuzzOperations(f *testing.F) {
	runners := []func(*modelProgram){modelRunPools, modelRunStacks, modelRunHeap}
	random := rand.NewChaCha8([32]byte{})
	for i := range 8 * len(runners) {
		code := make([]byte, 400)
		_, _ = random.Read(code) // it never fails
		code[0] = byte(i)
		f.Add(code)
	}
	f.Fuzz(func(t *testing.T, code []byte) {
		const longest = 2000 // the checks make a run's time quadratic
		p := &modelProgram{t: t, code: code[:min(len(code), longest)]}
		modelOneOf(p, runners...)(p)
	})
}
