package engine

import (
	"sluice.dev/sluice/api/v1alpha1"
)

// census holds the counts over all nodes. One scan starts it, and each change of a node keeps it current.
type census struct {
	progress progress
	// activePods are the unfinished pod nodes that do not wait for a lock.
	activePods  int64
	runningPods int
	// active and failed count the children of each steps or DAG node.
	active map[string]int64
	failed map[string]int64
	excess excess
	// podless lists the pod nodes that the snapshot has as running and without a pod.
	podless []string
	// unsynced lists the nodes that Argo finished before it had read their outputs.
	unsynced []string
}

func (p *pass) takeCensus() {
	p.census.active, p.census.failed = map[string]int64{}, map[string]int64{}
	for id, node := range p.wf.Status.Nodes {
		p.census.count(node, 1)
		if synced := node.TaskResultSynced; synced != nil && !*synced && node.Phase.Finished() {
			p.census.unsynced = append(p.census.unsynced, id)
		}
		if node.Phase != v1alpha1.NodeRunning || node.Type != v1alpha1.NodeTypePod {
			continue
		}
		if _, exists := p.Pods[id]; !exists {
			p.census.podless = append(p.census.podless, id)
		}
	}
}

// count adds a node, or with a sign of -1 takes it away.
func (c *census) count(node *v1alpha1.NodeStatus, sign int64) {
	if isWork(node) {
		part := progressOf(node)
		c.progress.add(progress{done: sign * part.done, total: sign * part.total})
	}
	switch {
	case node.Phase == v1alpha1.NodeSucceeded:
	case node.Phase.Unsuccessful():
		if !isAttempt(node) && !isHook(node) {
			c.failed[node.BoundaryID] += sign
		}
		c.excess.note(node)
	case node.Phase.Finished() || isParked(node):
	case node.Type == v1alpha1.NodeTypePod:
		c.excess.note(node)
		c.activePods += sign
		c.active[node.BoundaryID] += sign
		if node.Phase == v1alpha1.NodeRunning {
			c.runningPods += int(sign)
		}
	case node.Type == v1alpha1.NodeTypeSteps || node.Type == v1alpha1.NodeTypeDAG:
		c.active[node.BoundaryID] += sign
	}
}
