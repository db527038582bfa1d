package nodes

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
)

// Counts are the figures over all nodes. Each change of a node keeps them current.
type Counts struct {
	budget

	progress   Progress
	activePods int64
	// active and failed count the children of each steps or DAG node.
	active, failed map[string]int64
	runningPods    map[string]int64
	// daemons holds the unfinished nodes that have served as daemons.
	daemons map[string]int64
	// unsynced holds the nodes that Argo finished before it had read their outputs.
	unsynced map[string]int64
	// awaited counts the waiters by the lock that they name.
	awaited map[string]int64
}

// Progress sums up the nodes that do work themselves.
func (c *Counts) Progress() Progress { return c.progress }

// ActivePods counts the unfinished pod, http and plugin nodes that do not wait for a lock.
func (c *Counts) ActivePods() int64 { return c.activePods }

// ActiveChildren counts the children of a steps or DAG node that use up its parallelism.
func (c *Counts) ActiveChildren(boundary string) int64 { return c.active[boundary] }

// HasFailedChild reports whether a step or task of a steps or DAG node has failed for good.
func (c *Counts) HasFailedChild(boundary string) bool { return c.failed[boundary] > 0 }

// RunningPods lists the pod nodes in the phase Running, in no order.
func (c *Counts) RunningPods() []string { return slices.Collect(maps.Keys(c.runningPods)) }

// AnyPodRunning reports whether RunningPods would list any.
func (c *Counts) AnyPodRunning() bool { return len(c.runningPods) > 0 }

// Unsynced lists the nodes that Argo finished before it had read their outputs.
func (c *Counts) Unsynced() []string { return slices.Sorted(maps.Keys(c.unsynced)) }

// Awaited yields each lock that nodes wait for, with their number, in no order.
func (c *Counts) Awaited() iter.Seq2[string, int64] { return maps.All(c.awaited) }

// detach makes the counts safe to change without touching those that they were copied from.
func (c *Counts) detach() {
	for _, counts := range []*map[string]int64{&c.active, &c.failed, &c.runningPods, &c.daemons, &c.unsynced, &c.awaited} {
		if *counts = maps.Clone(*counts); *counts == nil {
			*counts = map[string]int64{}
		}
	}
}

// count adds a node, or with a sign of -1 takes it away.
func (c *Counts) count(node *v1alpha1.NodeStatus, sign int64) {
	add := func(counts map[string]int64, key string) {
		if counts[key] += sign; counts[key] == 0 {
			delete(counts, key)
		}
	}
	if isWork(node) {
		part := ProgressOf(node)
		c.progress.Add(Progress{Done: sign * part.Done, Total: sign * part.Total})
	}
	if node.Reason == v1alpha1.NodeReasonLimitExceeded {
		c.Exceed(node.Name, cmp.Or(node.Note, node.Message, string(node.Reason)))
	}
	if synced := node.TaskResultSynced; synced != nil && !*synced && node.Phase.Finished() {
		add(c.unsynced, node.ID)
	}
	if isDaemon(node) {
		add(c.daemons, node.ID)
	}
	switch {
	case node.Phase.Unsuccessful():
		if !IsAttempt(node) && !IsHook(node) {
			add(c.failed, node.BoundaryID)
		}
	case node.Phase.Finished():
	case IsWaiter(node):
		add(c.awaited, node.SynchronizationStatus.Waiting)
	case node.Type.RunsInAgent():
		c.activePods += sign
		add(c.active, node.BoundaryID)
	case node.Type == v1alpha1.NodeTypePod:
		c.activePods += sign
		add(c.active, node.BoundaryID)
		if node.Phase == v1alpha1.NodeRunning {
			add(c.runningPods, node.ID)
		}
	case node.Type == v1alpha1.NodeTypeSteps || node.Type == v1alpha1.NodeTypeDAG:
		add(c.active, node.BoundaryID)
	}
}
