package main

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// records returns an array of the kind that a web API sends, of about size bytes.
func records(size int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"red", "amber", "harbour", "north", "quiet", "lantern", "stone", "meadow"}
	word := func() string { return words[random.IntN(len(words))] }
	document := []byte("[")
	for len(document) < size {
		document = fmt.Appendf(document,
			`{"id":%d,"name":"%s %s","active":%t,"score":%.2f,"tags":[%q,%q,%q],"position":{"x":%d,"y":%d},"parent":null},`,
			random.IntN(1e6), word(), word(), random.IntN(2) == 0, random.Float64()*100,
			word(), word(), word(), random.IntN(2000)-1000, random.IntN(2000)-1000)
	}
	document[len(document)-1] = ']'
	return document
}

// BenchmarkParse builds a document's tree and lets it go.
func BenchmarkParse(b *testing.B) {
	for _, size := range []struct {
		name  string
		bytes int
	}{{"1KB", 1000}, {"10MB", 10_000_000}} {
		document := records(size.bytes)
		measure := func(b *testing.B, parse func() error) {
			b.SetBytes(int64(len(document)))
			b.ReportAllocs()
			require.NoError(b, parse()) // either heap grows to its working size
			for b.Loop() {
				if err := parse(); err != nil {
					b.Fatal(err)
				}
			}
		}
		b.Run(size.name+"/dima", func(b *testing.B) {
			parser := openParser(b)
			measure(b, func() error { return parser.Parse(document, func(*Node) {}) })
		})
		b.Run(size.name+"/go", func(b *testing.B) {
			parser := new(goParser)
			measure(b, func() error { return parser.Parse(document, func(*goNode) {}) })
		})
	}
}
