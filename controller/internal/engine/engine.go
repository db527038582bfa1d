// Package engine decides what a workflow does next. It does no I/O and reads no clock: [Advance] turns a
// [Snapshot] into a [Plan], and the controller carries that out.
//
// A pass first records what the pods did. It then walks the templates from the entrypoint, skipping all that
// has finished. A node finishes only after its pods have stopped, so a finished node never holds a lock.
package engine

import (
	"maps"
	"reflect"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
)

// Advance makes one pass over a workflow.
func Advance(snapshot Snapshot) Plan {
	if snapshot.Workflow.Status.Phase.Completed() {
		return Plan{Workflow: labelEnded(snapshot)}
	}
	var known excess
	for {
		p := newPass(snapshot)
		p.census.excess = known
		p.takeCensus()
		p.observePods()
		known = p.census.excess
		if p.prepare() {
			p.runWorkflow()
		}
		if p.census.excess == known {
			return p.conclude()
		}
		// It ran into a limit. What it added on the way is dropped, and it is walked again, halted.
		known = p.census.excess
	}
}

// pass is the state of one call of Advance.
type pass struct {
	Snapshot

	// wf is the next version: a shallow copy, whose maps, slices and nodes are copied before they change.
	wf   *v1alpha1.Workflow
	spec *v1alpha1.WorkflowSpec
	plan Plan

	// touched lists the nodes that differ from the snapshot's.
	touched []string
	// ended holds the nodes that finish in this version.
	ended  map[string]bool
	census census
	growth growth
	demand demand

	// parameters are the workflow's arguments, resolved.
	parameters []v1alpha1.Parameter
	// pins counts the templates and values that this pass has added to the status.
	pins int
	// outputsPending means that a finished node's outputs are still to be read, so no step can be resolved.
	outputsPending bool
	// frozen is above zero within a holder that lacks its lock.
	frozen int
	// walkedPods holds the unfinished pod nodes that the walk has reached.
	walkedPods map[string]bool
}

func newPass(snapshot Snapshot) *pass {
	if snapshot.Memory == nil {
		snapshot.Memory = &Memory{}
	}
	snapshot.Memory.waiters = snapshot.Memory.waiters[:0]
	next := *snapshot.Workflow
	return &pass{Snapshot: snapshot, wf: &next, ended: map[string]bool{}, walkedPods: map[string]bool{}}
}

// wakeAt asks for another pass no later than moment.
func (p *pass) wakeAt(moment time.Time) {
	if p.plan.WakeAt.IsZero() || moment.Before(p.plan.WakeAt) {
		p.plan.WakeAt = moment
	}
}

// reached reports whether a moment has come, and otherwise asks for a pass when it does.
func (p *pass) reached(moment time.Time) bool {
	if p.Now.Before(moment) {
		p.wakeAt(moment)
		return false
	}
	return true
}

// conclude completes the plan. It is the one place where change is detected.
func (p *pass) conclude() Plan {
	if !p.wf.Status.Phase.Completed() {
		p.completeDemand()
		p.listStops()
		p.summarize()
	} else {
		p.plan = Plan{SpecChanged: p.plan.SpecChanged, Save: p.plan.Save, Metrics: p.plan.Metrics}
	}
	before, plan := p.Workflow, p.plan
	for _, id := range p.touched {
		if old, node := before.Status.Nodes[id], p.wf.Status.Nodes[id]; old == nil || old.Phase != node.Phase {
			plan.Changed = append(plan.Changed, node)
		}
	}
	plan.Workflow = p.wf
	if len(p.touched) == 0 && !plan.SpecChanged && sameBesideNodes(before, p.wf) {
		plan.Workflow = before
	}
	plan.Deferrable = before.Status.Phase == p.wf.Status.Phase && p.pins == 0 &&
		len(plan.Start)+len(plan.Stop)+len(plan.Restart)+len(plan.Save)+len(plan.Replace) == 0
	return plan
}

func sameBesideNodes(a, b *v1alpha1.Workflow) bool {
	statusA, statusB := a.Status, b.Status
	statusA.Nodes, statusB.Nodes = nil, nil
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		reflect.DeepEqual(statusA, statusB)
}

// with returns a map that has the entry, and leaves the given one as it is.
func with[V any](entries map[string]V, key string, value V) map[string]V {
	next := make(map[string]V, len(entries)+1)
	maps.Copy(next, entries)
	next[key] = value
	return next
}

func isSet(flag *bool) bool { return flag != nil && *flag }
