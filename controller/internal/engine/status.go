package engine

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

// Fail returns the workflow as completed in the given phase, with all its nodes ended and no locks. It relies on
// nothing in the spec, so it serves after a panic. The caller ends the pods.
func Fail(wf *v1alpha1.Workflow, now time.Time, phase v1alpha1.WorkflowPhase, message string) *v1alpha1.Workflow {
	p := newPass(Snapshot{Workflow: wf, Now: now})
	p.takeCensus()
	p.complete(phase, message)
	return p.wf
}

// labelEnded mends a finished workflow that has lost its labels, without which it would never be cleaned up.
func labelEnded(snapshot Snapshot) *v1alpha1.Workflow {
	if snapshot.Workflow.Labels[v1alpha1.LabelCompleted] == "true" {
		return snapshot.Workflow
	}
	p := newPass(snapshot)
	p.setLabel(v1alpha1.LabelPhase, string(p.wf.Status.Phase))
	p.setLabel(v1alpha1.LabelCompleted, "true")
	return p.wf
}

func (p *pass) setPhase(phase v1alpha1.WorkflowPhase, message string) {
	status := &p.wf.Status
	status.Phase, status.Message = phase, message
	if phase != v1alpha1.WorkflowPending && status.StartedAt.IsZero() {
		status.StartedAt = metav1.NewTime(p.Now)
	}
	p.setLabel(v1alpha1.LabelPhase, string(phase))
	p.setLabel(v1alpha1.LabelCompleted, strconv.FormatBool(phase.Completed()))
}

func (p *pass) setLabel(key, value string) {
	if old, found := p.wf.Labels[key]; !found || old != value {
		p.wf.Labels = with(p.wf.Labels, key, value)
	}
}

func (p *pass) complete(phase v1alpha1.WorkflowPhase, message string) {
	leftover := v1alpha1.NodePhase(phase)
	if phase == v1alpha1.WorkflowSucceeded {
		leftover = v1alpha1.NodeOmitted
	}
	var usage v1alpha1.ResourcesDuration
	for id, node := range p.wf.Status.Nodes {
		if !node.Phase.Finished() {
			p.finish(id, leftover, message)
		}
		if node.Type == v1alpha1.NodeTypePod {
			usage = addUsage(usage, node.ResourcesDuration)
		}
	}
	p.setPhase(phase, message)
	status := &p.wf.Status
	status.FinishedAt, status.Progress, status.ResourcesDuration = metav1.NewTime(p.Now), p.workflowProgress(), usage
	status.Synchronization, status.TaskResultsCompletionStatus = nil, nil
	if len(status.Nodes) > 0 {
		p.setCondition(v1alpha1.ConditionPodRunning, false, "")
	}
	p.removeCondition(v1alpha1.ConditionDeadlock)
	p.setCondition(v1alpha1.ConditionCompleted, true, "")
}

// summarize updates what the status of an unfinished workflow says of all its nodes.
func (p *pass) summarize() {
	if len(p.wf.Status.Nodes) > 0 {
		p.wf.Status.Progress = p.workflowProgress()
		p.setCondition(v1alpha1.ConditionPodRunning, p.census.runningPods > 0, "")
	}
	if p.demand.deadlock != "" {
		p.setCondition(v1alpha1.ConditionDeadlock, true, p.demand.deadlock)
	} else {
		p.removeCondition(v1alpha1.ConditionDeadlock)
	}
}

func (p *pass) workflowProgress() v1alpha1.Progress {
	return v1alpha1.Progress(fmt.Sprintf("%d/%d", p.census.progress.done, p.census.progress.total))
}

func (p *pass) setCondition(kind v1alpha1.ConditionType, holds bool, message string) {
	condition := v1alpha1.Condition{Type: kind, Status: metav1.ConditionFalse, Message: message}
	if holds {
		condition.Status = metav1.ConditionTrue
	}
	conditions := p.wf.Status.Conditions
	switch i := slices.IndexFunc(conditions, func(c v1alpha1.Condition) bool { return c.Type == kind }); {
	case i < 0:
		p.wf.Status.Conditions = append(slices.Clip(conditions), condition)
	case conditions[i] != condition:
		p.wf.Status.Conditions = slices.Clone(conditions)
		p.wf.Status.Conditions[i] = condition
	}
}

func (p *pass) removeCondition(kind v1alpha1.ConditionType) {
	ofKind := func(c v1alpha1.Condition) bool { return c.Type == kind }
	if slices.ContainsFunc(p.wf.Status.Conditions, ofKind) {
		p.wf.Status.Conditions = slices.DeleteFunc(slices.Clone(p.wf.Status.Conditions), ofKind)
	}
}
