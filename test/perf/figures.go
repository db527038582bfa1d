package main

import (
	"fmt"
	"slices"
)

// figure names a number in a result. Times are in seconds and sizes in bytes.
type figure string

const (
	elapsed       figure = "time"
	slotUse       figure = "slotUse"
	cpu           figure = "cpu"
	peakMemory    figure = "peakMemory"
	reads         figure = "reads"
	writes        figure = "writes"
	events        figure = "events"
	traffic       figure = "bytes"
	restRequests  figure = "restRequests"
	restMemory    figure = "restMemory"
	handoverTime  figure = "handover"
	listTime      figure = "list"
	listOpenTime  figure = "listUnfinished"
	firstPod      figure = "firstPod"
	restartRatio  figure = "firstPodOverList"
	restartMemory figure = "restartMemory"
	aloneMemory   figure = "aloneMemory"
	aloneTime     figure = "smallAlone"
	besideTime    figure = "smallBeside"
	besideWorst   figure = "smallBesideWorst"
	costDrift     figure = "stepCostDrift"
	memoryDrift   figure = "memoryDrift"
)

// The series that have one value for each tenth of a run.
const (
	seriesStepWall = "stepWall"
	seriesStepCPU  = "stepCPU"
	seriesMemory   = "memory"
)

type legend struct {
	figure figure
	title  string
	format func(float64) string
}

// legends is in the order of the report.
var legends = []legend{
	{elapsed, "Time", seconds},
	{slotUse, "Slot use", func(v float64) string { return fmt.Sprintf("%.0f%%", 100*v) }},
	{cpu, "CPU", seconds},
	{aloneMemory, "Peak memory before", size},
	{peakMemory, "Peak memory", size},
	{reads, "Live reads", count},
	{writes, "Writes, Events included", count},
	{events, "Events", count},
	{traffic, "Bytes", size},
	{restRequests, "Requests at rest", count},
	{restMemory, "Memory at rest", size},
	{handoverTime, "Hand-over", seconds},
	{listTime, "Listing all workflows", seconds},
	{listOpenTime, "Listing the unfinished", seconds},
	{firstPod, "Restart to first pod", seconds},
	{restartRatio, "Restart ÷ listing all", times},
	{restartMemory, "Peak memory after restart", size},
	{aloneTime, "Small workflow alone", seconds},
	{besideTime, "Small workflow beside it", seconds},
	{besideWorst, "Slowest of those", seconds},
	{costDrift, "CPU a step, last tenth ÷ second", times},
	{memoryDrift, "Memory, last tenth ÷ third", times},
}

func legendOf(f figure) legend {
	return legends[slices.IndexFunc(legends, func(l legend) bool { return l.figure == f })]
}

func count(v float64) string { return fmt.Sprintf("%.0f", v) }
func times(v float64) string { return digits(v) + "×" }

func seconds(v float64) string {
	if v < 1 {
		return digits(1000*v) + " ms"
	}
	return digits(v) + " s"
}

func size(v float64) string {
	if v < 1<<20 {
		return digits(v/(1<<10)) + " KiB"
	}
	return digits(v/(1<<20)) + " MiB"
}

// digits gives three significant digits, and more only before the point.
func digits(v float64) string {
	switch {
	case v < 10:
		return fmt.Sprintf("%.2f", v)
	case v < 100:
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.0f", v)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
