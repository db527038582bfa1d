// Package engine decides what a workflow does next. [Advance] turns a snapshot into a plan, which the reconciler
// carries out. The engine has no client and reads no clock; it can only ask the snapshot's sources a question.
//
// Each concept is a package of its own, and each imports only those above it in this list:
//
//   - nodes: status.nodes, the counts over them and the size budget
//   - pass: the snapshot, the plan and the state in between
//   - templates: finding and storing templates
//   - scope: names and values
//   - admission: which locks are wanted and held
//   - body: the kinds of leaf, such as pods
//   - flow: steps, DAGs, loops, retries and hooks
//   - spec: which spec runs, after defaults, references and edits
package engine

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/admission"
	"sluice.dev/sluice/controller/internal/engine/body"
	"sluice.dev/sluice/controller/internal/engine/flow"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/controller/internal/engine/spec"
	"sluice.dev/sluice/controller/internal/engine/templates"
)

// Memory keeps what the engine derived from one workflow, so that the next pass need not derive it again. It is only
// a cache, and never assumes that a plan was stored. It must be emptied when anyone else writes the workflow.
type Memory struct {
	nodes  nodes.Cache
	sweeps pass.Sweeps
	spec   spec.Cache
	// derived stands for as long as the spec does.
	derived derived
}

type derived struct {
	templates templates.Cache
	scope     scope.Cache
	bodies    body.Cache
	flow      flow.Cache
}

// Recycle takes back a version that the last pass was given or has made, if nothing refers to its nodes any more.
func (m *Memory) Recycle(unused *v1alpha1.Workflow) { m.nodes.Recycle(unused.Status.Nodes) }

// Advance makes one pass over a workflow. It first records what the leaves have done, and then walks the templates.
func Advance(snapshot pass.Snapshot, memory *Memory) pass.Plan {
	var known nodes.Excess
	var memo pass.Memo
	for {
		state, damage := pass.Begin(snapshot, &memory.nodes, &memory.sweeps)
		if snapshot.Workflow.Status.Phase.Completed() {
			// A finished workflow that has lost its labels would never be cleaned up.
			state.SetLabel(v1alpha1.LabelPhase, string(snapshot.Workflow.Status.Phase))
			state.SetLabel(v1alpha1.LabelCompleted, "true")
			return conclude(state)
		}
		if known.Message != "" {
			state.Nodes.Excess = known
		}
		known, state.Memo = state.Nodes.Excess, memo
		w := newWorkflow(state, memory)
		advance(w, memory, damage)
		if state.Nodes.Excess == known {
			w.summarize()
		}
		switch results, late := state.Memo.Repeat(); {
		case state.Work.Overrun():
			memory.derived = derived{}
			return pass.Plan{Overrun: true, Work: state.Work.Spent()}
		case state.Nodes.Excess != known:
			// It ran into a limit. What it added on the way is dropped, and it is walked again, halted.
			known = state.Nodes.Excess
		case late:
			memo = results
		default:
			return conclude(state)
		}
	}
}

func newWorkflow(state *pass.State, memory *Memory) *workflow {
	if memory.derived.templates == nil {
		memory.derived.templates = templates.Cache{}
	}
	library := templates.Library{State: state, Cache: memory.derived.templates}
	resolver := &scope.Resolver{State: state, Library: library, Cache: &memory.derived.scope}
	return &workflow{State: state, resolver: resolver, admission: admission.New(state), bodies: body.NewSet(resolver, &memory.derived.bodies)}
}

// advance settles the spec and the arguments, and runs the workflow if it can.
func advance(w *workflow, memory *Memory, damage error) {
	outputsPending := w.bodies.Observe()
	changed, err := spec.Settle(w.resolver.Library, &memory.spec, damage)
	if changed {
		clear(memory.derived.templates)
		memory.derived = derived{templates: memory.derived.templates}
	}
	if err == nil {
		err = outputsPending
	}
	if err == nil {
		err = w.resolver.LoadArguments()
	}
	if err == nil {
		err = spec.ApplyMetadata(w.resolver)
	}
	if err == nil {
		err = spec.ChooseRepository(w.resolver)
	}
	if err != nil {
		w.cannotRun(err)
		return
	}
	w.flow = new(flow.New(w.resolver, w.admission, w.bodies, &memory.derived.flow))
	w.run()
}

// Fail returns the workflow as completed in Error, with all its nodes ended and no locks. It relies on nothing in the
// spec, so it serves after a panic. The caller ends the pods.
func Fail(wf *v1alpha1.Workflow, now time.Time, message string) *v1alpha1.Workflow {
	state, _ := pass.Begin(pass.Snapshot{Workflow: wf, Now: now}, &nodes.Cache{}, &pass.Sweeps{})
	complete(state, v1alpha1.WorkflowError, message)
	return conclude(state).Workflow
}

// conclude completes the plan. It is the one place where change is detected.
func conclude(s *pass.State) pass.Plan {
	before, plan := s.Workflow, s.Plan
	changed := s.Nodes.Modified() || plan.SpecChanged || !sameBesideNodes(before, s.Next)
	s.Next.Status.Nodes = s.Nodes.Close()
	if s.Next.Status.Phase.Completed() {
		plan = pass.Plan{SpecChanged: plan.SpecChanged, Save: plan.Save, Metrics: plan.Metrics}
	} else {
		s.Work.Conclude(&plan, changed || len(plan.Start)+len(plan.Agent.Tasks) > 0)
	}
	if plan.Workflow = before; changed {
		plan.Workflow = s.Next
	}
	plan.Changes, plan.NodeBytes, plan.Growth = s.Nodes.Changes(), s.Nodes.Bytes(), s.Nodes.Growth()
	quiet := before.Status.Phase == s.Next.Status.Phase && s.TemplatesStored == 0 && s.EarlierSpec == nil &&
		len(plan.Stop)+len(plan.Restart)+len(plan.Save)+len(plan.Replace)+len(plan.Agent.Tasks) == 0
	plan.Deferrable = quiet && !plan.Yielded && len(plan.Start) == 0
	plan.Routine = quiet && !plan.SpecChanged && (!changed || sameBesideSums(before, s.Next))
	return plan
}

// sameBesideSums is sameBesideNodes, and also passes over what follows from the nodes.
func sameBesideSums(a, b *v1alpha1.Workflow) bool {
	other := *b
	status := &other.Status
	status.Progress, status.ResourcesDuration = a.Status.Progress, a.Status.ResourcesDuration
	status.Message, status.Conditions = a.Status.Message, a.Status.Conditions
	return sameBesideNodes(a, &other)
}

func sameBesideNodes(a, b *v1alpha1.Workflow) bool {
	statusA, statusB := a.Status, b.Status
	statusA.Nodes, statusB.Nodes = nil, nil
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		slices.Equal(a.Finalizers, b.Finalizers) && reflect.DeepEqual(statusA, statusB)
}
