package flow

import (
	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/internal/lockspec"
)

const (
	// windowedItems is the size above which a loop does not queue all its items at once.
	windowedItems = 500
	// leastQueued is how many items such a loop keeps in the queue, unless more of them run.
	leastQueued = 64
)

// window counts the items of a loop that wait for a lock. A large loop whose items all wait alike queues only
// the next few, so that a pass costs what is under way. The rest would stand right behind those.
type window struct {
	queued, running int
	// last is the node of the last queued item, if it has one yet.
	last *v1alpha1.NodeStatus
}

func (q *window) add(item *call, node *v1alpha1.NodeStatus) {
	switch {
	case item.Settings != nil && (node == nil || nodes.IsWaiter(node)) && waitsAlike(item):
		q.queued, q.last = q.queued+1, node
	case node != nil && !node.Phase.Finished():
		q.running++
	}
}

// waitsAlike reports whether it makes no difference when the later items of this one's loop begin to wait. They must
// want the same locks, and nothing may count from, or happen at, the start of their wait.
func waitsAlike(item *call) bool {
	_, exits := item.Step.Hooks[v1alpha1.ExitHook]
	policy := item.Locks.Policy
	return item.FixedLocks && policy.Timeout == 0 && policy.WhenBusy == lockspec.Wait && item.Timeout == 0 && item.PendingTimeout == 0 &&
		(len(item.Step.Hooks) == 0 || len(item.Step.Hooks) == 1 && exits) && !scope.ComputesTarget(item.Step)
}

// low reports whether items must be added. They are added until the window is full, so that this is seldom.
func (q *window) low() bool  { return q.queued <= max(leastQueued, q.running) }
func (q *window) full() bool { return q.queued >= 2*max(leastQueued, q.running) }

// countBehind lets the queue's length and the progress show the items that are still outside the window.
func (q *window) countBehind(w *walk, items int, all *tally) {
	if q.last == nil || items == 0 {
		return
	}
	w.admission.StandBehind(q.last.ID, items)
	work := int64(items) * progressOf(q.last).Total
	all.progress.Total += work
	w.WorkToCome += work
}
