package nodes

import (
	"maps"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
)

// Outbound returns the nodes from which execution goes on after the given ones, each once.
func (t *Table) Outbound(ids ...string) []string {
	var leaves []string
	seen, stack := map[string]bool{}, slices.Clone(ids)
	for slices.Reverse(stack); len(stack) > 0; {
		node := t.next[stack[len(stack)-1]]
		if stack = stack[:len(stack)-1]; node == nil || seen[node.ID] {
			continue
		}
		seen[node.ID] = true
		next := node.OutboundNodes
		switch {
		case node.Type == v1alpha1.NodeTypeTaskGroup:
			next = node.Children
		case node.Type == v1alpha1.NodeTypePod || node.Type == v1alpha1.NodeTypeContainer:
			next = t.withinSet(node)
		case node.Type == v1alpha1.NodeTypeRetry && len(node.Children) > 0:
			if last := t.next[node.Children[len(node.Children)-1]]; last != nil && last.NodeFlag != nil {
				node, next = last, nil
			}
		}
		if len(next) == 0 {
			leaves = append(leaves, node.ID)
		}
		for _, id := range slices.Backward(next) {
			stack = append(stack, id)
		}
	}
	return leaves
}

// Attempts returns the attempts of a retry node, in order.
func (t *Table) Attempts(node *v1alpha1.NodeStatus) []*v1alpha1.NodeStatus {
	var attempts []*v1alpha1.NodeStatus
	prefix := node.Name + "("
	for _, id := range node.Children {
		if child := t.next[id]; child != nil && IsAttempt(child) && strings.HasPrefix(child.Name, prefix) {
			attempts = append(attempts, child)
		}
	}
	return attempts
}

// UsageOf sums the resources that some nodes have used.
func (t *Table) UsageOf(ids []string) v1alpha1.ResourcesDuration {
	var sum v1alpha1.ResourcesDuration
	for _, id := range ids {
		if node := t.next[id]; node != nil {
			sum = AddUsage(sum, node.ResourcesDuration)
		}
	}
	return sum
}

// AddUsage adds to sum in place.
func AddUsage(sum, part v1alpha1.ResourcesDuration) v1alpha1.ResourcesDuration {
	if sum == nil {
		return maps.Clone(part)
	}
	for name, seconds := range part {
		sum[name] += seconds
	}
	return sum
}
