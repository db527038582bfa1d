package flow

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/body"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/internal/limits"
)

// caller takes one call through its life: it is bound, gets its locks, is looked up in its cache, runs and ends.
type caller struct{ *walk }

func (w caller) advance(c *call, parents edges) *v1alpha1.NodeStatus {
	node := w.Nodes.At(&c.Address)
	if node == nil && !w.mayBegin(c.Boundary, c.OnExit, c.Hook) {
		return nil
	}
	if node == nil || !node.Phase.Finished() {
		node = w.advanceUnfinished(c, node, parents)
	}
	if node == nil {
		return nil
	}
	if c.Note != "" && node.Note == "" && w.Nodes.Stored(c.ID) != node {
		node = w.Nodes.Update(c.ID, func(n *v1alpha1.NodeStatus) { n.Note = c.Note })
	}
	if w.Nodes.Ended(c.ID) {
		node = w.afterEnd(c, node)
	} else if nodes.IsDaemoned(node) {
		w.daemons[c.ID] = c
	}
	return node
}

func (w caller) advanceUnfinished(c *call, node *v1alpha1.NodeStatus, parents edges) *v1alpha1.NodeStatus {
	if node == nil && c.Depth >= limits.Depth && !w.Settings.UnlimitedDepth {
		// The first words are Argo's.
		w.Nodes.Exceed(c.Name, fmt.Sprintf("Maximum recursion depth exceeded: templates may nest %d deep, and this one is at %d", limits.Depth, c.Depth+1))
		return nil
	}
	if node == nil || !c.bound || c.boundAt != w.cache.bindings {
		if !w.Work.Allows(c.turn) {
			return w.postpone(c, node)
		}
		if err := w.bind(c, node); err != nil {
			return w.unbound(c, node, parents, err)
		}
		node = restoreInputs(w.walk, c, node)
	}
	if c.inner == nil {
		c.inner = newComposite(c.nodeType())
	}
	if len(c.Locks.Claims) > 0 && c.Attempt == 0 {
		return locked{w.walk, c, parents, w.Locks.Of(c.ID), w.runUnlocked}.advance(node)
	}
	return w.runUnlocked(c, node, parents)
}

// postpone leaves a call for a later pass, since this one may do no more work.
func (w caller) postpone(c *call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	switch {
	case node == nil:
		return nil
	case w.Terminating() || w.bodies.Of(node) != nil:
		return w.leave(c, node)
	}
	// There may be exit handlers within it, which even a stop must run.
	w.admission.Incomplete()
	return node
}

func (w caller) bind(c *call, node *v1alpha1.NodeStatus) error {
	stored := w.TemplatesStored
	if err := w.resolver.Define(&c.Call); err != nil {
		return err
	}
	switch b := w.bodies.For(c.Def.Template); {
	case b != nil:
		c.Type = b.Type()
	case c.Def.DAG != nil:
		c.Type = v1alpha1.NodeTypeDAG
	case c.Def.Steps != nil:
		c.Type = v1alpha1.NodeTypeSteps
	default:
		return fmt.Errorf("template %q has nothing to run", c.Def.Name)
	}
	err := w.resolver.Bind(&c.Call, node)
	c.bound, c.boundAt = err == nil && w.TemplatesStored == stored, w.cache.bindings
	return err
}

// newComposite returns nil for a leaf.
func newComposite(nodeType v1alpha1.NodeType) composite {
	switch nodeType {
	case v1alpha1.NodeTypeRetry:
		return &retry{}
	case v1alpha1.NodeTypeSteps:
		return &steps{}
	case v1alpha1.NodeTypeDAG:
		return &dag{}
	}
	return nil
}

// unbound handles a call whose template or inputs cannot be resolved, for now or for good.
func (w caller) unbound(c *call, node *v1alpha1.NodeStatus, parents edges, err error) *v1alpha1.NodeStatus {
	c.turn = w.Work.Turn()
	switch {
	case w.bodies.Started(node):
		// It was resolved before, and what it runs decides the outcome.
		return w.leave(c, node)
	case !pass.IsNotYet(err) && c.Boundary != nil && c.Boundary.Def.DAG != nil && !c.Hook:
		return w.fail(c, parents, fmt.Errorf("task '%s' errored: %w", c.Name, err))
	case !pass.IsNotYet(err):
		return w.fail(c, parents, err)
	case node == nil && c.Type != "":
		node = w.create(c, c.Type, parents)
	case node == nil:
		// The true type is set when the node is opened.
		node = w.create(c, v1alpha1.NodeTypePod, parents)
	}
	if node.Phase == v1alpha1.NodePending {
		node = w.Nodes.SetMessage(node, err.Error())
	}
	return w.leave(c, node)
}

// runUnlocked runs a call that has its locks, if it needs any.
func (w caller) runUnlocked(c *call, node *v1alpha1.NodeStatus, parents edges) *v1alpha1.NodeStatus {
	if node == nil {
		node = w.create(c, c.nodeType(), parents)
	}
	if node.Phase == v1alpha1.NodePending && !w.bodies.Started(node) {
		var ready bool
		if node, ready = w.open(c, node); !ready {
			return node
		}
	}
	if c.inner != nil {
		node = c.inner.advance(w.walk, c)
	} else {
		node = w.runLeaf(c, node)
	}
	if c.Def.Metrics != nil && c.Attempt == 0 && !node.Phase.Finished() && w.Work.Allows(c.metricsTurn) {
		c.metricsTurn = w.Work.Turn()
		emitMetrics(w.walk, c.Def.Metrics, w.resolver.In(&c.Call), node)
	}
	return node
}

// open makes a Pending node ready to run. It may have waited, or have been left by `argo resubmit --memoized`.
func (w caller) open(c *call, node *v1alpha1.NodeStatus) (*v1alpha1.NodeStatus, bool) {
	if node.Type != c.nodeType() || node.Inputs == nil && len(c.Inputs)+len(c.Artifacts) > 0 || node.StartedAt.IsZero() {
		node = w.Nodes.Update(c.ID, func(n *v1alpha1.NodeStatus) {
			n.Type = c.nodeType()
			if n.Inputs == nil || n.StartedAt.IsZero() {
				n.Inputs = c.nodeInputs()
			}
			if n.StartedAt.IsZero() {
				n.StartedAt = metav1.NewTime(w.Now)
			}
		})
	}
	if c.Memoize != nil && c.Attempt == 0 && node.MemoizationStatus == nil {
		if node = consultCache(w.walk, c, node); node.MemoizationStatus == nil || node.Phase.Finished() {
			return node, false
		}
	}
	if c.inner == nil {
		return node, true
	}
	return w.Nodes.Update(c.ID, func(n *v1alpha1.NodeStatus) { n.Phase, n.Message = v1alpha1.NodeRunning, "" }), true
}

func (w caller) runLeaf(c *call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	b := w.bodies.For(c.Def.Template)
	// A daemon serves until its scope has ended, since exit handlers may need it.
	if cause := w.Halt(c.OnExit); !cause.None() && !nodes.IsDaemoned(node) {
		node = b.Stop(node, cause)
	} else {
		node = b.Run(body.Task{Call: &c.Call, Node: node, MayStart: w.admission.MayStart(), Deadline: c.deadline, Turn: &c.turn})
	}
	w.admission.Working(c.ID)
	return node
}

// afterEnd does what is due once, in the version in which a node finishes.
func (w caller) afterEnd(c *call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	w.Stir()
	c.inner = nil
	if node.Type == v1alpha1.NodeTypeSteps || node.Type == v1alpha1.NodeTypeDAG {
		dismissDaemons(w.walk, c.ID)
	}
	// A step that the controller ended before it was bound has not run, and is not worth binding now.
	if node.Type == v1alpha1.NodeTypeSkipped || c.Settings == nil && (node.Reason != "" && w.Work.Partial() || w.bind(c, node) != nil) {
		return node
	}
	if b := w.bodies.Of(node); b != nil {
		node = b.Finished(&c.Call, node)
	}
	if c.Attempt == 0 {
		saveToCache(w.walk, node)
		if c.Def.Metrics != nil {
			emitMetrics(w.walk, c.Def.Metrics, w.resolver.In(&c.Call), node)
		}
	}
	return node
}
