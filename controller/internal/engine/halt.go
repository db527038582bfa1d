package engine

import (
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
)

// A pod's node says why the pod is being stopped, and fails with that message once it has.
const (
	messageDeadline    = "Step exceeded its deadline"
	messageTimeout     = "timeout"
	messagePodDeadline = "Pod was active on the node longer than the specified deadline"
	prefixShutdown     = "workflow shutdown with strategy:  "
	prefixAborted      = "stopped with the workflow: "
)

const messageStopRefused = "its pod cannot be stopped: "

const messageFailFast = "template has failed or errored children and failFast enabled"

func isStopping(node *v1alpha1.NodeStatus) bool {
	switch cause, _, _ := strings.Cut(node.Message, "; "); cause {
	case "":
		return false
	case messageDeadline, messageTimeout, messagePodDeadline:
		return true
	}
	return strings.HasPrefix(node.Message, prefixShutdown) || strings.HasPrefix(node.Message, prefixAborted)
}

// shutdown returns the strategy that applies. It is read from the workflow's own spec, where clients set it.
func (p *pass) shutdown() v1alpha1.ShutdownStrategy { return p.wf.Spec.Shutdown }

func (p *pass) shutdownMessage() string {
	return "Stopped with strategy '" + string(p.shutdown()) + "'"
}

// deadline is when activeDeadlineSeconds ends the workflow, or zero.
func (p *pass) deadline() time.Time {
	seconds, started := p.spec.ActiveDeadlineSeconds, p.wf.Status.StartedAt
	if seconds == nil || started.IsZero() {
		return time.Time{}
	}
	const century = 100 * 365 * 24 * 3600
	return started.Add(time.Duration(min(*seconds, century)) * time.Second)
}

// halt says why a call must end and start nothing more. It is empty if the call may go on.
func (p *pass) halt(c *call) string {
	switch {
	case p.shutdown() == v1alpha1.ShutdownTerminate:
		return p.shutdownMessage()
	case c.onExit && !p.census.excess.onExit:
		return ""
	case p.shutdown() != "":
		return p.shutdownMessage()
	case p.census.excess.message != "":
		return prefixAborted + p.census.excess.message
	}
	if deadline := p.deadline(); !deadline.IsZero() && p.reached(deadline) {
		return messageDeadline
	}
	return ""
}

// suspended reports whether spec.suspend holds the workflow. One that must end is not held.
func (p *pass) suspended() bool {
	if !isSet(p.wf.Spec.Suspend) || p.shutdown() != "" {
		return false
	}
	deadline := p.deadline()
	return deadline.IsZero() || !p.reached(deadline)
}

// failsFast reports whether a steps or DAG call, which may be nil, has a failed child and must start no other.
func (p *pass) failsFast(c *call) bool {
	return c != nil && isSet(c.def.FailFast) && p.census.failed[c.id] > 0
}

// cutShort says why a steps or DAG call will start no more children.
func (p *pass) cutShort(c *call) string {
	if p.failsFast(c) {
		return messageFailFast
	}
	return p.halt(c)
}

// interrupt fails a node that has no children: at once, or when its pod has stopped.
func (p *pass) interrupt(node *v1alpha1.NodeStatus, message string) *v1alpha1.NodeStatus {
	if pod, exists := p.podOf(node); !exists || pod.Stopped() {
		if node.Phase == v1alpha1.NodeRunning && exists {
			// Its outcome is known, and only its report is still being read.
			return node
		}
		return p.finish(node.ID, v1alpha1.NodeFailed, message)
	}
	if isStopping(node) {
		return node
	}
	if p.shutdown() != "" && message == p.shutdownMessage() {
		message = prefixShutdown + string(p.shutdown())
	}
	return p.setMessage(node, message)
}

// stopAllPods starts to end every pod, and reports whether all have stopped.
func (p *pass) stopAllPods(reason string) bool {
	stopped := true
	for id, pod := range p.Pods {
		node := p.node(id)
		if pod.Stopped() || node == nil {
			continue
		}
		stopped = false
		if !node.Phase.Finished() && !isStopping(node) {
			p.setMessage(node, prefixAborted+reason)
		}
	}
	return stopped
}

func (p *pass) listStops() {
	for id, pod := range p.Pods {
		if node := p.node(id); node != nil && !pod.Stopped() && (node.Phase.Finished() || isStopping(node)) {
			p.plan.Stop = append(p.plan.Stop, id)
			if pod.StopRefusal != "" && !strings.Contains(node.Message, messageStopRefused) {
				p.setMessage(node, strings.TrimPrefix(node.Message+"; "+messageStopRefused+pod.StopRefusal, "; "))
			}
		}
	}
	slices.Sort(p.plan.Stop)
}
