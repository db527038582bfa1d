package engine

import (
	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

// member is a step or a task within one call of its template. If it loops, its own call only lends its name.
type member struct {
	call

	items []call
	// source is the resolved loop that items was made from.
	source string
}

// tally sums up some calls.
type tally struct {
	// unstarted calls have no node, and unfinished ones still run or have a hook that does.
	unstarted  int
	unfinished int
	progress   progress
}

func (t *tally) add(node *v1alpha1.NodeStatus, hooksDone bool) {
	if node == nil {
		t.unstarted++
		return
	}
	if !hooksDone || !node.Phase.Finished() {
		t.unfinished++
	}
	t.progress.add(progressOf(node))
}

// over reports whether nothing more will happen among calls within c, and if they were cut short, why.
func (p *pass) over(c *call, t tally) (over bool, reason string) {
	if t.unfinished > 0 || t.unstarted == 0 {
		return t.unfinished == 0, ""
	}
	reason = p.cutShort(c)
	return reason != "", reason
}

// runStep runs a call unless its `when` is false.
func (p *pass) runStep(c *call, parents edges) *v1alpha1.NodeStatus {
	if c.step.When == "" || p.at(&c.address) != nil {
		return p.run(c, parents)
	}
	// A long loop does not judge its items again and again while they wait for room.
	if !p.mayDecide(c.boundary) || c.item != nil && !p.hasRoom(c.boundary, 0, 0) {
		return nil
	}
	runs, text, err := evalWhen(c.step.When, p.scopeAround(c))
	switch {
	case err != nil:
		return p.endUnrun(c, parents, v1alpha1.NodeError, err.Error())
	case !runs:
		return p.endUnrun(c, parents, v1alpha1.NodeSkipped, "when '"+text+"' evaluated false")
	}
	return p.run(c, parents)
}

// mayDecide reports whether a steps or DAG call may add nodes that need no room, such as skipped ones.
func (p *pass) mayDecide(c *call) bool { return !p.suspended() && p.cutShort(c) == "" }

func evalWhen(when string, s scope) (runs bool, text string, err error) {
	if text, err = template.String(when, s); err != nil {
		return false, "", err
	}
	runs, err = template.When(text)
	return runs, text, err
}

// openLoop expands a looped member. If it has no items, the result is the node that stands for it, if any yet.
func (p *pass) openLoop(m *member, begun bool, parents edges) (node *v1alpha1.NodeStatus, hasItems bool) {
	node = p.at(&m.address)
	if node != nil && node.Type != v1alpha1.NodeTypeTaskGroup {
		return node, false
	}
	if !begun && !p.mayDecide(m.boundary) {
		return nil, false
	}
	if err := p.expand(m); err != nil {
		return p.endUnrun(&m.call, parents, v1alpha1.NodeError, err.Error()), false
	}
	if len(m.items) == 0 {
		return p.endUnrun(&m.call, parents, v1alpha1.NodeSkipped, messageEmptyLoop), false
	}
	return node, true
}

func continuesOn(step *v1alpha1.WorkflowStep, phase v1alpha1.NodePhase) bool {
	on := step.ContinueOn
	return on != nil && (on.Failed && phase == v1alpha1.NodeFailed || on.Error && phase == v1alpha1.NodeError)
}

// ending is how a node with children finishes.
type ending struct {
	phase   v1alpha1.NodePhase
	message string
	// parts are the nodes whose use of resources adds up to its own.
	parts    []string
	outbound []string
}

func (p *pass) finishParent(id string, end ending) *v1alpha1.NodeStatus {
	usage := p.usageOf(end.parts)
	return p.update(id, func(n *v1alpha1.NodeStatus) {
		p.markFinished(n, end.phase, end.message)
		n.ResourcesDuration, n.OutboundNodes = usage, end.outbound
	})
}

// finishTemplate ends a steps or DAG call, with its outputs if it has succeeded.
func (p *pass) finishTemplate(c *call, end ending) *v1alpha1.NodeStatus {
	if end.phase == v1alpha1.NodeSucceeded {
		outputs, err := p.collectOutputs(c)
		if isNotYet(err) {
			p.demand.busy = true
			return p.setMessage(p.node(c.id), err.Error())
		}
		if err != nil {
			end.phase, end.message = v1alpha1.NodeError, err.Error()
		}
		p.update(c.id, func(n *v1alpha1.NodeStatus) { n.Outputs = outputs })
		p.exportOutputs(outputs)
	}
	return p.finishParent(c.id, end)
}
