// Package flow decides what may start. It walks the templates from the entrypoint, through steps, DAGs, loops,
// retries and hooks, and skips all that has finished. What a leaf is made of is up to its [body.Body].
//
// To follow one step, read call.go: the other files each add one way in which calls are combined.
package flow

import (
	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/admission"
	"sluice.dev/sluice/controller/internal/engine/body"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/scope"
)

// Cache keeps the calls of the unfinished work from pass to pass. The zero value is empty.
type Cache struct {
	root *call
	// bindings goes up when all calls must be bound again.
	bindings int
}

// Flow is one pass's walk over a workflow.
type Flow struct {
	walk *walk
	root *call
}

// RootStep is the workflow as a step that calls its entrypoint.
func RootStep(spec *v1alpha1.WorkflowSpec) *v1alpha1.WorkflowStep {
	return &v1alpha1.WorkflowStep{Template: spec.Entrypoint, OnExit: spec.OnExit, Hooks: spec.Hooks}
}

// New returns the walk of the resolver's pass.
func New(resolver *scope.Resolver, admit *admission.Admission, bodies body.Set, cache *Cache) Flow {
	w := &walk{State: resolver.State, resolver: resolver, admission: admit, bodies: bodies, cache: cache, daemons: map[string]*call{}}
	w.run = caller{w}.advance
	if cache.root == nil {
		cache.root = &call{Call: scope.Call{Address: w.Nodes.AddressOf(w.Next.Name), Step: RootStep(w.Spec)}}
	}
	return Flow{w, cache.root}
}

// Root returns the entrypoint's node, or nil.
func (f Flow) Root() *v1alpha1.NodeStatus { return f.walk.Nodes.At(&f.root.Address) }

// EndUnrun records that the entrypoint ends without having run.
func (f Flow) EndUnrun(phase v1alpha1.NodePhase, cause nodes.Cause) {
	f.walk.endUnrun(f.root, noEdges, phase, cause)
}

// RunEntrypoint advances the entrypoint and the workflow's lifecycle hooks, and reports whether all have finished.
func (f Flow) RunEntrypoint() bool {
	f.walk.Work.Restart()
	root := f.walk.run(f.root, noEdges)
	if root != nil && nodes.IsDaemoned(root) {
		dismissDaemons(f.walk, "") // Nothing can depend on it.
		root = f.Root()
	}
	done := root != nil && runHooks(f.walk, f.root, root, lifecycleHooks) && root.Phase.Finished()
	if done {
		dismissDaemons(f.walk, "")
	}
	return done
}

// HasExitHandler reports whether the workflow has one that has begun or may.
func (f Flow) HasExitHandler() bool {
	_, exit := hooksOf(f.walk, f.root)
	return exit != nil && (f.walk.Halt(true).None() || f.walk.Nodes.At(&exit.Address) != nil)
}

// RunExitHandler advances the workflow's exit handler. It returns its node, if any, and whether it has finished.
func (f Flow) RunExitHandler() (*v1alpha1.NodeStatus, bool) {
	_, exit := hooksOf(f.walk, f.root)
	node, done := runHook(f.walk, exit, noEdges)
	if node != nil && nodes.IsDaemoned(node) {
		dismissDaemons(f.walk, "")
		node = f.walk.Nodes.Get(node.ID)
	}
	return node, done
}

// EmitMetrics samples the workflow's own metrics. It treats the workflow as a node with the entrypoint's outputs.
func (f Flow) EmitMetrics() {
	w := f.walk
	if w.Spec.Metrics == nil {
		return
	}
	status, s := &w.Next.Status, w.resolver.Workflow()
	owner := &v1alpha1.NodeStatus{
		Phase: v1alpha1.NodePhase(status.Phase), StartedAt: status.StartedAt, FinishedAt: status.FinishedAt,
		ResourcesDuration: status.ResourcesDuration,
	}
	if root := f.Root(); root != nil {
		if owner.Outputs = root.Outputs; f.root.Def != nil {
			s = s.In(&f.root.Call)
		}
	}
	emitMetrics(w, w.Spec.Metrics, s, owner)
}
