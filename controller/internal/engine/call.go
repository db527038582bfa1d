package engine

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

// call is one use of a template, and so one node. Calls form a tree in Memory that follows the unfinished work.
type call struct {
	address

	// step is the call as it was written.
	step *v1alpha1.WorkflowStep
	// boundary is the enclosing steps or DAG call, or nil.
	boundary *call
	// owner is the call that this one is an attempt or a hook of.
	owner *call
	item  *item
	depth int
	// attempt counts from 1. It is 0 for a call that is not an attempt.
	attempt int
	hook    bool
	// onExit is set throughout an exit handler.
	onExit bool

	binding

	groups      []*group
	tasks       *dagRun
	lastAttempt *call
	hooks       *hookSet
}

// edges returns the parents of a node in the graph of execution. It is asked only when the node is created.
type edges func() []string

func below(id string) edges { return func() []string { return []string{id} } }

func noEdges() []string { return nil }

// child returns a call within a steps or DAG call.
func (c *call) child(a address, step *v1alpha1.WorkflowStep) call {
	return call{address: a, step: step, boundary: c, depth: c.depth + 1, onExit: c.onExit}
}

func (c *call) boundaryID() string {
	if c.boundary == nil {
		return ""
	}
	return c.boundary.id
}

func (c *call) nodeType() v1alpha1.NodeType {
	if c.retry != nil && c.attempt == 0 {
		return v1alpha1.NodeTypeRetry
	}
	return c.def.bodyType()
}

// templateScope is where a call's template name is looked up.
func (p *pass) templateScope(c *call) string {
	if c.boundary == nil {
		return p.rootScope()
	}
	return c.boundary.def.home
}

// run advances a call, and returns its node. That is nil if the call cannot begin yet.
func (p *pass) run(c *call, parents edges) *v1alpha1.NodeStatus {
	node := p.at(&c.address)
	if node == nil && !p.mayBegin(c) {
		return nil
	}
	if node == nil || !node.Phase.Finished() {
		node = p.runUnfinished(c, node, parents)
	}
	if node != nil && p.ended[c.id] {
		node = p.afterEnd(c, node)
	}
	return node
}

func (p *pass) runUnfinished(c *call, node *v1alpha1.NodeStatus, parents edges) *v1alpha1.NodeStatus {
	if node == nil {
		if err := p.checkGrowth(c); err != nil {
			return p.endUnrun(c, parents, v1alpha1.NodeError, err.Error())
		}
	}
	if node == nil || !c.lasting {
		if err := p.bind(c, node); err != nil {
			return p.unbound(c, node, parents, err)
		}
	}
	if len(c.locks.Claims) > 0 && c.attempt == 0 {
		return p.runLocked(c, node, parents)
	}
	return p.runBody(c, node, parents)
}

// runBody runs a call that has its locks, if it needs any.
func (p *pass) runBody(c *call, node *v1alpha1.NodeStatus, parents edges) *v1alpha1.NodeStatus {
	if node == nil {
		node = p.create(p.newNode(c, c.nodeType()), parents())
	}
	if node.Phase == v1alpha1.NodePending {
		var ready bool
		if node, ready = p.open(c, node); !ready {
			return node
		}
	}
	switch c.nodeType() {
	case v1alpha1.NodeTypeRetry:
		node = p.runRetry(c, node)
	case v1alpha1.NodeTypeSteps:
		node = p.runSteps(c)
	case v1alpha1.NodeTypeDAG:
		node = p.runDAG(c)
	case v1alpha1.NodeTypeSuspend:
		node = p.runSuspend(c, node)
	default:
		node = p.runPod(c, node)
	}
	if !node.Phase.Finished() {
		p.emitRunningMetrics(c, node)
	}
	return node
}

// open makes a Pending node ready to run. It may have waited, or have been left by `argo resubmit --memoized`.
func (p *pass) open(c *call, node *v1alpha1.NodeStatus) (*v1alpha1.NodeStatus, bool) {
	if _, started := p.podOf(node); started {
		return node, true
	}
	node = p.update(c.id, func(n *v1alpha1.NodeStatus) {
		n.Type = c.nodeType()
		if n.Inputs == nil || n.StartedAt.IsZero() {
			n.Inputs = c.nodeInputs()
		}
		if n.StartedAt.IsZero() {
			n.StartedAt = metav1.NewTime(p.Now)
		}
	})
	if c.memoize != nil && c.attempt == 0 && node.MemoizationStatus == nil {
		if node = p.consultCache(c, node); node.MemoizationStatus == nil || node.Phase.Finished() {
			return node, false
		}
	}
	if node.Type == v1alpha1.NodeTypePod {
		return node, true
	}
	return p.update(c.id, func(n *v1alpha1.NodeStatus) {
		n.Phase, n.Message = v1alpha1.NodeRunning, ""
		if n.Type == v1alpha1.NodeTypeSuspend {
			p.openSuspend(c, n)
		}
	}), true
}

func (p *pass) newNode(c *call, nodeType v1alpha1.NodeType) *v1alpha1.NodeStatus {
	called := c.target
	if called == (target{}) {
		called = target{c.step.Template, c.step.TemplateRef}
	}
	node := &v1alpha1.NodeStatus{
		ID: c.id, Name: c.name, Type: nodeType, Phase: v1alpha1.NodePending,
		TemplateName: called.template, TemplateRef: called.ref, TemplateScope: p.templateScope(c),
		BoundaryID: c.boundaryID(),
	}
	if c.hook || c.attempt > 0 {
		node.NodeFlag = &v1alpha1.NodeFlag{Hooked: c.hook, Retried: c.attempt > 0}
	}
	if nodeType != v1alpha1.NodeTypeSkipped && c.settings != nil {
		node.Inputs = c.nodeInputs()
		if c.attempt == 0 {
			node.DisplayName = c.displayName
		}
	}
	return node
}

func (c *call) nodeInputs() *v1alpha1.Inputs {
	if len(c.inputs) == 0 {
		return nil
	}
	return &v1alpha1.Inputs{Parameters: c.inputs}
}

// endUnrun records a call that ends without having run.
func (p *pass) endUnrun(c *call, parents edges, phase v1alpha1.NodePhase, message string) *v1alpha1.NodeStatus {
	if p.at(&c.address) != nil {
		return p.finish(c.id, phase, message)
	}
	node := p.newNode(c, v1alpha1.NodeTypeSkipped)
	p.markFinished(node, phase, message)
	return p.create(node, parents())
}

// unbound handles a call whose template or inputs cannot be resolved, for now or for good.
func (p *pass) unbound(c *call, node *v1alpha1.NodeStatus, parents edges, err error) *v1alpha1.NodeStatus {
	if node != nil {
		if _, started := p.podOf(node); started {
			// Its pod was resolved before, and decides the outcome.
			return p.haltOrKeep(c, node)
		}
	}
	if !isNotYet(err) {
		if c.boundary != nil && c.boundary.def.DAG != nil && !c.hook {
			err = fmt.Errorf("task '%s' errored: %w", c.name, err)
		}
		return p.endUnrun(c, parents, v1alpha1.NodeError, err.Error())
	}
	if node == nil {
		// The true type is set when the node is opened.
		nodeType := v1alpha1.NodeTypePod
		if c.def != nil {
			nodeType = c.def.bodyType()
		}
		node = p.create(p.newNode(c, nodeType), parents())
	}
	if node.Phase == v1alpha1.NodePending {
		node = p.setMessage(node, err.Error())
	}
	return p.haltOrKeep(c, node)
}

// haltOrKeep leaves a node that cannot be walked as it is, with its locks, unless it must end.
func (p *pass) haltOrKeep(c *call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	p.demand.busy, p.demand.incomplete = true, true
	if reason := p.halt(c); reason != "" {
		return p.interrupt(node, reason)
	}
	return node
}

// afterEnd does what is due once, in the version in which a node finishes.
func (p *pass) afterEnd(c *call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	c.groups, c.tasks, c.lastAttempt = nil, nil, nil
	if node.Type == v1alpha1.NodeTypeSkipped || c.settings == nil && p.bind(c, node) != nil {
		return node
	}
	if _, hadPod := p.Pods[c.id]; hadPod {
		node = p.addWrittenOutputs(c, node)
	}
	if c.attempt == 0 {
		p.saveToCache(node)
		p.emitMetrics(c.def.Metrics, p.scopeIn(c), node)
	}
	return node
}
