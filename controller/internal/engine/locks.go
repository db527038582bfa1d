package engine

import (
	"strings"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/lockspec"
)

// runLocked runs a call whose template takes locks.
func (p *pass) runLocked(c *call, node *v1alpha1.NodeStatus, parents edges) *v1alpha1.NodeStatus {
	standing := p.Locks.Standing(c.id)
	if node == nil || node.Phase == v1alpha1.NodePending && (isParked(node) || !standing.Granted && !p.hasPod(node)) {
		return p.acquire(c, node, parents, standing)
	}
	if c.locks.ReleaseDuringBackoff && c.retry != nil && p.betweenAttempts(node) {
		return p.reacquire(c, node, standing)
	}
	if standing.Granted {
		return p.runHolding(c, p.unpark(node), parents)
	}
	// It has begun without a grant, as after `argo retry`. What runs goes on, but nothing new starts.
	if node = p.runFrozen(c, node); !node.Phase.Finished() {
		p.demand.ask(p.request(c, node.StartedAt.Time))
		p.demand.note(standing)
		if node.Type != v1alpha1.NodeTypePod && standing.Message != "" {
			node = p.park(c, node, standing)
		}
	}
	return node
}

func (p *pass) hasPod(node *v1alpha1.NodeStatus) bool {
	_, exists := p.podOf(node)
	return exists
}

func (p *pass) runFrozen(c *call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	p.frozen++
	defer func() { p.frozen-- }()
	return p.runBody(c, node, noEdges)
}

func (p *pass) runHolding(c *call, node *v1alpha1.NodeStatus, parents edges) *v1alpha1.NodeStatus {
	stored := p.Workflow.Status.Nodes[c.id]
	fresh, lingering := stored == nil || isParked(stored), p.demand.lingering
	node = p.runBody(c, node, parents)
	request := p.request(c, node.StartedAt.Time)
	switch {
	case node.Phase.Finished() && (fresh || p.demand.lingering > lingering):
		p.linger(request)
	case node.Phase.Finished():
	case c.locks.ReleaseDuringBackoff && strings.HasPrefix(node.Message, prefixBackoff):
	default:
		p.demand.ask(request)
	}
	return node
}

// linger keeps asking, for one more pass, for a node that has finished on the strength of its standing.
// If this plan is dropped, the next pass must find the same standing to reach the same end.
func (p *pass) linger(request semaphore.Request) {
	p.demand.requests = append(p.demand.requests, request)
	p.demand.lingering++
	p.wakeAt(p.Now)
}

// acquire handles a call that has not begun. Its node is nil, or Pending.
func (p *pass) acquire(c *call, node *v1alpha1.NodeStatus, parents edges, standing Standing) *v1alpha1.NodeStatus {
	since := p.Now
	if node != nil {
		if !node.StartedAt.IsZero() {
			since = node.StartedAt.Time
		}
		if reason := p.reasonToLeave(c, node, standing, since); reason != "" {
			return p.finish(c.id, v1alpha1.NodeFailed, reason)
		}
	}
	// A node that is not parked yet is counted as active, so the room that it takes is its own.
	hasRoom := node != nil && !isParked(node) || p.hasRoom(c.boundary, 0, 0)
	switch {
	case !hasRoom || p.frozen > 0 || p.suspended():
		return node
	case standing.Granted:
		return p.runHolding(c, p.unpark(node), parents)
	case standing == Standing{} && (node == nil || isParked(node)):
		p.askFirstTime(c, since)
		return node
	}
	if node == nil {
		node = p.create(p.newNode(c, c.nodeType()), parents())
	}
	if phase, message := policyEnding(c.locks.Policy, standing); phase != "" {
		p.linger(p.request(c, since))
		return p.finish(c.id, phase, message)
	}
	return p.wait(c, node, standing, since)
}

// reacquire handles a retry that gave its locks back for a back-off.
func (p *pass) reacquire(c *call, node *v1alpha1.NodeStatus, standing Standing) *v1alpha1.NodeStatus {
	attempts := p.attemptsOf(node)
	last := attempts[len(attempts)-1]
	next := p.judgeAttempt(c, last, len(attempts))
	if next.phase != "" || p.Now.Before(next.retryAt) || p.failsFast(c.boundary) {
		return p.runBody(c, node, noEdges)
	}
	since := latest(next.retryAt, last.FinishedAt.Time)
	switch {
	case isParked(node) && p.waitedTooLong(c.locks.Policy, standing, since):
		return p.finishRetry(c, last, v1alpha1.NodeFailed, waitTimeoutMessage(c.locks.Policy, node.SynchronizationStatus.Waiting))
	case !p.hasRoom(c.boundary, 0, 0) || p.frozen > 0 || p.suspended():
		return node
	case standing.Granted:
		return p.runHolding(c, p.unpark(node), noEdges)
	case standing == Standing{}:
		p.askFirstTime(c, since)
		return node
	}
	return p.wait(c, node, standing, since)
}

func (p *pass) betweenAttempts(node *v1alpha1.NodeStatus) bool {
	attempts := p.attemptsOf(node)
	if len(attempts) == 0 {
		return false
	}
	last := attempts[len(attempts)-1]
	if !last.Phase.Finished() {
		return false
	}
	// A pod that fails now may be tried again at once, under the same grant.
	return !p.ended[last.ID] || !p.Locks.Standing(node.ID).Granted
}

// reasonToLeave says why a waiter must fail now, or is empty.
func (p *pass) reasonToLeave(c *call, node *v1alpha1.NodeStatus, standing Standing, since time.Time) string {
	switch reason := p.halt(c); {
	case reason != "":
		return reason
	case !c.hook && p.failsFast(c.boundary):
		return messageFailFast
	case !node.StartedAt.IsZero() && p.timedOut(c, node):
		return messageTimeout
	case isParked(node) && p.waitedTooLong(c.locks.Policy, standing, since):
		return waitTimeoutMessage(c.locks.Policy, node.SynchronizationStatus.Waiting)
	}
	return ""
}

func (p *pass) waitedTooLong(policy lockspec.Policy, standing Standing, since time.Time) bool {
	return policy.Timeout > 0 && !standing.Granted && p.reached(since.Add(policy.Timeout))
}

func waitTimeoutMessage(policy lockspec.Policy, lock string) string {
	return "Timed out after " + policy.Timeout.String() + " waiting for " + lock + " lock"
}

// policyEnding gives the phase in which a lock policy ends a waiter, if one does.
func policyEnding(policy lockspec.Policy, standing Standing) (v1alpha1.NodePhase, string) {
	switch {
	case standing.ReplacedBy != "":
		return v1alpha1.NodeFailed, "Replaced by workflow " + standing.ReplacedBy
	case standing.Busy && policy.WhenBusy == lockspec.Skip:
		return v1alpha1.NodeSkipped, "Skipped because " + string(standing.BlockedBy) + " lock is taken"
	}
	return "", ""
}

func (p *pass) wait(c *call, node *v1alpha1.NodeStatus, standing Standing, since time.Time) *v1alpha1.NodeStatus {
	if c.locks.Timeout > 0 {
		p.wakeAt(since.Add(c.locks.Timeout))
	}
	if !isParked(node) && node.Phase == v1alpha1.NodePending && !node.StartedAt.IsZero() && p.timedOut(c, node) {
		p.wakeAt(p.Now)
	}
	p.demand.contended = true
	p.demand.note(standing)
	p.Memory.waiters = append(p.Memory.waiters, waiter{call: c, since: since})
	p.askToReplace(c.id, c.locks.Policy, standing)
	return p.park(c, node, standing)
}

func (p *pass) askToReplace(node string, policy lockspec.Policy, standing Standing) {
	if standing.Busy && (policy.WhenBusy == lockspec.ReplaceWaiting || policy.WhenBusy == lockspec.Replace) {
		p.plan.Replace = append(p.plan.Replace, Replacement{Node: node, Holders: policy.WhenBusy == lockspec.Replace})
	}
}

// park marks a node as waiting. It is rewritten only when the cause changes.
func (p *pass) park(c *call, node *v1alpha1.NodeStatus, standing Standing) *v1alpha1.NodeStatus {
	message := waitingMessage(standing)
	if isParked(node) && (standing.BlockedBy == "" || sameCause(node.Message, message)) {
		return node
	}
	lock := standing.BlockedBy
	if lock == "" {
		lock = c.locks.Claims[0].Lock
	}
	return p.update(c.id, func(n *v1alpha1.NodeStatus) {
		n.SynchronizationStatus = &v1alpha1.NodeSynchronizationStatus{Waiting: string(lock)}
		n.Message = message
		if n.StartedAt.IsZero() {
			n.StartedAt.Time = p.Now
		}
	})
}

func (p *pass) unpark(node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if node == nil || !isParked(node) {
		return node
	}
	return p.update(node.ID, func(n *v1alpha1.NodeStatus) {
		n.SynchronizationStatus, n.Message = nil, ""
		if n.Phase == v1alpha1.NodePending {
			// Argo fills this in before the cache is consulted.
			n.MemoizationStatus = nil
		}
	})
}

func waitingMessage(standing Standing) string {
	if standing.Deadlock == "" {
		return standing.Message
	}
	return deadlockMessage(standing) + ". " + standing.Message
}

func deadlockMessage(standing Standing) string {
	return "Deadlock: this wait can never end, because of " + standing.Deadlock
}

// sameCause compares two messages of a waiter, apart from the count of slots.
func sameCause(a, b string) bool {
	if a == b || b == "" {
		return true
	}
	const slots = " Lock status: "
	causeA, _, _ := strings.Cut(a, slots)
	causeB, _, _ := strings.Cut(b, slots)
	return causeA == causeB
}

// lockAnnotations picks Sluice's own annotations, since the others may have tags that only a pod can resolve.
func lockAnnotations(annotations map[string]string) map[string]string {
	var own map[string]string
	for key, value := range annotations {
		if strings.HasPrefix(key, lockspec.Prefix) {
			own = with(own, key, value)
		}
	}
	return own
}
