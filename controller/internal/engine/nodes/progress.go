package nodes

import (
	"strconv"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
)

const (
	progressNone v1alpha1.Progress = "0/1"
	progressAll  v1alpha1.Progress = "1/1"
)

// Progress is how much of some work is done.
type Progress struct {
	Done  int64
	Total int64
}

// ParseProgress reads "done/total".
func ParseProgress(text v1alpha1.Progress) (Progress, bool) {
	switch text {
	case progressAll:
		return Progress{1, 1}, true
	case progressNone:
		return Progress{0, 1}, true
	case "":
		return Progress{}, false
	}
	doneText, totalText, _ := strings.Cut(strings.TrimSpace(string(text)), "/")
	// The size keeps the sum over all nodes from overflowing.
	const bits = 44
	done, doneErr := strconv.ParseInt(doneText, 10, bits)
	total, totalErr := strconv.ParseInt(totalText, 10, bits)
	if doneErr != nil || totalErr != nil || done < 0 || total <= 0 || done > total {
		return Progress{}, false
	}
	return Progress{done, total}, true
}

// Add counts more work.
func (p *Progress) Add(other Progress) {
	p.Done += other.Done
	p.Total += other.Total
}

// Text is empty if there is no work.
func (p Progress) Text() v1alpha1.Progress {
	switch {
	case p.Total == 0:
		return ""
	case p == Progress{1, 1}:
		return progressAll
	}
	return v1alpha1.Progress(strconv.FormatInt(p.Done, 10) + "/" + strconv.FormatInt(p.Total, 10))
}

// isWork reports whether a node counts for progress by itself, rather than as the sum of others.
func isWork(node *v1alpha1.NodeStatus) bool {
	return node.Type == v1alpha1.NodeTypePod || node.Type == v1alpha1.NodeTypeContainer || node.Type == v1alpha1.NodeTypeSuspend || node.Type.RunsInAgent()
}

// ProgressOf returns what a node adds to the progress of those around it.
func ProgressOf(node *v1alpha1.NodeStatus) Progress {
	if node.Type == v1alpha1.NodeTypeSkipped {
		return Progress{}
	}
	value, valid := ParseProgress(node.Progress)
	if !isWork(node) {
		return value
	}
	if !valid {
		value.Total = 1
	}
	if node.Phase == v1alpha1.NodeSucceeded || node.Phase == v1alpha1.NodeSkipped {
		value.Done = value.Total
	}
	return value
}
