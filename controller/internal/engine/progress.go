package engine

import (
	"maps"
	"strconv"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
)

const (
	progressNone v1alpha1.Progress = "0/1"
	progressAll  v1alpha1.Progress = "1/1"
)

type progress struct {
	done  int64
	total int64
}

func parseProgress(text v1alpha1.Progress) (progress, bool) {
	switch text {
	case progressAll:
		return progress{1, 1}, true
	case progressNone:
		return progress{0, 1}, true
	case "":
		return progress{}, false
	}
	doneText, totalText, _ := strings.Cut(strings.TrimSpace(string(text)), "/")
	// The size keeps the sum over all nodes from overflowing.
	const bits = 44
	done, doneErr := strconv.ParseInt(doneText, 10, bits)
	total, totalErr := strconv.ParseInt(totalText, 10, bits)
	if doneErr != nil || totalErr != nil || done < 0 || total <= 0 || done > total {
		return progress{}, false
	}
	return progress{done, total}, true
}

func (p *progress) add(other progress) {
	p.done += other.done
	p.total += other.total
}

func (p progress) text() v1alpha1.Progress {
	switch {
	case p.total == 0:
		return ""
	case p == progress{1, 1}:
		return progressAll
	}
	return v1alpha1.Progress(strconv.FormatInt(p.done, 10) + "/" + strconv.FormatInt(p.total, 10))
}

// isWork reports whether a node counts for progress by itself, rather than as the sum of others.
func isWork(node *v1alpha1.NodeStatus) bool {
	return node.Type == v1alpha1.NodeTypePod || node.Type == v1alpha1.NodeTypeSuspend
}

func progressOf(node *v1alpha1.NodeStatus) progress {
	if node.Type == v1alpha1.NodeTypeSkipped {
		return progress{}
	}
	value, valid := parseProgress(node.Progress)
	if !isWork(node) {
		return value
	}
	if !valid {
		value.total = 1
	}
	if node.Phase == v1alpha1.NodeSucceeded || node.Phase == v1alpha1.NodeSkipped {
		value.done = value.total
	}
	return value
}

func (p *pass) setProgress(id string, value progress) *v1alpha1.NodeStatus {
	node, text := p.node(id), value.text()
	if node.Progress == text {
		return node
	}
	return p.update(id, func(n *v1alpha1.NodeStatus) { n.Progress = text })
}

// usageOf sums the resources that some nodes have used.
func (p *pass) usageOf(ids []string) v1alpha1.ResourcesDuration {
	var sum v1alpha1.ResourcesDuration
	for _, id := range ids {
		if node := p.node(id); node != nil {
			sum = addUsage(sum, node.ResourcesDuration)
		}
	}
	return sum
}

// addUsage adds to sum in place.
func addUsage(sum, part v1alpha1.ResourcesDuration) v1alpha1.ResourcesDuration {
	if sum == nil {
		return maps.Clone(part)
	}
	for name, seconds := range part {
		sum[name] += seconds
	}
	return sum
}
