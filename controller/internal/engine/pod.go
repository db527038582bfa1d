package engine

import (
	"strings"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/podspec"
)

// runPod looks after an unfinished pod node. What its pod did is recorded already.
func (p *pass) runPod(c *call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	p.walkedPods[c.id] = true
	p.demand.busy = true
	if reason := p.podInterruption(c, node); reason != "" {
		return p.interrupt(node, reason)
	}
	pod, current := p.podOf(node)
	if current {
		return node
	}
	if node.RestartingPodUID != "" && pod.Pod != nil && !pod.Gone {
		p.plan.Restart = append(p.plan.Restart, c.id)
		return node
	}
	return p.startPod(c, node)
}

func (p *pass) podInterruption(c *call, node *v1alpha1.NodeStatus) string {
	if reason := p.halt(c); reason != "" {
		return reason
	}
	if p.timedOut(c, node) {
		if node.Phase == v1alpha1.NodeRunning {
			return messagePodDeadline
		}
		return messageTimeout
	}
	if limit := p.retryDeadline(c); !limit.IsZero() && p.reached(limit) {
		return messagePodDeadline
	}
	return ""
}

// timedOut applies a template's timeout and pendingTimeout, which both count from the node's creation.
func (p *pass) timedOut(c *call, node *v1alpha1.NodeStatus) bool {
	if c.timeout > 0 && p.reached(node.StartedAt.Add(c.timeout)) {
		return true
	}
	return c.pendingTimeout > 0 && node.Phase == v1alpha1.NodePending && p.reached(node.StartedAt.Add(c.pendingTimeout))
}

func (p *pass) startPod(c *call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	refusal := p.Refusals[c.id]
	switch {
	case refusal.Final:
		return p.finish(c.id, v1alpha1.NodeError, refusal.Message)
	case p.frozen > 0 || p.suspended():
		return node
	case !p.Locks.Admitted():
		return p.setMessage(node, messagePostponed)
	case refusal.Message != "" || !strings.HasPrefix(node.Message, prefixRestarting):
		node = p.setMessage(node, refusal.Message)
	}
	p.plan.Start = append(p.plan.Start, PodStart{
		NodeID:  c.id,
		Request: func() (podspec.Request, error) { return p.podRequest(c) },
	})
	return node
}

// podDeadline is the earliest moment at which something ends a call's pod, or zero.
func (p *pass) podDeadline(c *call, node *v1alpha1.NodeStatus) time.Time {
	var first time.Time
	consider := func(moment time.Time) {
		if !moment.IsZero() && (first.IsZero() || moment.Before(first)) {
			first = moment
		}
	}
	if !c.onExit {
		consider(p.deadline())
	}
	if c.timeout > 0 {
		consider(node.StartedAt.Add(c.timeout))
	}
	consider(p.retryDeadline(c))
	return first
}
