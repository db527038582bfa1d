package ui

import (
	"fmt"
	"strings"
	"time"

	"sluice.dev/sluice/cmd/sluice/internal/trend"
)

// The size of a chart's drawing, which the browser stretches to fit.
const chartWidth, chartHeight = 1000, 100

// chart is one figure over time. Its paths are SVG.
type chart struct {
	Title, Tone string
	// Top is the value at the upper edge.
	Top               int
	From, To          time.Time
	Line, Area, Limit string
}

// chartsOf draws use and the queue apart, since one may be a thousand times the other.
func chartsOf(samples []trend.Sample, from, now time.Time) []chart {
	if len(samples) == 0 {
		return nil
	}
	use := chart{Title: "Slots in use", Tone: "use", Top: 1, From: from, To: now}
	queue := chart{Title: "Queue length", Tone: "queue", Top: 1, From: from, To: now}
	for _, sample := range samples {
		use.Top, queue.Top = max(use.Top, sample.Peak.Used, sample.Peak.Limit), max(queue.Top, sample.Peak.Waiting)
	}
	use.Line, use.Area = use.paths(samples, func(l trend.Level) int { return l.Used })
	use.Limit, _ = use.paths(samples, func(l trend.Level) int { return l.Limit })
	queue.Line, queue.Area = queue.paths(samples, func(l trend.Level) int { return l.Waiting })
	return []chart{use, queue}
}

// paths draws steps, since a level holds until the next change.
func (c chart) paths(samples []trend.Sample, value func(trend.Level) int) (line, area string) {
	x := func(at time.Time) float64 {
		return chartWidth * float64(at.Sub(c.From)) / float64(max(c.To.Sub(c.From), 1))
	}
	y := func(l trend.Level) float64 { return chartHeight * (1 - float64(value(l))/float64(c.Top)) }
	var path strings.Builder
	left := x(samples[0].At)
	fmt.Fprintf(&path, "M%.1f %.1f", left, y(samples[0].Peak))
	for _, sample := range samples {
		fmt.Fprintf(&path, "H%.1fV%.1fV%.1f", x(sample.At), y(sample.Peak), y(sample.Last))
	}
	fmt.Fprintf(&path, "H%d", chartWidth)
	return path.String(), fmt.Sprintf("%sV%dH%.1fZ", &path, chartHeight, left)
}
