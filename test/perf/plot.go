package main

import (
	"fmt"
	"html"
	"strings"
)

// The plot's layout, in pixels. It has two panels to a row.
const (
	panelWidth, panelHeight = 480, 100
	barLeft, barWidth       = 96, 290
	barPitch                = 20
)

var barColours = []string{"#1f6feb", "#8b949e", "#d97706"}

// plot draws a panel for each target: a bar for the median of Sluice, the floor and the peer's better tuning, on
// a scale from zero, and a line from the lowest run to the highest.
func (s *results) plot() string {
	var panels strings.Builder
	count := 0
	for _, t := range targets {
		bars := []spread{s.spread(t.workload, "sluice", t.figure), s.spread(t.workload, "floor", t.figure), s.bestPeer(t.workload, t.figure)}
		longest := max(bars[0].high, bars[1].high, bars[2].high)
		if t.factor == 0 || longest == 0 {
			continue
		}
		l := legendOf(t.figure)
		fmt.Fprintf(&panels, `<g transform="translate(%d %d)">`+"\n", 12+count%2*panelWidth, 40+count/2*panelHeight)
		fmt.Fprintf(&panels, `<text y="12" font-weight="bold">%s: %s</text>`+"\n", l.title, html.EscapeString(s.title(t.workload)))
		for i, bar := range bars {
			if bar.runs > 0 {
				drawBar(&panels, bar, 22+i*barPitch, barWidth/longest, barColours[i], l.format)
			}
		}
		panels.WriteString("</g>\n")
		count++
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%%" height="100%%" fill="white"/>
<text x="12" y="22">Shorter is better. Median, and the range of the runs. %s, --qps=%d.</text>
%s</svg>
`, 2*panelWidth, 40+(count+1)/2*panelHeight, html.EscapeString(s.Machine), s.QPS, panels.String())
}

func drawBar(out *strings.Builder, bar spread, y int, scale float64, colour string, format func(float64) string) {
	fmt.Fprintf(out, `<text y="%d">%s</text>`, y+12, html.EscapeString(bar.column))
	fmt.Fprintf(out, `<rect x="%d" y="%d" width="%.1f" height="15" fill="%s"/>`, barLeft, y, bar.median*scale, colour)
	fmt.Fprintf(out, `<path d="M%.1f %d H%.1f" stroke="black"/>`, barLeft+bar.low*scale, y+8, barLeft+bar.high*scale)
	fmt.Fprintf(out, `<text x="%.1f" y="%d">%s</text>`+"\n", barLeft+bar.high*scale+6, y+12, format(bar.median))
}
