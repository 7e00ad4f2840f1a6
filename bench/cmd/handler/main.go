// Command handler runs an HTTP handler in the process, on one contestant's scratch memory.
//
// Build tags choose it, as for the command pool. A contestant supplies scratch and
// newScratch. The handler sorts LIVE orders into a list for each region, and writes a
// line of text for each. One operation is one request.
package main

import (
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"strconv"

	"github.com/dima/dima/bench/internal/harness"
)

type order struct{ id, region, customer, cents int64 }

var (
	regions = [...]string{"north", "south", "east", "west", "centre", "islands"}
	orders  []order
)

func report(w http.ResponseWriter, _ *http.Request) {
	s := newScratch()
	defer s.done()
	var lists [len(regions)][]order
	for region := range lists {
		lists[region] = s.list(region)
	}
	for _, o := range orders {
		lists[o.region] = s.add(lists[o.region], o)
	}
	text := s.text()
	var digits [20]byte
	for region, list := range lists {
		for _, o := range list {
			_, _ = text.WriteString(regions[region])
			_, _ = text.WriteString(": order ")
			_, _ = text.Write(strconv.AppendInt(digits[:0], o.id, 10))
			_, _ = text.WriteString(", cents ")
			_, _ = text.Write(strconv.AppendInt(digits[:0], o.cents, 10))
			_, _ = text.WriteString("\n")
		}
		s.keep(region, list)
	}
	_, _ = w.Write(text.Bytes())
}

// A sink is a ResponseWriter that sums what it is given.
type sink struct {
	http.ResponseWriter
	sum uint32
}

func (s *sink) Write(p []byte) (int, error) {
	s.sum = crc32.ChecksumIEEE(p)
	return len(p), nil
}

func main() {
	harness.Run(map[string]func(harness.Job){"handler": func(j harness.Job) {
		random := rand.New(rand.NewPCG(1, 2))
		for id := range int64(j.Live) {
			orders = append(orders, order{id, random.Int64N(int64(len(regions))), random.Int64N(1000), random.Int64N(100_000)})
		}
		var handler http.Handler = http.HandlerFunc(report)
		first, later := new(sink), new(sink)
		handler.ServeHTTP(first, nil)
		const requests = 10
		j.TimeFew(func() int {
			for range requests {
				handler.ServeHTTP(later, nil)
			}
			harness.Require(later.sum == first.sum, "the response changed")
			return requests
		})
	}})
}
