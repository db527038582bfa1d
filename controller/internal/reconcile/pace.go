package reconcile

import (
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
)

const (
	// nodesPerFlushDelay is how many nodes double the flush delay, since the write grows with them.
	nodesPerFlushDelay = 500
	// A pass looks at every active pod, so from widePods on their changes are gathered, for gatherPerPod each.
	widePods     = 500
	gatherPerPod = 100 * time.Microsecond
)

// pace says how long a version may go unstored.
type pace struct {
	now        func() time.Time
	flushDelay time.Duration
}

// mayWait reports whether a version that follows wf may be left to a later pass, and asks for that pass.
func (p pace) mayWait(s *subject, wf *v1alpha1.Workflow) bool {
	now := p.now()
	if s.flushAt.IsZero() {
		s.flushAt = now.Add(p.flushDelay + p.flushDelay*time.Duration(len(wf.Status.Nodes))/nodesPerFlushDelay)
	}
	if !now.Before(s.flushAt) {
		return false
	}
	s.result.requeueBy(s.flushAt)
	return true
}

// gatherTime returns how long a change of a pod may wait for the pass after this plan. It is zero if a pod's end
// could free a slot, a place or a quota, or is awaited by a stop.
func gatherTime(s *subject, plan *pass.Plan) time.Duration {
	if plan.ActivePods < widePods || plan.Crowded || s.record.ShuttingDown ||
		len(plan.Demand.Requests)+len(plan.Stop)+len(s.attempts.Refusals()) > 0 {
		return 0
	}
	return time.Duration(plan.ActivePods) * gatherPerPod
}
