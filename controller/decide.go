package controller

import (
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/internal/lockstatus"
)

// maxRounds bounds how often engine and ledger may answer each other in one pass. Each round can take one more
// level of nested locks, so the real need is far lower.
const maxRounds = 128

// decide runs the engine until the ledger has nothing new to tell it. It stores nothing. It returns false if
// the outcome hangs on something that is still being read; the workflow is woken when it has been.
func (p *pass) decide(wf *v1alpha1.Workflow, sources engine.Sources) (engine.Plan, bool) {
	settings, ok := p.settings(wf)
	if !ok {
		return engine.Plan{}, false
	}
	snapshot := engine.Snapshot{
		Workflow:  wf,
		Malformed: p.state.document.Malformed,
		Now:       time.Now(),
		Settings:  settings,
		Pods:      p.podsByNode(wf),
		Results:   p.sources.Results.Of(p.key, wf.UID),
		Refusals:  p.state.attempts.Refusals(),
		Locks:     p.locks.View(wf.UID),
		Sources:   sources,
		Memory:    &p.state.memory,
	}
	for range maxRounds {
		plan := engine.Advance(snapshot)
		answer := p.locks.Propose(lockstatus.Identity(plan.Workflow), plan.Demand)
		if answer.Changed && !plan.Workflow.Status.Phase.Completed() {
			continue
		}
		if answer.Undecided {
			return engine.Plan{}, false
		}
		if next, moved := lockstatus.Write(plan.Workflow, answer.Held, answer.Waiting); moved {
			plan.Workflow, plan.Deferrable = next, false
		}
		return plan, true
	}
	p.log().Warn("The workflow's locks did not come to rest; trying again")
	p.wakeBy(time.Now().Add(time.Second))
	return engine.Plan{}, false
}

func (p *pass) settings(wf *v1alpha1.Workflow) (engine.Settings, bool) {
	defaults, err := p.namespaceDefaults.For(wf.Namespace, p.config)
	if err != nil && wf.Status.Phase == "" {
		p.holdUp(p.record, err)
		return engine.Settings{}, false
	}
	return engine.Settings{
		Defaults:            defaults,
		TemplateReferencing: p.config.WorkflowRestrictions.TemplateReferencing,
		MaxPodRestarts:      p.config.MaxPodRestarts(),
		PodNames:            p.options.PodNames,
		UnlimitedDepth:      p.options.UnlimitedDepth,
		TransientErrors:     p.options.TransientErrors,
	}, true
}

func (p *pass) podsByNode(wf *v1alpha1.Workflow) map[string]engine.Pod {
	byNode := make(map[string]engine.Pod, len(p.pods))
	for _, pod := range p.pods {
		if pod.Owner == wf.UID && !pod.Stored && !cleared(wf, pod) {
			byNode[pod.Node] = pod.Pod
		}
	}
	return byNode
}

// cleared reports whether a client has deleted a pod and removed its node, as `argo retry` does to run it again.
func cleared(wf *v1alpha1.Workflow, pod pods.Tracked) bool {
	return wf.Status.Nodes[pod.Node] == nil && (pod.Gone || pod.DeletionTimestamp != nil)
}
