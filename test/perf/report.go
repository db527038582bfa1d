package main

import (
	"fmt"
	"slices"
	"strings"
)

// target says by what factor Sluice is to beat the peer's better tuning. A factor of 0 asks for none at all.
type target struct {
	workload string
	figure   figure
	factor   float64
}

var targets = []target{
	{"raise", elapsed, 10}, {"handover", elapsed, 2}, {"diamond", elapsed, 2},
	{"drain", elapsed, 5}, {"fanout", elapsed, 10}, {"throughput", elapsed, 2},
	{"drain", cpu, 5}, {"fanout", cpu, 5}, {"throughput", cpu, 5},
	{"drain", writes, 3},
	{"raise", reads, 0}, {"handover", reads, 0}, {"diamond", reads, 0}, {"drain", reads, 0}, {"fanout", reads, 0}, {"throughput", reads, 0},
	{"waiters", peakMemory, 2},
}

// nearFloor is the target instead, where the floor itself misses the factor.
const nearFloor = 1.3

func (t target) verdict(sluice, peer, floor spread) string {
	switch {
	case t.factor == 0 && sluice.high == 0, t.factor > 0 && peer.runs > 0 && peer.median >= t.factor*sluice.median:
		return "met"
	case t.factor == 0:
		return "missed"
	case peer.runs == 0:
		return "no peer"
	case floor.runs == 0 || peer.median >= t.factor*floor.median:
		return "missed"
	case sluice.median <= nearFloor*floor.median:
		return "out of reach; within 1.3× of the floor"
	}
	return "out of reach; not within 1.3× of the floor"
}

func (s spread) text(format func(float64) string) string {
	switch {
	case s.runs == 0:
		return ""
	case format(s.low) == format(s.high):
		return format(s.median)
	}
	return fmt.Sprintf("%s (%s–%s)", format(s.median), format(s.low), format(s.high))
}

func ratio(a, b spread) string {
	if a.runs == 0 || b.runs == 0 || b.median == 0 {
		return ""
	}
	return times(a.median / b.median)
}

// table writes nothing if there is only the heading.
func table(out *strings.Builder, title string, rows [][]string) {
	if len(rows) < 2 {
		return
	}
	fmt.Fprintf(out, "\n### %s\n\n", title)
	for _, row := range slices.Insert(rows, 1, slices.Repeat([]string{"---"}, len(rows[0]))) {
		fmt.Fprintf(out, "| %s |\n", strings.Join(row, " | "))
	}
}

func (s *results) markdown() string {
	out := &strings.Builder{}
	fmt.Fprintf(out, "%s; `--qps=%d` but for the defaults. Medians, with the lowest and highest run in brackets.\n", s.Machine, s.QPS)
	if s.Shrink > 1 {
		fmt.Fprintf(out, "Sizes are divided by %d, so the targets do not apply.\n", s.Shrink)
	}
	table(out, "Targets", s.targetRows())
	table(out, "Growth of Sluice", s.growthRows())
	for _, w := range allWorkloads() {
		table(out, fmt.Sprintf("%s (`%s`)", s.title(w.name), w.name), s.workloadRows(w.name))
		for _, r := range s.Runs {
			if r.Workload == w.name && r.Error != "" {
				fmt.Fprintf(out, "\n**%s failed:** %s\n", r.Column, strings.ReplaceAll(r.Error, "\n", ": "))
			}
		}
	}
	return out.String()
}

func (s *results) targetRows() [][]string {
	rows := [][]string{{"Workload", "Figure", "Sluice", "Peer, better tuning", "Floor", "Peer ÷ Sluice", "Sluice ÷ floor", "Target", "Verdict"}}
	for _, t := range targets {
		sluice, floor, peer := s.spread(t.workload, "sluice", t.figure), s.spread(t.workload, "floor", t.figure), s.bestPeer(t.workload, t.figure)
		if sluice.runs == 0 {
			continue
		}
		l, goal := legendOf(t.figure), fmt.Sprintf("%g×", t.factor)
		if t.factor == 0 {
			goal = "none"
		}
		rows = append(rows, []string{
			s.title(t.workload), l.title, sluice.text(l.format), peer.text(l.format), floor.text(l.format),
			ratio(peer, sluice), ratio(sluice, floor), goal, t.verdict(sluice, peer, floor),
		})
	}
	return rows
}

func (s *results) growthRows() [][]string {
	rows := [][]string{{"Workload", "Size", "Time", "CPU", "Peak memory", "Hand-over ÷ that of 12 workflows"}}
	for _, w := range allWorkloads() {
		large, small := s.of(w.name, "sluice"), s.of(w.base, "sluice")
		if len(large) == 0 || len(small) == 0 {
			continue
		}
		row := []string{s.title(w.name), times(float64(large[0].Size) / float64(small[0].Size))}
		for _, f := range []figure{elapsed, cpu, peakMemory} {
			row = append(row, ratio(s.spread(w.name, "sluice", f), s.spread(w.base, "sluice", f)))
		}
		rows = append(rows, append(row, ratio(s.spread(w.name, "sluice", handoverTime), s.spread("handover", "sluice", elapsed))))
	}
	return rows
}

func (s *results) workloadRows(workload string) [][]string {
	columns := s.columns(workload)
	if len(columns) == 0 {
		return nil
	}
	var rows [][]string
	add := func(title string, cell func(column result) string) {
		row := []string{title}
		for _, c := range columns {
			row = append(row, cell(c))
		}
		if strings.Join(row[1:], "") != "" {
			rows = append(rows, row)
		}
	}
	add("", func(c result) string { return c.Column })
	add("Runs", func(c result) string { return fmt.Sprint(s.spread(workload, c.Column, cpu).runs) })
	for _, l := range legends {
		add(l.title, func(c result) string { return s.spread(workload, c.Column, l.figure).text(l.format) })
	}
	for _, l := range []legend{{seriesStepWall, "Time a step", seconds}, {seriesStepCPU, "CPU a step", seconds}, {seriesMemory, "Memory", size}} {
		add(l.title+", by tenth of the first run", func(c result) string {
			var tenths []string
			for _, value := range c.Series[string(l.figure)] {
				tenths = append(tenths, l.format(value))
			}
			return strings.Join(tenths, ", ")
		})
	}
	return rows
}
