package engine

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

const prefixBackoff = "Backoff for "

// attemptsOf returns the attempts of a retry node, in order.
func (p *pass) attemptsOf(node *v1alpha1.NodeStatus) []*v1alpha1.NodeStatus {
	var attempts []*v1alpha1.NodeStatus
	for _, id := range node.Children {
		if child := p.node(id); child != nil && isAttempt(child) && strings.HasPrefix(child.Name, node.Name+"(") {
			attempts = append(attempts, child)
		}
	}
	return attempts
}

// latestAttempt returns the node that speaks for a step: its last attempt if it has any, or else itself.
func (p *pass) latestAttempt(node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if node.Type == v1alpha1.NodeTypeRetry {
		if attempts := p.attemptsOf(node); len(attempts) > 0 {
			last := *attempts[len(attempts)-1]
			// A failed attempt is not yet a failed step.
			last.Phase = node.Phase
			return &last
		}
	}
	return node
}

// attemptCall returns the call of an attempt, counted from 1.
func (p *pass) attemptCall(c *call, number int) *call {
	if c.lastAttempt == nil || c.lastAttempt.attempt != number {
		c.lastAttempt = &call{
			address: p.addressOf(attemptName(c, number)), step: c.step, boundary: c.boundary, owner: c, item: c.item,
			depth: c.depth, attempt: number, hook: c.hook, onExit: c.onExit,
		}
	}
	return c.lastAttempt
}

func attemptName(retry *call, number int) string {
	return retry.name + "(" + strconv.Itoa(number-1) + ")"
}

func (p *pass) runRetry(c *call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	attempts, parents := p.attemptsOf(node), below(c.id)
	var done progress
	for _, earlier := range attempts[:max(len(attempts)-1, 0)] {
		done.add(progressOf(earlier))
		if !earlier.Phase.Finished() {
			// `argo resubmit --memoized` resets every failed attempt, and only the last one runs again.
			p.finish(earlier.ID, v1alpha1.NodeSkipped, "a later attempt runs instead")
		}
	}
	var last *v1alpha1.NodeStatus
	for number := max(len(attempts), 1); ; number++ {
		attempt := p.run(p.attemptCall(c, number), parents)
		if attempt == nil {
			return p.awaitAttempt(c, last, done)
		}
		last = attempt
		done.add(progressOf(last))
		node = p.setProgress(c.id, done)
		if !last.Phase.Finished() {
			return p.clearBackoff(node)
		}
		verdict := p.judgeAttempt(c, last, number)
		if verdict.phase != "" {
			return p.finishRetry(c, last, verdict.phase, verdict.message)
		}
		if !p.reached(verdict.retryAt) {
			p.demand.busy = true
			return p.setMessage(node, prefixBackoff+spellDuration(verdict.wait))
		}
	}
}

func (p *pass) clearBackoff(node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if strings.HasPrefix(node.Message, prefixBackoff) {
		return p.setMessage(node, "")
	}
	return node
}

// awaitAttempt handles a retry whose next attempt cannot begin. The last one, if any, has failed.
func (p *pass) awaitAttempt(c *call, last *v1alpha1.NodeStatus, done progress) *v1alpha1.NodeStatus {
	reason := p.halt(c)
	if reason == "" && !c.hook && p.failsFast(c.boundary) {
		reason = messageFailFast
	}
	if reason != "" {
		return p.finishRetry(c, last, v1alpha1.NodeFailed, reason)
	}
	return p.clearBackoff(p.setProgress(c.id, done))
}

func (p *pass) finishRetry(c *call, last *v1alpha1.NodeStatus, phase v1alpha1.NodePhase, message string) *v1alpha1.NodeStatus {
	node := p.update(c.id, func(n *v1alpha1.NodeStatus) {
		if last != nil {
			n.Outputs = last.Outputs
		}
	})
	var parts []string
	for _, attempt := range p.attemptsOf(node) {
		parts = append(parts, attempt.ID)
	}
	return p.finishParent(c.id, ending{phase: phase, message: message, parts: parts})
}

func retryVariables(retries int, last *v1alpha1.NodeStatus, noExitCode string) template.Map {
	exitCode := noExitCode
	if last.Outputs != nil && last.Outputs.ExitCode != nil {
		exitCode = *last.Outputs.ExitCode
	}
	return template.Map{
		"retries":            strconv.Itoa(retries),
		"lastRetry.exitCode": exitCode,
		"lastRetry.status":   string(last.Phase),
		"lastRetry.message":  last.Message,
		"lastRetry.duration": strconv.FormatInt(last.FinishedAt.Unix()-last.StartedAt.Unix(), 10),
	}
}

func (p *pass) attemptVariable(c *call, name string) (any, bool) {
	last := &v1alpha1.NodeStatus{}
	if c.attempt > 1 {
		last = cmp.Or(p.named(attemptName(c.owner, c.attempt-1)), last)
	}
	return retryVariables(max(c.attempt-1, 0), last, "0").Lookup(name)
}

// hostsToAvoid lists where a pod's step failed before, within every enclosing retry that asks for other hosts.
func (p *pass) hostsToAvoid(c *call) []string {
	var hosts []string
	for ; c != nil; c = c.boundary {
		if c.attempt < 2 || c.retry.Affinity == nil || c.retry.Affinity.NodeAntiAffinity == nil {
			continue
		}
		for _, node := range p.wf.Status.Nodes {
			if node.HostNodeName != "" && node.Phase.Unsuccessful() && strings.HasPrefix(node.Name, c.owner.name+"(") {
				hosts = append(hosts, node.HostNodeName)
			}
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
