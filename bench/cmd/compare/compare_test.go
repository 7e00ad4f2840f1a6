package main

import (
	"encoding/xml"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func measured(name string, figures ...figure) result {
	return result{table: "t", name: name, figures: figures}
}

func at(c contestant, values ...float64) figure { return newFigure(c, values) }

func TestFigureIsMedianAndHalfTheRange(t *testing.T) {
	assert.Equal(t, "10.0 ±55%", figureText(at(dima, 20, 9, 10)))
	assert.Equal(t, "7.00", figureText(at(dima, 7)))
	assert.Equal(t, "0 ±0%", figureText(at(dima, 0, 0)))
}

func TestSamplesKeepThePrintedUnits(t *testing.T) {
	all, j := samples{}, job{arguments: "fill"}
	require.NoError(t, all.add(j, []byte("goos: linux\nBenchmarkRow 1 4.5 ns/op 40 p99.9-ns 0 allocs/op\nPASS\n")))
	require.NoError(t, all.add(j, []byte("BenchmarkRow 1 5.5 ns/op\n")))
	assert.Equal(t, samples{{j, "ns/op"}: {4.5, 5.5}, {j, "p99.9-ns"}: {40}, {j, "allocs/op"}: {0}}, all)
	assert.Error(t, all.add(j, []byte("BenchmarkRow 1 fast ns/op\n")))
}

func TestAMissingFigureIsAnError(t *testing.T) {
	_, err := summarize(planner{}.suite(), samples{})
	assert.ErrorContains(t, err, "printed no ns/op")
}

func TestRatiosAndLossesAreAgainstTheBestPeer(t *testing.T) {
	results := []result{
		measured("won", at(dima, 2), at(macros, 1), at(glibc, 8), at(mimalloc, 3)),
		measured("lost", at(dima, 4), at(mimalloc, 3)),
		measured("tied", at(dima, 0), at(glibc, 0)),
	}
	assert.Equal(t, `| row | dima | dima, macros | glibc | mimalloc 2 | ratio |
|---|--:|--:|--:|--:|--:|
| won | 2.00 | 1.00 | 8.00 | 3.00 | **1.50×** |
| lost | 4.00 |  |  | 3.00 | **0.75×** |
| tied | 0 |  | 0 |  | **1.00×** |
`, resultTable(results))
	assert.Equal(t, tableHead("row", "best peer", "dima's speed or thrift, over the peer's")+"| T: `lost` | mimalloc 2 | 0.75× |\n",
		lossList([]table{{id: "t", title: "T"}}, results))
}

func TestVerdicts(t *testing.T) {
	results := []result{
		measured("a", at(dima, 1), at(glibc, 8)),
		measured("b", at(dima, 2), at(glibc, 4)),
		measured("c", at(dima, 3), at(mimalloc, 1)),
	}
	for want, one := range map[string]target{
		"| ≥ 2× |  | 2.00× | met |":                         each("", "t/", against(glibc), atLeast, 2, 0, "×"),
		"| > 2× |  | 2.00× | **missed** |":                  each("", "t/", against(glibc), above, 2, 0, "×"),
		"| ≥ 3× | 5× | 4.00× (worst 2.00×) | met |":         mean("", "t/", against(glibc), atLeast, 3, 5),
		"| ≥ 1× | 3× | 4.00× (worst 2.00×) | met, goal too": mean("", "t/", against(glibc), atLeast, 1, 3),
		"| ≤ 0.4× |  | 0.50× | **missed** |":                each("", "t/", shareOf(glibc), atMost, 0.4, 0, "×"),
		"| ≤ 2 B | 1 B | 2.00 B | met |":                    each("", "t/[ab]", ownFigure, atMost, 2, 1, " B"),
	} {
		assert.Contains(t, targetTable([]target{one}, results), want)
	}
}

func TestEveryTargetAndPanelHasRowsInTheSuite(t *testing.T) {
	tables, all := planner{withMimalloc3: true}.suite(), samples{}
	for _, table := range tables {
		for _, r := range table.rows {
			for _, c := range r.cells {
				all[series{c.job, r.unit}] = []float64{1}
			}
		}
	}
	results, err := summarize(tables, all)
	require.NoError(t, err)
	for _, target := range targets {
		assert.Positive(t, target.judge(results).rows, target.what)
	}
	for _, p := range panels {
		assert.True(t, slices.ContainsFunc(results, func(r result) bool { return r.fullName() == p.row }), p.row)
	}
}

func TestSelectRows(t *testing.T) {
	tables := selectRows(planner{}.suite(), regexp.MustCompile(`^c-pool/fill/32B/10k`))
	require.Len(t, tables, 1)
	require.Len(t, tables[0].rows, 1)
	assert.Equal(t, "../build/bench/c-pool-32-dima fill 10000 1 36", tables[0].rows[0].cells[0].job.String())
}

func TestReplaceSectionKeepsTheProse(t *testing.T) {
	page, err := replaceSection("above\n<!-- a -->\nold\n<!-- /a -->\nbelow\n", "a", "$1 new\n")
	require.NoError(t, err)
	assert.Equal(t, "above\n<!-- a -->\n\n$1 new\n\n<!-- /a -->\nbelow\n", page)
	for _, broken := range []string{"", "<!-- a -->", "<!-- /a -->", "<!-- /a --><!-- a -->"} {
		_, err := replaceSection(broken, "a", "")
		assert.Error(t, err, broken)
	}
}

func TestThePagesHaveEverySection(t *testing.T) {
	for name, sections := range pageSections("", nil, nil) {
		page, err := os.ReadFile("../../" + name)
		require.NoError(t, err)
		_, err = fillPage(string(page), sections)
		assert.NoError(t, err, name)
	}
}

func TestChartKeepsTextAsText(t *testing.T) {
	const title, name, caption = "<title>", "a&b", `</text>"`
	results := []result{measured("r", at(dima, 2), at(contestant{name: name}, 1))}
	var svg struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(chart([]panel{{title, "t/r"}}, results, caption)), &svg))
	assert.Equal(t, []string{title, name, "1.00", "dima", "2.00", caption}, svg.Texts[1:])
}
