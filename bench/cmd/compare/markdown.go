package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// number keeps three digits, or all of those before the point.
func number(x float64) string {
	switch size := math.Abs(x); {
	case math.IsInf(x, 1):
		return "∞"
	case size >= 10*million:
		return fmt.Sprintf("%.0fM", x/million)
	case size >= 99.95 || x == 0:
		return fmt.Sprintf("%.0f", x)
	case size >= 9.995:
		return fmt.Sprintf("%.1f", x)
	}
	return fmt.Sprintf("%.2f", x)
}

func tableLine(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func tableHead(cells ...string) string {
	return tableLine(cells...) + "|---" + strings.Repeat("|--:", len(cells)-1) + "|\n"
}

// targetTable leaves out the targets that no row was measured for.
func targetTable(targets []target, results []result) string {
	text := tableHead("what", "must reach", "goal", "measured", "result")
	for _, t := range targets {
		v := t.judge(results)
		if v.rows == 0 {
			continue
		}
		limit := func(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) + t.suffix }
		goal, measured := "", number(v.measured)+t.suffix
		if t.goal != 0 {
			goal = limit(t.goal)
		}
		if t.byMean {
			measured += " (worst " + number(v.worst) + t.suffix + ")"
		}
		text += tableLine(t.what, string(t.bound)+" "+limit(t.must), goal, measured, t.outcome(v))
	}
	return text
}

func resultsOf(t table, results []result) []result {
	return slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.table != t.id })
}

// lossList has a line for each row where a peer's median is better than dima's by more than a twentieth.
func lossList(tables []table, results []result) string {
	var lines string
	for _, t := range tables {
		for _, r := range resultsOf(t, results) {
			if peer, found := r.best(); found && r.ratio(peer) < 0.95 {
				lines += tableLine(t.title+": `"+r.name+"`", peer.contestant.name, number(r.ratio(peer))+"×")
			}
		}
	}
	if lines == "" {
		return "dima lost no row.\n"
	}
	return tableHead("row", "best peer", "dima's speed or thrift, over the peer's") + lines
}

func resultTables(tables []table, results []result) string {
	var sections []string
	for _, t := range tables {
		sections = append(sections, fmt.Sprintf("### %s (`%s`)\n\n%s", t.title, t.id, resultTable(resultsOf(t, results))))
	}
	return strings.Join(sections, "\n")
}

func resultTable(results []result) string {
	head := []string{"row"}
	for _, r := range results {
		for _, f := range r.figures {
			if !slices.Contains(head, f.contestant.name) {
				head = append(head, f.contestant.name)
			}
		}
	}
	if len(head) > 2 {
		head = append(head, "ratio")
	}
	text := tableHead(head...)
	for _, r := range results {
		cells := make([]string, len(head))
		cells[0] = r.name
		for _, f := range r.figures {
			cells[slices.Index(head, f.contestant.name)] = figureText(f)
		}
		if peer, found := r.best(); found {
			cells[len(cells)-1] = "**" + number(r.ratio(peer)) + "×**"
		}
		text += tableLine(cells...)
	}
	return text
}

func figureText(f figure) string {
	if f.rounds == 1 {
		return number(f.median)
	}
	return fmt.Sprintf("%s ±%.0f%%", number(f.median), f.spread())
}

// replaceSection puts text between <!-- name --> and <!-- /name -->.
func replaceSection(page, name, text string) (string, error) {
	opening, closing := "<!-- "+name+" -->", "<!-- /"+name+" -->"
	before, rest, _ := strings.Cut(page, opening)
	_, after, found := strings.Cut(rest, closing)
	if !found {
		return "", fmt.Errorf("the page has no %s followed by %s", opening, closing)
	}
	return before + opening + "\n\n" + text + "\n" + closing + after, nil
}

// pageSections returns the generated parts of each page, by name.
func pageSections(machine string, tables []table, results []result) map[string]map[string]string {
	return map[string]map[string]string{
		resultsFile: {"machine": machine, "losses": lossList(tables, results), "results": resultTables(tables, results)},
		targetsFile: {"targets": targetTable(targets, results)},
	}
}

func fillPage(page string, sections map[string]string) (_ string, err error) {
	for name, text := range sections {
		if page, err = replaceSection(page, name, text); err != nil {
			return "", err
		}
	}
	return page, nil
}
