package flow

import (
	"time"

	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/admission"
	"sluice.dev/sluice/controller/internal/engine/body"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
)

var failFast = nodes.Cause{Reason: v1alpha1.NodeReasonFailFast, Message: "template has failed or errored children and failFast enabled"}

// call is a [scope.Call] with how far it has got. Calls form a tree that follows the unfinished work, and is kept
// from pass to pass. That tree is only a cache, and never assumes that a plan was stored.
type call struct {
	scope.Call

	// inner runs the calls within this one. It is nil for a leaf, and for a call that has not begun or has ended.
	inner composite
	// hooks are in the order in which they run, so the exit handler is the last.
	hooks []*call
	// bound means that the binding rests only on what is in the stored status, and need not be made again.
	bound bool
	// boundAt is the cache's count of bindings when it was made.
	boundAt int
	// due means that the step's `when` was found to be true.
	due bool
	// deadline is when the retry strategy ends an attempt, or zero.
	deadline time.Time
	// turn is for the one evaluation that the call may be stuck on, and metricsTurn for its real-time metrics.
	turn, metricsTurn pass.Turn
	// ownerPhase is that in which a hook's expression was last false.
	ownerPhase v1alpha1.NodePhase
}

// composite is the state of a steps, DAG or retry call.
type composite interface {
	advance(w *walk, c *call) *v1alpha1.NodeStatus
}

// child returns a call within a steps or DAG call.
func (c *call) child(address nodes.Address, step *v1alpha1.WorkflowStep) call {
	return call{Call: scope.Call{Address: address, Step: step, Boundary: &c.Call, Depth: c.Depth + 1, OnExit: c.OnExit, InHook: c.InHook}}
}

func (c *call) nodeType() v1alpha1.NodeType {
	if c.Retries() {
		return v1alpha1.NodeTypeRetry
	}
	return c.Type
}

func (c *call) nodeInputs() *v1alpha1.Inputs {
	if len(c.Inputs)+len(c.Artifacts) == 0 {
		return nil
	}
	return &v1alpha1.Inputs{Parameters: c.Inputs, Artifacts: c.Artifacts}
}

// edges returns the parents of a node in the graph of execution. It is asked only when the node is created.
type edges func() []string

func below(id string) edges { return func() []string { return []string{id} } }

func noEdges() []string { return nil }

// walk is what steps, DAGs, loops, retries and hooks have in common during one pass.
type walk struct {
	*pass.State

	resolver  *scope.Resolver
	admission *admission.Admission
	bodies    body.Set
	// run advances a call, and returns its node. That is nil if the call cannot begin yet.
	run func(c *call, parents edges) *v1alpha1.NodeStatus

	cache  *Cache
	around daemonScope
	// daemons has the calls of the daemons that the walk has passed, by node ID.
	daemons map[string]*call
}

// mayBegin reports whether a call within boundary, which may be nil, may get its node now.
func (w *walk) mayBegin(boundary *scope.Call, onExit, hook bool) bool {
	return w.admission.HasRoom(boundary) && !w.Suspended() && w.Halt(onExit).None() && (hook || !w.failsFast(boundary))
}

// mayDecide reports whether a steps or DAG call may add nodes that need no room, such as skipped ones.
func (w *walk) mayDecide(c *scope.Call) bool { return !w.Suspended() && w.cutShort(c).None() }

// failsFast reports whether a steps or DAG call, which may be nil, has a failed child and must start no other.
func (w *walk) failsFast(c *scope.Call) bool {
	return c != nil && ptr.Deref(c.Def.FailFast, false) && w.Nodes.HasFailedChild(c.ID)
}

// cutShort says why a steps or DAG call will start no more children.
func (w *walk) cutShort(c *scope.Call) nodes.Cause {
	if w.failsFast(c) {
		return failFast
	}
	return w.Halt(c.OnExit)
}

// create gives a call its node.
func (w *walk) create(c *call, nodeType v1alpha1.NodeType, parents edges) *v1alpha1.NodeStatus {
	return w.add(w.newNode(c, nodeType), parents())
}

func (w *walk) add(node *v1alpha1.NodeStatus, parents []string) *v1alpha1.NodeStatus {
	w.Work.Spend(pass.NodeWork + pass.VisitWork*len(parents) + len(node.Name) + len(node.Message))
	return w.Nodes.Create(node, parents)
}

func (w *walk) newNode(c *call, nodeType v1alpha1.NodeType) *v1alpha1.NodeStatus {
	node := &v1alpha1.NodeStatus{
		ID: c.ID, Name: c.Name, Type: nodeType, Phase: v1alpha1.NodePending, BoundaryID: c.BoundaryID(), Note: c.Note,
		TemplateName: c.Target.Template, TemplateRef: c.Target.Ref, TemplateScope: w.resolver.TemplateScope(&c.Call),
	}
	if node.TemplateName == "" && node.TemplateRef == nil {
		node.TemplateName, node.TemplateRef = c.Step.Template, c.Step.TemplateRef
	}
	if c.Hook || c.Attempt > 0 {
		node.NodeFlag = &v1alpha1.NodeFlag{Hooked: c.Hook, Retried: c.Attempt > 0}
	}
	if nodeType != v1alpha1.NodeTypeSkipped && c.Settings != nil {
		node.Inputs = c.nodeInputs()
		if c.Attempt == 0 {
			node.DisplayName = c.DisplayName
		}
	}
	return node
}

// endUnrun records a call that ends without having run.
func (w *walk) endUnrun(c *call, parents edges, phase v1alpha1.NodePhase, cause nodes.Cause) *v1alpha1.NodeStatus {
	if w.Nodes.At(&c.Address) != nil {
		return w.Nodes.Finish(c.ID, phase, cause)
	}
	node := w.newNode(c, v1alpha1.NodeTypeSkipped)
	w.Nodes.MarkFinished(node, phase, cause)
	return w.add(node, parents())
}

func (w *walk) fail(c *call, parents edges, err error) *v1alpha1.NodeStatus {
	return w.endUnrun(c, parents, v1alpha1.NodeError, nodes.Saying(err.Error()))
}

// leave keeps a node that cannot be walked as it is, with its locks, unless it must end.
func (w *walk) leave(c *call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	w.admission.Incomplete()
	cause := w.Halt(c.OnExit)
	if cause.None() {
		return node
	}
	if b := w.bodies.Of(node); b != nil {
		return b.Stop(node, cause)
	}
	return w.Nodes.Finish(node.ID, v1alpha1.NodeFailed, cause)
}

// runStep runs a call unless its `when` is false.
func (w *walk) runStep(c *call, parents edges) *v1alpha1.NodeStatus {
	if c.Step.When == "" || c.due || w.Nodes.At(&c.Address) != nil {
		return w.run(c, parents)
	}
	// A long loop does not judge its items while they wait for room.
	if !w.mayDecide(c.Boundary) || c.Item != nil && !w.admission.HasRoom(c.Boundary) || w.Work.Exhausted() {
		return nil
	}
	runs, text, err := w.resolver.Around(&c.Call).When(c.Step.When)
	switch {
	case err != nil:
		return w.fail(c, parents, err)
	case !runs:
		return w.endUnrun(c, parents, v1alpha1.NodeSkipped, nodes.Saying("when '"+text+"' evaluated false"))
	}
	c.due = true
	return w.run(c, parents)
}
