package nodes

import (
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
)

// A node's daemoned field has three states. It is nil until a daemon is first ready, and once the node has finished.
// It is true while the daemon serves, and false while it is being stopped or retried.

// IsDaemoned reports whether a node is a daemon that serves, or the retry node of one.
func IsDaemoned(node *v1alpha1.NodeStatus) bool {
	return node.Daemoned != nil && *node.Daemoned && node.Phase == v1alpha1.NodeRunning
}

// IsDaemonDown reports whether a daemon that has served is being stopped or retried.
func IsDaemonDown(node *v1alpha1.NodeStatus) bool { return isDaemon(node) && !IsDaemoned(node) }

func isDaemon(node *v1alpha1.NodeStatus) bool { return node.Daemoned != nil && !node.Phase.Finished() }

// IsSettled reports whether a node's dependants may start.
func IsSettled(node *v1alpha1.NodeStatus) bool { return node.Phase.Finished() || IsDaemoned(node) }

// AnyDaemon reports whether an unfinished node has served as a daemon.
func (c *Counts) AnyDaemon() bool { return len(c.daemons) > 0 }

// Daemons returns the daemons that serve directly within a steps or DAG node, by ID. An empty boundary is the workflow.
func (t *Table) Daemons(boundary string) []*v1alpha1.NodeStatus {
	var ids []string
	for id := range t.daemons {
		if node := t.next[id]; node.BoundaryID == boundary && IsDaemoned(node) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	daemons := make([]*v1alpha1.NodeStatus, len(ids))
	for i, id := range ids {
		daemons[i] = t.next[id]
	}
	return daemons
}

// IPOf returns the address at which a step last served as a daemon. It is empty if the step never has.
func (t *Table) IPOf(node *v1alpha1.NodeStatus) string {
	if node.Type == v1alpha1.NodeTypeRetry {
		for _, attempt := range slices.Backward(t.Attempts(node)) {
			if attempt.PodIP != "" {
				return attempt.PodIP
			}
		}
	}
	return node.PodIP
}
