package main

import (
	"fmt"
	"slices"

	"golang.org/x/perf/benchmath"
)

// A figure sums up one contestant's rounds.
type figure struct {
	contestant          contestant
	median, least, most float64
	rounds              int
}

// A result is a measured row. Its first figure is dima's.
type result struct {
	table, name string
	size        int
	figures     []figure
}

func summarize(tables []table, all samples) (results []result, err error) {
	for _, t := range tables {
		for _, r := range t.rows {
			summary := result{table: t.id, name: r.name, size: r.size}
			for _, c := range r.cells {
				values := all[series{c.job, r.unit}]
				if len(values) == 0 {
					return nil, fmt.Errorf("%s printed no %s", c.job, r.unit)
				}
				summary.figures = append(summary.figures, newFigure(c.contestant, values))
			}
			results = append(results, summary)
		}
	}
	return results, nil
}

func newFigure(c contestant, values []float64) figure {
	sample := benchmath.NewSample(values, &benchmath.DefaultThresholds)
	median := benchmath.AssumeNothing.Summary(sample, 0.9).Center
	return figure{c, median, slices.Min(values), slices.Max(values), len(values)}
}

// spread is half the range, in percent of the median.
func (f figure) spread() float64 {
	if f.median == 0 {
		return 0
	}
	return 50 * (f.most - f.least) / f.median
}

func (r result) fullName() string { return r.table + "/" + r.name }

func (r result) dima() float64 { return r.figures[0].median }

// best returns the lowest figure among rivals or, if none are given, among all peers.
func (r result) best(rivals ...contestant) (best figure, found bool) {
	for _, f := range r.figures {
		competes := slices.Contains(rivals, f.contestant) || len(rivals) == 0 && !f.contestant.isDima
		if competes && (!found || f.median < best.median) {
			best, found = f, true
		}
	}
	return best, found
}

// ratio is how many times better dima is than rival.
func (r result) ratio(rival figure) float64 {
	if rival.median == r.dima() {
		return 1 // also when both are 0
	}
	return rival.median / r.dima()
}
