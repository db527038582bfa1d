package flow

import (
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/admission"
	"sluice.dev/sluice/controller/internal/engine/body"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockspec"
)

// releaseRecheck is how soon a waiter that would be skipped looks again whether a release went to another.
const releaseRecheck = 100 * time.Millisecond

// locked advances a call whose template takes locks.
type locked struct {
	*walk

	call     *call
	parents  edges
	standing lock.Standing
	// runUnlocked advances the call as if it took none.
	runUnlocked func(c *call, node *v1alpha1.NodeStatus, parents edges) *v1alpha1.NodeStatus
}

func (l locked) advance(node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	c := l.call
	switch {
	case node == nil || node.Phase == v1alpha1.NodePending && (nodes.IsWaiter(node) || !l.standing.Granted && !l.bodies.Started(node)):
		return l.acquire(node)
	case c.Locks.ReleaseDuringBackoff && c.Retries() && l.betweenAttempts(node):
		return l.reacquire(node)
	case l.standing.Granted:
		return l.hold(node)
	}
	// It has begun without a grant, as after `argo retry`.
	thaw := l.admission.Freeze(l.standing)
	node = l.runUnlocked(c, node, noEdges)
	if thaw(); !node.Phase.Finished() {
		l.admission.Hold(admission.RequestOf(&c.Call, node.StartedAt.Time))
		if node.Type != v1alpha1.NodeTypePod && !node.Type.RunsInAgent() && l.standing.Blocked() {
			node = l.markWaiting(node)
		}
	}
	return node
}

// hold runs a call that has been granted its locks.
func (l locked) hold(node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	c, stored := l.call, l.Nodes.Stored(l.call.ID)
	if node != nil && nodes.IsWaiter(node) {
		node = l.Nodes.Update(c.ID, func(n *v1alpha1.NodeStatus) {
			n.SynchronizationStatus, n.Message, n.LockAcquiredAt.Time = nil, "", l.Now
			if n.Phase == v1alpha1.NodePending {
				// Argo fills this in before the cache is consulted.
				n.MemoizationStatus = nil
			}
		})
	}
	justGranted, repeated := stored == nil || nodes.IsWaiter(stored), l.admission.Repeated()
	node = l.runUnlocked(c, node, l.parents)
	request := admission.RequestOf(&c.Call, node.StartedAt.Time)
	switch r, retries := c.inner.(*retry); {
	case node.Phase.Finished() && (justGranted || l.admission.Repeated() > repeated):
		l.admission.Repeat(request)
	case node.Phase.Finished():
	case c.Locks.ReleaseDuringBackoff && retries && r.backingOff:
	default:
		l.admission.HoldFor(&c.Call, request)
	}
	return node
}

// acquire handles a call that has not begun. Its node is nil, or Pending.
func (l locked) acquire(node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	c, since := l.call, l.Now
	if node != nil {
		if !node.StartedAt.IsZero() {
			since = node.StartedAt.Time
		}
		if cause := l.causeToLeave(node, since); !cause.None() {
			return l.Nodes.Finish(c.ID, v1alpha1.NodeFailed, cause)
		}
	}
	// A node that is not marked as a waiter is counted as active, so the room that it takes is its own.
	hasRoom := node != nil && !nodes.IsWaiter(node) || l.admission.HasRoom(c.Boundary)
	switch {
	case !hasRoom || !l.admission.MayStart():
		return node
	case l.standing.Granted:
		return l.hold(node)
	case l.standing == lock.Standing{} && node == nil && mayWaitLater(c) && l.admission.Defers(&c.Call, c.Def.Members == nil):
		return nil
	case l.standing == lock.Standing{} && (node == nil || nodes.IsWaiter(node)):
		l.admission.Ask(&c.Call, since)
		return node
	case node == nil:
		node = l.create(c, c.nodeType(), l.parents)
		l.Reached(c.TimeoutAt(node))
	}
	if phase, cause := PolicyEnding(l.State, c.ID, c.Locks.Policy); phase != "" {
		l.admission.Repeat(admission.RequestOf(&c.Call, since))
		return l.Nodes.Finish(c.ID, phase, cause)
	}
	l.admission.Wait(&c.Call, l.standing, since)
	return l.markWaiting(node)
}

// mayWaitLater reports whether no time counts from the start of a call's wait, and no policy acts then.
func mayWaitLater(c *call) bool {
	policy := c.Locks.Policy
	return policy.Timeout == 0 && policy.WhenBusy == lockspec.Wait && c.Timeout == 0 && c.PendingTimeout == 0
}

// causeToLeave says why a waiter must fail now.
func (l locked) causeToLeave(node *v1alpha1.NodeStatus, since time.Time) nodes.Cause {
	c := l.call
	switch cause := l.Halt(c.OnExit); {
	case !cause.None():
		return cause
	case !c.Hook && l.failsFast(c.Boundary):
		return failFast
	case l.Reached(c.TimeoutAt(node)):
		return body.Timeout
	case nodes.IsWaiter(node) && l.admission.TimedOut(c.Locks.Policy, l.standing, since):
		return WaitTimeout(c.Locks.Policy, lock.Name(node.SynchronizationStatus.Waiting))
	}
	return nodes.Cause{}
}

func (l locked) betweenAttempts(node *v1alpha1.NodeStatus) bool {
	attempts := l.Nodes.Attempts(node)
	if len(attempts) == 0 {
		return false
	}
	// A pod that fails now may be tried again at once, under the same grant.
	last := attempts[len(attempts)-1]
	return last.Phase.Finished() && (!l.Nodes.Ended(last.ID) || !l.standing.Granted)
}

// reacquire handles a retry that gave its locks back for a back-off.
func (l locked) reacquire(node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	c, attempts := l.call, l.Nodes.Attempts(node)
	last := attempts[len(attempts)-1]
	next, decided := c.inner.(*retry).judge(l.walk, c, last, len(attempts))
	if !decided {
		l.admission.Incomplete()
		return node
	}
	if next.phase != "" || l.Now.Before(next.retryAt) || l.failsFast(c.Boundary) {
		return l.runUnlocked(c, node, noEdges)
	}
	since := last.FinishedAt.Add(next.wait)
	switch {
	case nodes.IsWaiter(node) && l.admission.TimedOut(c.Locks.Policy, l.standing, since):
		return finishRetry(l.walk, c, last, v1alpha1.NodeFailed, WaitTimeout(c.Locks.Policy, lock.Name(node.SynchronizationStatus.Waiting)))
	case !l.admission.HasRoom(c.Boundary) || !l.admission.MayStart():
		return node
	case l.standing.Granted:
		return l.hold(l.Nodes.Update(c.ID, func(n *v1alpha1.NodeStatus) { n.LockAcquiredAt.Time = l.Now }))
	case l.standing == lock.Standing{}:
		l.admission.Ask(&c.Call, since)
		return node
	}
	l.admission.Wait(&c.Call, l.standing, since)
	return l.markWaiting(node)
}

// markWaiting shows a node as a waiter. It is rewritten only when the cause changes.
func (l locked) markWaiting(node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	message, blockedBy := WaitingMessage(l.standing), l.standing.BlockedBy
	if nodes.IsWaiter(node) && (blockedBy == "" || message == "" || message == node.Message) {
		return node
	}
	if blockedBy == "" {
		blockedBy = l.call.Locks.Claims[0].Lock
	}
	return l.Nodes.Update(node.ID, func(n *v1alpha1.NodeStatus) {
		n.SynchronizationStatus, n.Message = &v1alpha1.NodeSynchronizationStatus{Waiting: string(blockedBy)}, message
		if n.StartedAt.IsZero() {
			n.StartedAt.Time = l.Now
		}
	})
}

// WaitTimeout is the cause for a waiter that has waited for longer than its policy allows.
func WaitTimeout(policy lockspec.Policy, name lock.Name) nodes.Cause {
	return notAcquired("Timed out after " + policy.Timeout.String() + " waiting for " + string(name) + " lock")
}

// PolicyEnding gives the phase in which a lock policy ends a waiter, if one does.
func PolicyEnding(s *pass.State, node string, policy lockspec.Policy) (v1alpha1.NodePhase, nodes.Cause) {
	switch standing := s.Locks.Of(node); {
	case standing.ReplacedBy != "":
		return v1alpha1.NodeFailed, notAcquired("Replaced by workflow " + standing.ReplacedBy)
	case !standing.Busy || policy.WhenBusy != lockspec.Skip:
	case s.Locks.BehindRelease[node]:
		s.WakeAt(s.Now.Add(releaseRecheck))
	default:
		return v1alpha1.NodeSkipped, notAcquired("Skipped because " + string(standing.BlockedBy) + " lock is taken")
	}
	return "", nodes.Cause{}
}

func notAcquired(message string) nodes.Cause {
	return nodes.Cause{Reason: v1alpha1.NodeReasonLockNotAcquired, Message: message}
}

// WaitingMessage is what a waiter shows. It is empty while the ledger has not said.
func WaitingMessage(standing lock.Standing) string {
	if standing.Deadlock == "" {
		return standing.Message
	}
	return DeadlockMessage(standing.Deadlock) + ". " + standing.Message
}

// DeadlockMessage tells of a wait for these locks that can never end. It is empty for none.
func DeadlockMessage(locks string) string {
	if locks == "" {
		return ""
	}
	return "Deadlock: this wait can never end, because of " + locks
}
