package main

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"
)

// A panel is one row of results, as bars.
type panel struct{ title, row string }

// Go is on the left, and C on the right.
var panels = []panel{
	{"Go: fill and drain 10,000 values of 32 B", "go-pool/fill/32B/10k"},
	{"C: fill and drain 10,000 values of 32 B", "c-pool/fill/32B/10k"},
	{"Go: random churn among 10,000", "go-pool/churn/32B/10k"},
	{"C: random churn among 10,000", "c-pool/churn/32B/10k"},
	{"Go: a stack frame of 1,000 mixed values", "go-stack/frame/1k"},
	{"C: a stack frame of 1,000 mixed values", "c-stack/frame/1k"},
}

// In pixels.
const (
	margin      = 20
	panelWidth  = 400
	labelWidth  = 84
	longestBar  = 250
	barPitch    = 20
	titleHeight = 14
	panelGap    = 24
)

// chart draws on an opaque card, so it reads the same on light and dark pages.
func chart(panels []panel, results []result, caption string) string {
	var body strings.Builder
	top := margin + 44
	for pair := range slices.Chunk(panels, 2) {
		height := 0
		for column, p := range pair {
			if r, found := findResult(results, p.row); found {
				height = max(height, drawPanel(&body, margin+column*panelWidth, top, p.title, r))
			}
		}
		top += height + panelGap
	}
	width, height := 2*(margin+panelWidth), top+margin/2
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<rect x="0.5" y="0.5" width="%[3]d" height="%[4]d" rx="8" fill="#ffffff" stroke="#d0d7de"/>
<text x="%[5]d" y="%[6]d" font-size="16" font-weight="bold">Nanoseconds to allocate and free one value: shorter is better</text>
%[7]s<text x="%[5]d" y="%[8]d" font-size="11" fill="#59636e">%[9]s</text>
</svg>
`, width, height, width-1, height-1, margin, margin+12, body.String(), top-6, html.EscapeString(caption))
}

// drawPanel draws dima and its peers, fastest first, and returns the height it took.
func drawPanel(svg *strings.Builder, left, top int, title string, r result) int {
	figures := slices.DeleteFunc(slices.Clone(r.figures), func(f figure) bool { return f.contestant.isDima && f.contestant != dima })
	slices.SortStableFunc(figures, func(a, b figure) int { return cmp.Compare(a.median, b.median) })
	longest := 0.0
	for _, f := range figures {
		longest = max(longest, f.most)
	}
	start, scale := float64(left+labelWidth), longestBar/longest
	fmt.Fprintf(svg, "<text x=\"%d\" y=\"%d\" font-weight=\"bold\">%s</text>\n", left, top, html.EscapeString(title))
	for i, f := range figures {
		y, colour := top+titleHeight/2+i*barPitch, "#afb8c1"
		if f.contestant.isDima {
			colour = "#2f81f7"
		}
		fmt.Fprintf(svg, `<text x="%.0f" y="%d" text-anchor="end">%s</text>`, start-8, y+14, html.EscapeString(f.contestant.name))
		fmt.Fprintf(svg, `<rect x="%.0f" y="%d" width="%.1f" height="14" fill="%s"/>`, start, y+3, f.median*scale, colour)
		fmt.Fprintf(svg, `<path d="M%.1f %dH%.1f" stroke="#1f2328"/>`, start+f.least*scale, y+10, start+f.most*scale)
		fmt.Fprintf(svg, "<text x=\"%.1f\" y=\"%d\">%s</text>\n", start+f.most*scale+6, y+14, number(f.median))
	}
	return titleHeight + len(figures)*barPitch
}
