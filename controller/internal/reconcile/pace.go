package reconcile

import (
	"time"

	"sluice.dev/sluice/api/v1alpha1"
)

// nodesPerFlushDelay is how many nodes double the flush delay, since the write grows with them.
const nodesPerFlushDelay = 500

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
