package nodes

import (
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
)

// Containers returns the nodes of a pod's container set, each after those that it depends on. A plain pod has none.
func (t *Table) Containers(pod *v1alpha1.NodeStatus) []*v1alpha1.NodeStatus {
	if len(pod.Children) == 0 {
		return nil
	}
	var order []*v1alpha1.NodeStatus
	seen := map[string]bool{}
	var visit func(parent *v1alpha1.NodeStatus)
	visit = func(parent *v1alpha1.NodeStatus) {
		for _, id := range slices.Backward(parent.Children) {
			if child := t.next[id]; isContainerOf(pod.ID, child) && !seen[id] {
				seen[id] = true
				visit(child)
				order = append(order, child)
			}
		}
	}
	visit(pod)
	slices.Reverse(order)
	return order
}

func isContainerOf(pod string, node *v1alpha1.NodeStatus) bool {
	return node != nil && node.Type == v1alpha1.NodeTypeContainer && node.BoundaryID == pod
}

// withinSet returns what follows a pod or container node inside its container set: containers, and the pod's hooks.
func (t *Table) withinSet(node *v1alpha1.NodeStatus) (next []string) {
	pod := node.ID
	if node.Type == v1alpha1.NodeTypeContainer {
		pod = node.BoundaryID
	}
	isSet := false
	for _, id := range node.Children {
		child := t.next[id]
		if isContainerOf(pod, child) {
			isSet, next = true, append(next, id)
		} else if child != nil && IsHook(child) && strings.HasPrefix(child.Name, node.Name+".") {
			next = append(next, id)
		}
	}
	if !isSet {
		return nil
	}
	return next
}
