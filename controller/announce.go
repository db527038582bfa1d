package controller

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/internal/events"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/controller/semaphore"
)

// announce passes on what a version says, once it is stored: logs, Events, metrics and cache entries.
func (p *pass) announce(before *v1alpha1.Workflow, plan engine.Plan) {
	wf := plan.Workflow
	entered := wf.Status.Phase != before.Status.Phase
	if entered && !wf.Status.Phase.Completed() {
		p.announcePhase(wf)
	}
	p.announceNodes(before, plan)
	p.memoize(wf, plan.Save)
	if err := p.metrics.Record(string(wf.UID), plan.Metrics); err != nil {
		p.events.Record(events.Event{
			Object: events.Reference(v1alpha1.KindWorkflow, wf), Warning: true,
			Reason: string(v1alpha1.ConditionMetricsError), Message: err.Error(),
		})
	}
	if entered && wf.Status.Phase.Completed() {
		p.announcePhase(wf)
		p.metrics.Forget(string(wf.UID))
	}
}

// announcePhase logs no message, since that may quote a parameter.
func (p *pass) announcePhase(wf *v1alpha1.Workflow) {
	p.log().WithField("phase", wf.Status.Phase).Info("Workflow changed phase")
	p.events.WorkflowPhase(wf, p.config.WorkflowEvents)
	p.metrics.WorkflowEntered(wf)
}

func (p *pass) announceNodes(before *v1alpha1.Workflow, plan engine.Plan) {
	if len(plan.Changed) == 0 {
		return
	}
	pods := p.podsByNode(before)
	for _, node := range plan.Changed {
		var earlier v1alpha1.NodePhase
		if old := before.Status.Nodes[node.ID]; old != nil {
			earlier = old.Phase
		}
		var podUID types.UID
		if pod, ok := pods[node.ID]; ok {
			podUID = pod.UID
			if pod.Gone && node.Phase == v1alpha1.NodeError {
				p.metrics.PodMissing(node)
			}
		}
		p.events.NodePhase(plan.Workflow, node, earlier, podUID, p.config.NodeEvents)
	}
}

func (t *term) warn(workflow *store.Record, reason, message string) {
	t.events.Record(events.Event{Object: events.Reference(v1alpha1.KindWorkflow, workflow), Warning: true, Reason: reason, Message: message})
}

// holdUp tells a workflow's owner why nothing happens to it, for causes that must be mended by an operator.
func (t *term) holdUp(workflow *store.Record, cause error) {
	if cause != nil {
		t.events.Record(events.Event{
			Object: events.Reference(v1alpha1.KindWorkflow, workflow), Warning: true,
			Reason: "WorkflowHeldUp", Message: cause.Error(), Once: "held." + string(workflow.UID),
		})
	}
}

func (t *term) countGrant(request semaphore.Request) {
	for _, claim := range request.Claims {
		t.metrics.LockGranted(claim.Lock, time.Since(request.Since))
	}
}
