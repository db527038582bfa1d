package body

import (
	"cmp"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/step"
)

// maxStarts keeps one wide fan-out from going blind to its own pods, and to a stop.
const maxStarts = 256

var (
	// Timeout is the cause for a step that timed out before it ran.
	Timeout = nodes.Cause{Reason: v1alpha1.NodeReasonTimeout, Message: "timeout"}
	// podDeadline has the kubelet's words, since either may be the first to act.
	podDeadline = nodes.Cause{Reason: v1alpha1.NodeReasonDeadlineExceeded, Message: "Pod was active on the node longer than the specified deadline"}
)

// pods runs the templates that have a pod of their own.
type pods struct {
	*pass.State

	resolver *scope.Resolver
}

func (*pods) Runs(tmpl *v1alpha1.Template) bool { return step.HasPod(tmpl) }

func (*pods) Type() v1alpha1.NodeType { return v1alpha1.NodeTypePod }

func (p *pods) Observe() error { return observer{p.State}.observeAll() }

func (p *pods) Started(node *v1alpha1.NodeStatus) bool {
	_, current := currentPod(p.State, node)
	return current
}

func (p *pods) Run(task Task) *v1alpha1.NodeStatus {
	node := task.Node
	switch timedOut := p.Reached(task.Call.TimeoutAt(node)); {
	case timedOut && node.Phase != v1alpha1.NodeRunning:
		return p.Stop(node, Timeout)
	case timedOut || p.Reached(task.Deadline):
		return p.Stop(node, podDeadline)
	}
	pod, current := currentPod(p.State, node)
	switch {
	case current && step.IsDaemon(task.Call.Def.Template):
		return awaitDaemon(p.State, node, setOf(p.State, node).describe(pod))
	case current:
		return node
	case node.RestartingPodUID != "" && pod.Pod != nil && !pod.Gone:
		p.Plan.Restart = append(p.Plan.Restart, node.ID)
		return node
	case nodes.IsStopping(node):
		return p.finish(node, stoppedPhase(node), nodes.CauseOf(node))
	}
	return p.start(task)
}

func (p *pods) start(task Task) *v1alpha1.NodeStatus {
	node := task.Node
	refusal, refused := p.Refusals[node.ID]
	switch {
	case refusal.Final:
		return p.finish(node, v1alpha1.NodeError, nodes.Saying(refusal.Message))
	case !task.MayStart:
		return node
	case !p.Locks.Admitted:
		return p.Nodes.SetMessage(node, lock.MessagePostponed)
	case refused || node.RestartingPodUID == "":
		node = p.Nodes.SetMessage(node, refusal.Message)
	}
	if refused && !p.Retries[node.ID] {
		return node
	}
	if len(p.Plan.Start) >= maxStarts {
		p.Plan.MoreToStart = true
		return node
	}
	if !p.Work.Allows(*task.Turn) {
		return node
	}
	*task.Turn, task.Node = p.Work.Turn(), node
	request, err := podRequest(p.resolver, task)
	if err != nil {
		return p.finish(node, v1alpha1.NodeError, nodes.Saying(err.Error()))
	}
	expectGarbage(p.State, request.Template)
	setOf(p.State, node).open(request.Template)
	p.Plan.Start = append(p.Plan.Start, request)
	return p.Nodes.Get(node.ID)
}

// finish ends a node without a word from its pod.
func (p *pods) finish(node *v1alpha1.NodeStatus, phase v1alpha1.NodePhase, cause nodes.Cause) *v1alpha1.NodeStatus {
	node = p.Nodes.Finish(node.ID, phase, cause)
	setOf(p.State, node).close(cause.Message)
	return node
}

// stoppedPhase is that of a node once the pod that was being stopped has.
func stoppedPhase(node *v1alpha1.NodeStatus) v1alpha1.NodePhase {
	if node.Reason == v1alpha1.NodeReasonContainerError {
		return v1alpha1.NodeError
	}
	return v1alpha1.NodeFailed
}

func (p *pods) Stop(node *v1alpha1.NodeStatus, cause nodes.Cause) *v1alpha1.NodeStatus {
	switch pod, current := currentPod(p.State, node); {
	case current && pod.Stopped() && node.Phase == v1alpha1.NodeRunning:
		return node // Its outcome is known, and only its report is still being read.
	case !current || pod.Stopped():
		return p.finish(node, v1alpha1.NodeFailed, cause)
	case nodes.IsStopping(node):
		return node
	case cause.Reason == v1alpha1.NodeReasonShutdown:
		cause.Message = "workflow shutdown with strategy:  " + string(p.Spec.Shutdown)
	}
	return p.Nodes.Update(node.ID, stopping(cause))
}

// Finished gives a node the outputs whose value stands in the template, which need no executor.
func (p *pods) Finished(c *scope.Call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if _, hadPod := p.Pods[c.ID]; !hadPod {
		return node
	}
	if node = locateOutputs(p.resolver.In(c), c, node); len(c.Def.Outputs.Parameters) == 0 {
		return node
	}
	s, outputs, added := p.resolver.In(c), *cmp.Or(node.Outputs, &v1alpha1.Outputs{}), v1alpha1.Outputs{}
	for _, declared := range c.Def.Outputs.Parameters {
		if declared.Value != nil && pass.FindParameter(outputs.Parameters, declared.Name) == nil {
			// An error here has failed the pod's request too.
			if output, err := scope.Apply(s, declared); err == nil {
				added.Parameters = append(added.Parameters, output)
			}
		}
	}
	if len(added.Parameters) == 0 {
		return node
	}
	outputs.Parameters = slices.Concat(outputs.Parameters, added.Parameters)
	p.Export(&added)
	return p.Nodes.Update(c.ID, func(n *v1alpha1.NodeStatus) { n.Outputs = &outputs })
}

func (p *pods) Unreleased() (ids []string) {
	for id, pod := range p.Pods {
		if !pod.Stopped() && p.Nodes.Get(id) != nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func (p *pods) Conclude() {
	for _, id := range p.Unreleased() {
		node := p.Nodes.Get(id)
		if !node.Phase.Finished() && !nodes.IsStopping(node) {
			continue
		}
		p.Plan.Stop = append(p.Plan.Stop, id)
		if refusal := p.Pods[id].StopRefusal; refusal != "" && node.Note == "" {
			p.Nodes.Update(id, func(n *v1alpha1.NodeStatus) {
				n.Note = "its pod cannot be stopped: " + refusal
				n.Message = strings.TrimPrefix(n.Message+"; "+n.Note, "; ")
			})
		}
	}
	slices.Sort(p.Plan.Stop)
}
