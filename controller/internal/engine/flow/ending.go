package flow

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
)

// tally sums up some calls.
type tally struct {
	// unstarted calls have no node, and unfinished ones still run or have a hook that does.
	unstarted, unfinished int
	progress              nodes.Progress
}

func (t *tally) add(node *v1alpha1.NodeStatus, hooksDone bool) {
	if node == nil {
		t.unstarted++
		return
	}
	if !hooksDone || !nodes.IsSettled(node) {
		t.unfinished++
	}
	t.progress.Add(progressOf(node))
}

func (t *tally) merge(other tally) {
	t.unstarted += other.unstarted
	t.unfinished += other.unfinished
	t.progress.Add(other.progress)
}

func (t *tally) remove(part tally) {
	t.merge(tally{-part.unstarted, -part.unfinished, nodes.Progress{Done: -part.progress.Done, Total: -part.progress.Total}})
}

// over reports whether nothing more will happen among calls within boundary, and if they were cut short, why.
func (t *tally) over(w *walk, boundary *scope.Call) (bool, nodes.Cause) {
	if t.unfinished > 0 || t.unstarted == 0 {
		return t.unfinished == 0, nodes.Cause{}
	}
	cause := w.cutShort(boundary)
	return !cause.None(), cause
}

func continuesOn(step *v1alpha1.WorkflowStep, phase v1alpha1.NodePhase) bool {
	on := step.ContinueOn
	return on != nil && (on.Failed && phase == v1alpha1.NodeFailed || on.Error && phase == v1alpha1.NodeError)
}

// ending is how a node with children finishes.
type ending struct {
	phase v1alpha1.NodePhase
	cause nodes.Cause
	// parts are the nodes whose use of resources adds up to its own.
	parts    []string
	outbound []string
	outputs  *v1alpha1.Outputs
}

func (e ending) finish(w *walk, id string) *v1alpha1.NodeStatus {
	usage := w.Nodes.UsageOf(e.parts)
	w.Work.Spend(pass.VisitWork * len(e.outbound))
	return w.Nodes.Update(id, func(n *v1alpha1.NodeStatus) {
		w.Nodes.MarkFinished(n, e.phase, e.cause)
		n.ResourcesDuration, n.OutboundNodes = usage, e.outbound
		if e.outputs != nil {
			n.Outputs = e.outputs
		}
	})
}

// finishTemplate ends a steps or DAG call, with its outputs if it has succeeded.
func (e ending) finishTemplate(w *walk, c *call) *v1alpha1.NodeStatus {
	if e.phase != v1alpha1.NodeSucceeded || len(c.Def.Outputs.Parameters)+len(c.Def.Outputs.Artifacts) == 0 {
		return e.finish(w, c.ID)
	}
	if cause := w.Halt(c.OnExit); cause.Reason == v1alpha1.NodeReasonLimitExceeded || w.Terminating() {
		// Nothing will read the outputs, and they may be costly.
		e.phase, e.cause = v1alpha1.NodeFailed, cause
		return e.finish(w, c.ID)
	}
	if !w.Work.Allows(c.turn) {
		w.admission.Working(c.ID)
		return w.Nodes.Get(c.ID)
	}
	var err error
	if e.outputs, err = w.resolver.Outputs(&c.Call); pass.IsNotYet(err) {
		c.turn = w.Work.Turn()
		w.admission.Working(c.ID)
		return w.Nodes.SetMessage(w.Nodes.Get(c.ID), err.Error())
	} else if err != nil {
		e.phase, e.cause = v1alpha1.NodeError, nodes.Saying(err.Error())
	}
	w.Export(e.outputs)
	return e.finish(w, c.ID)
}

// markRunning is for a group that is not over. A client may have reset it to Pending, or its daemon may be down.
func markRunning(w *walk, group *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if group.Phase == v1alpha1.NodeRunning {
		return group
	}
	return w.Nodes.Update(group.ID, func(n *v1alpha1.NodeStatus) { n.Phase, n.FinishedAt = v1alpha1.NodeRunning, metav1.Time{} })
}
