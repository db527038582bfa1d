package journal

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/podstate"
	"sluice.dev/sluice/internal/lock"
)

const (
	// maxPageNodes and maxPageBytes keep a pod small. Storing the status is then the cheaper way.
	maxPageNodes = 64
	maxPageBytes = 32 << 10
)

// Writer makes the pages of one journal.
type Writer struct {
	Number Number

	// owed has the parents of each node that must be on a page before a pod may rest on it.
	owed map[string][]string
	// decided holds those of them that are no waiters. A replay might decide otherwise, so the next pod takes them all.
	decided map[string]struct{}
}

// Covers reports whether pages and pods can tell all that a plan changes. Pods are by node ID, and held is what the
// workflow held before the plan.
func Covers(plan *pass.Plan, pods map[string]podstate.Pod, held []lock.Request) bool {
	if !plan.Routine || slices.ContainsFunc(plan.Changes, func(c nodes.Change) bool { return !replayable(c.After, pods[c.After.ID]) }) {
		return false
	}
	// A replay restores the holdings that were given up, and only a node that has finished is sure not to use them.
	return !slices.ContainsFunc(plan.Dropped(held), func(request lock.Request) bool {
		node := plan.Workflow.Status.Nodes[request.Node]
		return node == nil || !node.Phase.Finished()
	})
}

func replayable(node *v1alpha1.NodeStatus, pod podstate.Pod) bool {
	if node.Daemoned != nil || node.PodIP != "" || node.RestartingPodUID != "" {
		return false
	}
	switch node.Type {
	case v1alpha1.NodeTypePod:
		return pod.Pod == nil || node.Reason == "" && slices.Contains(pod.Finalizers, v1alpha1.FinalizerPodStatus)
	case v1alpha1.NodeTypeSkipped, v1alpha1.NodeTypeSuspend:
		return true
	case v1alpha1.NodeTypeSteps, v1alpha1.NodeTypeStepGroup, v1alpha1.NodeTypeDAG, v1alpha1.NodeTypeTaskGroup, v1alpha1.NodeTypeRetry:
		// Success follows from the nodes within. Any other end may hang on the time, the config or a cache.
		return !node.Phase.Finished() || node.Phase == v1alpha1.NodeSucceeded && node.MemoizationStatus == nil
	default:
		return false
	}
}

// Add takes in a plan that the journal covers, and returns the page for each pod that it starts, by node ID. It
// reports false if one does not fit. The plan must then be stored.
func (w *Writer) Add(plan *pass.Plan, pods map[string]podstate.Pod) (pages map[string]string, fits bool) {
	if w.owed == nil {
		w.owed, w.decided = map[string][]string{}, map[string]struct{}{}
	}
	for _, change := range plan.Changes {
		w.note(change, pods[change.After.ID].Pod != nil)
	}
	all, pages := plan.Workflow.Status.Nodes, make(map[string]string, len(plan.Start))
	if len(plan.Start) == 0 {
		return nil, true
	}
	// Any of the creations may fail, so no page relies on another of the same plan.
	paid := map[string]bool{}
	needs := make([]map[string]bool, len(plan.Start))
	for i, request := range plan.Start {
		if needs[i] = map[string]bool{}; all[request.Node.ID] == nil || !w.gather(needs[i], request.Node.ID) {
			return nil, false
		}
		maps.Copy(paid, needs[i])
	}
	for id := range w.decided {
		if !paid[id] && !w.gather(needs[0], id) {
			return nil, false
		}
	}
	maps.Copy(paid, needs[0])
	for i, request := range plan.Start {
		if pages[request.Node.ID] = w.encode(all, needs[i]); len(pages[request.Node.ID]) > maxPageBytes {
			return nil, false
		}
	}
	for id := range paid {
		delete(w.owed, id)
	}
	clear(w.decided)
	return pages, true
}

func (w *Writer) note(change nodes.Change, hasPod bool) {
	node := change.After
	switch {
	case change.Before == nil:
		w.owed[node.ID] = change.Parents
	case nodes.IsWaiter(change.Before) && !nodes.IsWaiter(node), change.Before.Type != node.Type, isLeaf(node) && !hasPod && change.EnteredPhase():
		if _, owed := w.owed[node.ID]; !owed {
			w.owed[node.ID] = nil
		}
	default:
		return
	}
	if !nodes.IsWaiter(node) {
		w.decided[node.ID] = struct{}{}
	}
}

func isLeaf(node *v1alpha1.NodeStatus) bool {
	return node.Type == v1alpha1.NodeTypePod || node.Type == v1alpha1.NodeTypeSuspend || node.Type == v1alpha1.NodeTypeSkipped
}

// gather adds a node and those before it, as far as they are owed. It reports whether they fit one page.
func (w *Writer) gather(ids map[string]bool, id string) bool {
	parents, owed := w.owed[id]
	if !owed || ids[id] {
		return true
	}
	ids[id] = true
	return len(ids) <= maxPageNodes && !slices.ContainsFunc(parents, func(parent string) bool { return !w.gather(ids, parent) })
}

func (w *Writer) encode(all v1alpha1.Nodes, ids map[string]bool) string {
	p := page{Journal: w.Number}
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		node := *all[id]
		if node.Children = nil; !isLeaf(&node) && node.Phase.Finished() {
			// The replay ends it again, and so walks through the nodes within.
			node.Phase, node.FinishedAt, node.Outputs, node.OutboundNodes = v1alpha1.NodeRunning, metav1.Time{}, nil, nil
		}
		p.Entries = append(p.Entries, entry{&node, w.owed[id]})
	}
	text, _ := json.Marshal(p) // Nodes that were decoded or made by the engine always encode.
	return string(text)
}
