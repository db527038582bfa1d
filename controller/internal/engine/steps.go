package engine

import (
	"fmt"
	"strconv"

	"sluice.dev/sluice/api/v1alpha1"
)

// group is the steps that run side by side.
type group struct {
	address

	members []member
}

func groupName(steps string, index int) string { return steps + "[" + strconv.Itoa(index) + "]" }

func (p *pass) runSteps(c *call) *v1alpha1.NodeStatus {
	var done progress
	var last *v1alpha1.NodeStatus
	end := ending{phase: v1alpha1.NodeSucceeded}
	for i, steps := range c.def.Steps {
		if i == len(c.groups) {
			c.groups = append(c.groups, &group{address: p.addressOf(groupName(c.name, i))})
		}
		g := c.groups[i]
		node := p.at(&g.address)
		if node == nil {
			if reason := p.cutShort(c); reason != "" {
				end.phase, end.message = v1alpha1.NodeFailed, reason
				break
			}
			if p.suspended() {
				return p.setProgress(c.id, done)
			}
			node = p.createGroup(c, g, last)
		}
		if !node.Phase.Finished() {
			node = p.runGroup(c, g, steps)
		}
		done.add(progressOf(node))
		if !node.Phase.Finished() {
			return p.setProgress(c.id, done)
		}
		last, g.members = node, nil
		if node.Phase.Unsuccessful() {
			end.phase, end.message = v1alpha1.NodeFailed, node.Message
			break
		}
	}
	p.setProgress(c.id, done)
	for _, g := range c.groups {
		end.parts = append(end.parts, g.id)
	}
	if last != nil {
		end.outbound = p.outboundOfGroup(last)
	}
	return p.finishTemplate(c, end)
}

func (p *pass) outboundOfGroup(group *v1alpha1.NodeStatus) []string {
	if len(group.Children) == 0 {
		return []string{group.ID}
	}
	return p.outboundOfAll(nil, group.Children)
}

func (p *pass) createGroup(c *call, g *group, previous *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	parents := []string{c.id}
	if previous != nil {
		parents = p.outboundOfGroup(previous)
	}
	return p.create(&v1alpha1.NodeStatus{
		ID: g.id, Name: g.name, Type: v1alpha1.NodeTypeStepGroup, Phase: v1alpha1.NodeRunning,
		TemplateScope: c.def.home, BoundaryID: c.id,
	}, parents)
}

func (p *pass) runGroup(c *call, g *group, steps []v1alpha1.WorkflowStep) *v1alpha1.NodeStatus {
	if g.members == nil {
		g.members = make([]member, len(steps))
		for i := range steps {
			g.members[i].call = c.child(p.addressOf(g.name+"."+steps[i].Name), &steps[i])
		}
	}
	var t tally
	var culprit *v1alpha1.NodeStatus
	record := func(step *call, node *v1alpha1.NodeStatus) {
		t.add(node, node == nil || node.Type == v1alpha1.NodeTypeSkipped || p.runHooks(step, node, lifecycleHooks|exitHook))
		if culprit == nil && node != nil && node.Phase.Unsuccessful() && !continuesOn(step.step, node.Phase) {
			culprit = node
		}
	}
	parents, begun := below(g.id), len(p.node(g.id).Children) > 0
	for i := range g.members {
		m := &g.members[i]
		if !isLoop(m.step) {
			record(&m.call, p.runStep(&m.call, parents))
		} else if node, hasItems := p.openLoop(m, begun, parents); !hasItems {
			record(&m.call, node)
		} else {
			for j := range m.items {
				record(&m.items[j], p.runStep(&m.items[j], parents))
			}
		}
	}
	node := p.setProgress(g.id, t.progress)
	over, reason := p.over(c, t)
	if !over {
		return p.update(g.id, func(n *v1alpha1.NodeStatus) { n.Phase = v1alpha1.NodeRunning })
	}
	if p.failsFast(c) {
		reason = messageFailFast
	}
	end := groupEnding(culprit, reason)
	end.parts = node.Children
	return p.finishParent(g.id, end)
}

// groupEnding judges a group by its first failed step, if it has one, and by why it was cut short, if it was.
func groupEnding(culprit *v1alpha1.NodeStatus, reason string) ending {
	switch {
	case culprit == nil && reason == "":
		return ending{phase: v1alpha1.NodeSucceeded}
	case culprit == nil || reason == messageFailFast:
		return ending{phase: v1alpha1.NodeFailed, message: reason}
	case culprit.Message == messageTimeout:
		return ending{phase: v1alpha1.NodeFailed, message: culprit.Message}
	case culprit.Type == v1alpha1.NodeTypeSkipped && culprit.Phase == v1alpha1.NodeError:
		return ending{
			phase:   v1alpha1.NodeError,
			message: fmt.Sprintf("step group deemed errored due to child %s error: %s", culprit.Name, culprit.Message),
		}
	}
	return ending{phase: v1alpha1.NodeFailed, message: "child '" + culprit.ID + "' failed"}
}
