// Package workload has the loops that the root's benchmarks and bench/ share.
//
// Each is small enough to inline, and the compiler then inlines the function
// literals that it was given, so no contestant pays for an indirect call.
package workload

// One allocates and releases n values, one at a time. Each passes through *slot,
// so it escapes if slot does.
func One[R any](n int, slot *R, allocate func(int) R, release func(R)) {
	for i := range n {
		r := allocate(i)
		*slot = r
		release(r)
	}
}

// Fill allocates a value for each of refs.
func Fill[R any](refs []R, allocate func(int) R) {
	for i := range refs {
		refs[i] = allocate(i)
	}
}

// Drain releases refs in order, and forgets them.
func Drain[R any](refs []R, release func(R)) {
	for _, r := range refs {
		release(r)
	}
	clear(refs)
}

// Churn replaces a random one of refs n times. The caller keeps random between calls.
func Churn[R any](n int, refs []R, random *Random, replace func(R) R) {
	for range n {
		r := &refs[random.Below(len(refs))]
		*r = replace(*r)
	}
}

// Random is a generator that costs far less than an allocation.
type Random uint64

// Below returns a number from 0 up to bound, which must fit in 32 bits.
func (r *Random) Below(bound int) int {
	*r = *r*6364136223846793005 + 1
	return int(*r >> 32 * Random(bound) >> 32)
}

// The three types of a stack frame, which average 32 bytes.
type (
	Small  struct{ A, B uint64 }
	Medium struct{ A, B, C, D uint64 }
	Large  struct{ A, B, C, D, E, F uint64 }
)

// Frame calls three allocators in turn until they have made at least n values,
// and returns how many they made.
func Frame(n int, first, second, third func(uint64)) (made uint64) {
	for ; made < uint64(n); made += 3 {
		first(made)
		second(made)
		third(made)
	}
	return
}
