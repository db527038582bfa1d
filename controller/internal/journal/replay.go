package journal

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/podstate"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockstatus"
)

// Pages are those that a stored version lacks.
type Pages struct {
	// Last is the number of the journal that they belong to.
	Last Number

	count   int
	entries []entry
	held    map[string]lock.Request
}

// Read returns the pages that some of a workflow's pods have for a stored version.
func Read(wf *v1alpha1.Workflow, pods []podstate.Pod) Pages {
	open := Open(wf)
	pages := Pages{Last: open}
	for _, pod := range pods {
		var p page
		if text := pod.Annotations[Annotation]; text == "" || json.Unmarshal([]byte(text), &p) != nil || p.Journal < open {
			continue
		}
		pages.count, pages.Last = pages.count+1, max(pages.Last, p.Journal)
		for _, e := range p.Entries {
			if e.Node != nil && e.Node.ID != "" {
				pages.entries = append(pages.entries, e)
			}
		}
		held, _ := lockstatus.DecodeHeld(pod.Annotations[lockstatus.AnnotationHolds]) // A pod may hold nothing.
		for _, request := range held {
			// A node around the pod may go on after it has stopped.
			if !pod.Stopped() || request.Node != pod.Annotations[v1alpha1.AnnotationNodeID] {
				if pages.held == nil {
					pages.held = map[string]lock.Request{}
				}
				pages.held[request.Node] = request
			}
		}
	}
	return pages
}

// Empty reports whether the stored version lacks nothing.
func (p Pages) Empty() bool { return p.count == 0 }

// Locks returns what a stored version holds and waits for, with the grants that only pods record.
func (p Pages) Locks(wf *v1alpha1.Workflow) lockstatus.State {
	state, granted := lockstatus.Read(wf), maps.Clone(p.held)
	state.Waiting = slices.DeleteFunc(state.Waiting, func(request lock.Request) bool { return granted[request.Node].Claims != nil })
	for _, request := range state.Held {
		delete(granted, request.Node)
	}
	for _, node := range slices.Sorted(maps.Keys(granted)) {
		state.Held = append(state.Held, granted[node])
	}
	return state
}

// Replay returns a copy of a stored version that has the nodes and grants of the pages. The engine derives the rest
// again from the pods.
func Replay(wf *v1alpha1.Workflow, pages Pages) *v1alpha1.Workflow {
	next, stored := *wf, wf.Status.Nodes
	all := make(v1alpha1.Nodes, len(stored)+len(pages.entries))
	maps.Copy(all, stored)
	// This is the order of a loop's items and of a step's attempts.
	slices.SortStableFunc(pages.entries, func(a, b entry) int {
		return cmp.Or(len(a.Node.Name)-len(b.Node.Name), cmp.Compare(a.Node.Name, b.Node.Name))
	})
	children, linked := map[string][]string{}, map[string]bool{}
	for _, e := range pages.entries {
		node, known := *e.Node, all[e.Node.ID]
		if node.Children = nil; known != nil {
			node.Children = known.Children
		}
		if known == nil || stage(&node) > stage(known) {
			all[node.ID] = &node
		}
		if len(e.Parents) > 0 && !linked[node.ID] {
			linked[node.ID] = true
			for _, id := range e.Parents {
				children[id] = append(children[id], node.ID)
			}
		}
	}
	for id, added := range children {
		addChildren(all, id, added)
	}
	next.Status.Nodes = all
	state := pages.Locks(&next)
	replayed, _ := lockstatus.Write(&next, state.Held, state.Waiting)
	return replayed
}

// stage orders the states of one node, since pages have no order.
func stage(node *v1alpha1.NodeStatus) int {
	switch {
	case node.Phase.Finished():
		return 3
	case node.Type == v1alpha1.NodeTypeSkipped:
		return -1 // A placeholder of `argo resubmit --memoized`.
	case nodes.IsWaiter(node):
		return 0
	case node.Phase == v1alpha1.NodePending:
		return 1
	}
	return 2
}

func addChildren(all v1alpha1.Nodes, id string, children []string) {
	parent := all[id]
	if parent == nil {
		return
	}
	parent = new(*parent)
	// `argo retry` may leave the edge to a node that it removes.
	listed := sets.New(parent.Children...)
	parent.Children, all[id] = slices.Concat(parent.Children, slices.DeleteFunc(children, listed.Has)), parent
}
