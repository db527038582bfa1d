package flow

import (
	"cmp"
	"fmt"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/controller/internal/engine/templates"
)

// steps runs a steps template: its groups one after another.
type steps struct {
	groups []*group
	// passed counts the first groups, whose success is stored, and done is their progress. No pass looks at them again.
	passed int
	done   nodes.Progress
}

// group is the steps that run side by side.
type group struct {
	nodes.Address

	members []member
	roster  *roster
	daemons daemonSearch
}

func (s *steps) advance(w *walk, c *call) *v1alpha1.NodeStatus {
	done := s.done
	// last is the group before, down the first that is unfinished, and failed the first that has failed.
	// The walk goes past those two only if their daemon has let later groups begin.
	var last, down, failed *v1alpha1.NodeStatus
	end := ending{phase: v1alpha1.NodeSucceeded}
	if s.passed > 0 {
		last = w.Nodes.Get(s.groups[s.passed-1].ID)
	}
	for i := s.passed; i < len(c.Def.Steps); i++ {
		if i == len(s.groups) {
			s.groups = append(s.groups, &group{Address: w.Nodes.AddressOf(scope.GroupName(c.Name, i))})
		}
		g := s.groups[i]
		node := w.Nodes.At(&g.Address)
		if (down != nil || failed != nil) && (node == nil || last.Phase != v1alpha1.NodeSucceeded && !s.groups[i-1].daemons.finds(w, last)) {
			break
		}
		if node == nil {
			if end.cause = w.cutShort(&c.Call); !end.cause.None() {
				end.phase = v1alpha1.NodeFailed
				break
			}
			if w.Suspended() || w.Work.Exhausted() {
				return w.Nodes.SetProgress(c.ID, done)
			}
			node = g.create(w, c, last)
		}
		switch advance := func() { node = g.advance(w, c, c.Def.Steps[i]) }; {
		case node.Phase.Finished() && !g.daemons.finds(w, node):
			if g.members, g.roster = nil, nil; i == s.passed && g.daemons.none && node.Phase == v1alpha1.NodeSucceeded {
				s.passed++
				s.done.Add(nodes.ProgressOf(node))
			}
		case failed != nil:
			w.whileLost(c, failed, advance)
		case down != nil:
			w.whilePaused(advance)
		default:
			advance()
		}
		done.Add(nodes.ProgressOf(node))
		if last = node; !node.Phase.Finished() {
			down = cmp.Or(down, node)
		} else if node.Phase.Unsuccessful() {
			failed = cmp.Or(failed, node)
		}
	}
	if node := w.Nodes.SetProgress(c.ID, done); down != nil {
		return node
	}
	if failed != nil {
		end.phase, end.cause = v1alpha1.NodeFailed, nodes.CauseOf(failed)
	}
	for _, g := range s.groups {
		end.parts = append(end.parts, g.ID)
	}
	if last != nil {
		end.outbound = outboundOfGroup(w, last)
	}
	return end.finishTemplate(w, c)
}

func outboundOfGroup(w *walk, group *v1alpha1.NodeStatus) []string {
	if len(group.Children) == 0 {
		return []string{group.ID}
	}
	return w.Nodes.Outbound(group.Children...)
}

func (g *group) create(w *walk, c *call, previous *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	parents := []string{c.ID}
	if previous != nil {
		parents = outboundOfGroup(w, previous)
	}
	return w.add(&v1alpha1.NodeStatus{
		ID: g.ID, Name: g.Name, Type: v1alpha1.NodeTypeStepGroup, Phase: v1alpha1.NodeRunning, TemplateScope: c.Def.Home, BoundaryID: c.ID,
	}, parents)
}

func (g *group) advance(w *walk, c *call, written []v1alpha1.WorkflowStep) *v1alpha1.NodeStatus {
	if !w.Nodes.Reserve(g.Name, len(written), len(written)*len(g.Name)) {
		return w.Nodes.Get(g.ID)
	}
	if g.members == nil {
		g.members, g.roster = make([]member, len(written)), rosterOf(len(written))
		for i := range written {
			g.members[i] = member{call: c.child(w.Nodes.AddressOf(g.Name+"."+written[i].Name), &written[i]), itemParent: g.ID}
		}
	}
	var culprit *v1alpha1.NodeStatus
	parents, begun := below(g.ID), len(w.Nodes.Get(g.ID).Children) > 0
	t := g.roster.advance(w, c.OnExit, func(i int) (part tally, ended bool) {
		m := &g.members[i]
		failed := runInGroup(w, m, begun, parents, &part)
		culprit = cmp.Or(culprit, failed)
		return part, failed == nil && m.rests(w, part)
	})
	g.roster.countSleepers(w, &t)
	node := w.Nodes.SetProgress(g.ID, t.progress)
	over, cause := t.over(w, &c.Call)
	if !over {
		return markRunning(w, node)
	}
	if stands(node, culprit != nil) {
		return node
	}
	if w.failsFast(&c.Call) {
		cause = failFast
	}
	end := groupEnding(culprit, cause)
	end.parts = node.Children
	return end.finish(w, g.ID)
}

// runInGroup advances one step. It returns its node, or the first of its items', if that fails the group.
func runInGroup(w *walk, m *member, begun bool, parents edges, t *tally) (culprit *v1alpha1.NodeStatus) {
	var node *v1alpha1.NodeStatus
	if !templates.IsLoop(m.Step) {
		node = w.runStep(&m.call, parents)
	} else if whole, hasItems := m.openLoop(w, begun, parents); !hasItems {
		node = whole
	} else {
		items := m.runItems(w, parents, lifecycleHooks|exitHook)
		t.merge(items.tally)
		return items.culprit.node
	}
	t.add(node, node == nil || node.Type == v1alpha1.NodeTypeSkipped || runHooks(w, &m.call, node, lifecycleHooks|exitHook))
	if node != nil && node.Phase.Unsuccessful() && !continuesOn(m.Step, node.Phase) {
		return node
	}
	return nil
}

// groupEnding judges a group by its first failed step, if it has one, and by why it was cut short, if it was.
func groupEnding(culprit *v1alpha1.NodeStatus, cause nodes.Cause) ending {
	switch {
	case culprit == nil && cause.None():
		return ending{phase: v1alpha1.NodeSucceeded}
	case culprit == nil || cause == failFast:
		return ending{phase: v1alpha1.NodeFailed, cause: cause}
	case culprit.Reason == v1alpha1.NodeReasonTimeout:
		return ending{phase: v1alpha1.NodeFailed, cause: nodes.CauseOf(culprit)}
	case culprit.Type == v1alpha1.NodeTypeSkipped && culprit.Phase == v1alpha1.NodeError:
		message := fmt.Sprintf("step group deemed errored due to child %s error: %s", culprit.Name, culprit.Message)
		return ending{phase: v1alpha1.NodeError, cause: nodes.Saying(message)}
	}
	return ending{phase: v1alpha1.NodeFailed, cause: nodes.Saying("child '" + culprit.ID + "' failed")}
}
