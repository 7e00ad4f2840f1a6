package hashmap

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkFillAndThin sets string keys and deletes 99% of them. It reports the most
// entries that one call moved, the Go allocations for each call, and what is left
// of the peak. bench/ compares the speed.
func BenchmarkFillAndThin(b *testing.B) {
	for _, keys := range []int{500_000, 5_000_000} {
		b.Run(strconv.Itoa(keys), func(b *testing.B) {
			if testing.Short() {
				keys /= 50
			}
			for b.Loop() {
				m, err := New[string, uint64](nil)
				require.NoError(b, err)
				var before, after runtime.MemStats
				var digits [16]byte
				var mostMoved uint64
				runtime.ReadMemStats(&before)
				for i := range int64(keys) {
					moved := m.moved
					if err := m.Set(string(strconv.AppendInt(digits[:0], 1e15+i, 10)), 1); err != nil {
						b.Fatal(err)
					}
					mostMoved = max(mostMoved, m.moved-moved)
				}
				peak := m.Stats().HeldBytes
				for i := range int64(keys) {
					if moved := m.moved; i%100 != 0 && m.Delete(string(strconv.AppendInt(digits[:0], 1e15+i, 10))) {
						mostMoved = max(mostMoved, m.moved-moved)
					}
				}
				runtime.ReadMemStats(&after)
				b.ReportMetric(float64(mostMoved), "most-moved")
				b.ReportMetric(float64(after.Mallocs-before.Mallocs)/float64(2*keys), "allocs/call")
				b.ReportMetric(100*float64(m.Stats().HeldBytes)/float64(peak), "held-%")
				require.NoError(b, m.Close())
			}
		})
	}
}
