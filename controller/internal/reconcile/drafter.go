package reconcile

import (
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/journal"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/podstate"
)

// drafter lets the routine plans of a large workflow take effect without a write.
type drafter struct {
	pods  Pods
	locks *locks.Keeper
	pace  pace
}

// replay makes a draft of what the pods have beyond a version that was just decoded.
func (d drafter) replay(s *subject, stored *v1alpha1.Workflow) {
	if s.replayed {
		return
	}
	s.replayed, s.pods = true, append(s.pods, d.pods.Unshelve(s.key)...)
	var owned []podstate.Pod
	for _, pod := range s.pods {
		if pod.Owner == stored.UID && !pod.Stored {
			owned = append(owned, pod.Pod)
		}
	}
	if pages := journal.Read(stored, owned); !pages.Empty() && s.document.MalformedStatus == nil {
		s.draft = &draft{workflow: journal.Replay(stored, pages), journal: journal.Writer{Number: pages.Last}, journaled: true, due: true}
	}
}

// take makes a decision's version the draft, if it need not be stored yet. It returns the pages for the new pods.
func (d drafter) take(s *subject, before *v1alpha1.Workflow, next decision) (pages map[string]string, taken bool) {
	plan, current := next.Plan, s.draft
	if current == nil {
		current = &draft{workflow: before, journal: journal.Writer{Number: journal.Open(before)}}
	}
	switch {
	case !s.footprint.equals(next.footprint), s.draft == nil && plan.Workflow == before:
		return nil, false
	case s.settings.Pod.NoFinalizer, len(s.attempts.Refusals()) > 0, slices.ContainsFunc(s.pods, isLeaving):
		return nil, false
	case s.evicted && len(plan.Start) == 0:
		return nil, false // No pod would keep this progress from being lost again and again.
	case !current.hasRoomFor(plan) || !journal.Covers(plan, next.pods, s.footprint.held) || !d.pace.mayWait(s, before):
		return nil, false
	}
	if pages, taken = current.journal.Add(plan, next.pods); !taken {
		return nil, false
	}
	current.advance(plan)
	s.draft, s.footprint, current.journaled = current, next.footprint, current.journaled || len(pages) > 0
	d.locks.Settle(before.UID, true)
	for _, pod := range s.pods {
		if node := plan.Workflow.Status.Nodes[pod.Node]; pod.Owner == before.UID && node != nil && node.Phase.Finished() && pod.Stopped() {
			d.pods.Shelve(pod)
		}
	}
	return pages, true
}

// isLeaving reports whether somebody waits for a pod's finalizer to go, or has removed it.
func isLeaving(pod pods.Tracked) bool {
	return pod.DeletionTimestamp != nil || pod.Gone || pod.LeftWatch
}

// recycle gives the engine back the nodes of a version that the draft has moved on from.
func (drafter) recycle(s *subject, before *v1alpha1.Workflow) {
	if old := before.Status.Nodes; !nodes.Same(old, s.document.Workflow.Status.Nodes) && !nodes.Same(old, s.draft.workflow.Status.Nodes) {
		s.memory.Recycle(before)
	}
}
