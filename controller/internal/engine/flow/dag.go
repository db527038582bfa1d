package flow

import (
	"slices"

	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/templates"
	"sluice.dev/sluice/internal/template"
)

// dag runs a DAG template: each task once those that it depends on have settled.
type dag struct {
	graph *templates.Graph
	// members and settled have the tasks in the order in which they are written.
	members []member
	// settled has the nodes of the tasks that have settled with all their hooks, as of their last visit.
	settled []*v1alpha1.NodeStatus
	// down marks the daemons that are being retried, and all that depends on them.
	down []bool
	// blocker is, for a task without a node, 1 more than a dependency that had not settled when it was last visited.
	blocker []int
	targets []int
	// order lists the targets and all that they need, each task after its dependencies.
	order []int
	// roster has positions in order.
	roster *roster
}

func (d *dag) open(w *walk, c *call) error {
	target, err := w.resolver.In(&c.Call).String(c.Def.DAG.Target)
	if err == nil {
		d.targets, err = c.Def.Graph.Targets(target)
	}
	if err != nil {
		return err
	}
	tasks := c.Def.DAG.Tasks
	d.graph, d.order = c.Def.Graph, c.Def.Graph.Order(d.targets)
	d.members, d.settled = make([]member, len(tasks)), make([]*v1alpha1.NodeStatus, len(tasks))
	d.down, d.blocker, d.roster = make([]bool, len(tasks)), make([]int, len(tasks)), rosterOf(len(d.order))
	for _, i := range d.order {
		address := w.Nodes.AddressOf(c.Name + "." + tasks[i].Name)
		d.members[i] = member{call: c.child(address, &tasks[i].WorkflowStep), itemParent: address.ID}
	}
	w.Work.Spend(pass.NodeWork / 8 * len(tasks))
	return nil
}

func (d *dag) advance(w *walk, c *call) *v1alpha1.NodeStatus {
	if tasks := len(c.Def.DAG.Tasks); !w.Nodes.Reserve(c.Name, tasks, tasks*len(c.Name)) {
		return w.Nodes.Get(c.ID)
	}
	if d.graph == nil {
		if err := d.open(w, c); err != nil {
			return w.Nodes.Finish(c.ID, v1alpha1.NodeError, nodes.Saying("dag.target: "+err.Error()))
		}
	}
	var current int
	parents := func() []string { return d.parentsOf(w, c, current) }
	t := d.roster.advance(w, c.OnExit, func(position int) (part tally, ended bool) {
		current = d.order[position]
		d.settled[current] = nil
		if blocker := d.blocker[current]; blocker > 0 && d.settled[blocker-1] == nil {
			return tally{unstarted: 1}, false
		}
		node, hooksDone := d.runBehindDaemons(w, c, current, parents)
		part.add(node, hooksDone)
		if node != nil && hooksDone && nodes.IsSettled(node) {
			d.settled[current] = node
		}
		// A daemon that goes down reaches its dependants through the tasks in between.
		return part, !w.Nodes.AnyDaemon() && d.members[current].rests(w, part)
	})
	d.roster.countSleepers(w, &t)
	node := w.Nodes.SetProgress(c.ID, t.progress)
	over, cause := t.over(w, &c.Call)
	if !over {
		return node
	}
	return d.ending(w, c, cause).finishTemplate(w, c)
}

// runBehindDaemons is runTask, with nothing started while a daemon that the task depends on is down.
func (d *dag) runBehindDaemons(w *walk, c *call, task int, parents edges) (node *v1alpha1.NodeStatus, hooksDone bool) {
	if d.down[task] = w.Nodes.AnyDaemon() && slices.ContainsFunc(d.graph.Needs[task], func(i int) bool { return d.down[i] }); d.down[task] {
		w.whilePaused(func() { node, hooksDone = d.runTask(w, c, task, parents) })
		return node, hooksDone
	}
	if node, hooksDone = d.runTask(w, c, task, parents); node != nil && w.Nodes.AnyDaemon() && !nodes.IsSettled(node) {
		d.down[task] = nodes.IsDaemonDown(node) || node.Type == v1alpha1.NodeTypeTaskGroup && d.members[task].daemons.finds(w, node)
	}
	return node, hooksDone
}

// runTask returns a task's node, if it has one yet, and whether its hooks have finished.
func (d *dag) runTask(w *walk, c *call, task int, parents edges) (*v1alpha1.NodeStatus, bool) {
	m := &d.members[task]
	node := w.Nodes.At(&m.Address)
	if d.blocker[task] = 0; node == nil {
		if at := slices.IndexFunc(d.graph.Needs[task], func(i int) bool { return d.settled[i] == nil }); at >= 0 {
			d.blocker[task] = d.graph.Needs[task][at] + 1
			return nil, true
		}
		if !d.dependenciesMet(w, task) {
			if w.Suspended() || w.failsFast(&c.Call) || w.Halt(c.OnExit).Limit != "" || w.Work.Exhausted() {
				return nil, true
			}
			node = w.endUnrun(&m.call, parents, v1alpha1.NodeOmitted, nodes.Saying("omitted: depends condition not met"))
		}
	}
	hooks := lifecycleHooks | exitHook
	switch {
	case !templates.IsLoop(m.Step):
		node = w.runStep(&m.call, parents)
	case node == nil || !node.Phase.Finished() || node.Type == v1alpha1.NodeTypeTaskGroup && m.daemons.finds(w, node):
		node, hooks = runTaskGroup(w, m, node != nil, parents), lifecycleHooks
	default:
		m.loop, hooks = nil, lifecycleHooks
	}
	return node, node == nil || runHooks(w, &m.call, node, hooks)
}

func (d *dag) parentsOf(w *walk, c *call, task int) []string {
	needs := d.graph.Needs[task]
	if len(needs) == 0 {
		return []string{c.ID}
	}
	ids := make([]string, len(needs))
	for j, i := range needs {
		ids[j] = d.settled[i].ID
	}
	return w.Nodes.Outbound(ids...)
}

func runTaskGroup(w *walk, m *member, begun bool, parents edges) *v1alpha1.NodeStatus {
	node, hasItems := m.openLoop(w, begun, parents)
	if !hasItems {
		return node
	}
	if node == nil {
		w.create(&m.call, v1alpha1.NodeTypeTaskGroup, parents)
	}
	items := m.runItems(w, below(m.ID), exitHook)
	node = w.Nodes.SetProgress(m.ID, items.progress)
	over, cause := items.over(w, m.Boundary)
	end := ending{phase: v1alpha1.NodeSucceeded, cause: cause, parts: node.Children}
	switch {
	case !over:
		return markRunning(w, node)
	case stands(node, items.last.node != nil):
		return node
	case !cause.None():
		end.phase = v1alpha1.NodeFailed
	case items.last.node != nil:
		end.phase = items.last.node.Phase
	}
	return end.finish(w, m.ID)
}

// dependenciesMet judges a task whose dependencies have all settled.
func (d *dag) dependenciesMet(w *walk, task int) bool {
	if depends := d.graph.Depends[task]; depends != nil {
		return depends.Eval(func(name string, result template.Result) bool {
			return hasResult(w, d.settled[d.graph.Index[name]], result)
		})
	}
	return !slices.ContainsFunc(d.graph.Needs[task], func(i int) bool {
		phase := d.settled[i].Phase
		return phase.Finished() && phase != v1alpha1.NodeSucceeded && phase != v1alpha1.NodeSkipped && !continuesOn(d.members[i].Step, phase)
	})
}

var phaseOfResult = map[template.Result]v1alpha1.NodePhase{
	template.Succeeded: v1alpha1.NodeSucceeded,
	template.Failed:    v1alpha1.NodeFailed,
	template.Errored:   v1alpha1.NodeError,
	template.Skipped:   v1alpha1.NodeSkipped,
	template.Omitted:   v1alpha1.NodeOmitted,
}

func hasResult(w *walk, node *v1alpha1.NodeStatus, result template.Result) bool {
	if result == template.Daemoned {
		return nodes.IsDaemoned(node)
	}
	if result != template.AnySucceeded && result != template.AllFailed {
		return node.Phase == phaseOfResult[result]
	}
	if node.Type != v1alpha1.NodeTypeTaskGroup {
		return false
	}
	items := 0
	for _, id := range node.Children {
		item := w.Nodes.Get(id)
		if item == nil || nodes.IsHook(item) {
			continue
		}
		if items++; result == template.AnySucceeded && item.Phase == v1alpha1.NodeSucceeded {
			return true
		} else if result == template.AllFailed && item.Phase != v1alpha1.NodeFailed {
			return false
		}
	}
	return result == template.AllFailed && items > 0
}

// ending judges a DAG by its targets. One that did not run stands for the worst of what it depends on.
func (d *dag) ending(w *walk, c *call, cause nodes.Cause) ending {
	end := ending{phase: v1alpha1.NodeSucceeded, cause: cause}
	verdicts := make([]v1alpha1.NodePhase, len(d.members))
	for _, i := range d.order {
		node := d.settled[i]
		if node == nil {
			continue
		}
		end.parts, verdicts[i] = append(end.parts, node.ID), node.Phase
		for _, j := range d.graph.Needs[i] {
			if !nodes.HasRun(node) && !verdicts[i].Unsuccessful() && verdicts[j].Unsuccessful() {
				verdicts[i] = verdicts[j]
			}
		}
	}
	var targets []string
	firstCounts := ptr.Deref(c.Def.DAG.FailFast, true)
	for _, i := range d.targets {
		if node := d.settled[i]; node != nil {
			targets = append(targets, node.ID)
		}
		if verdicts[i].Unsuccessful() && !continuesOn(d.members[i].Step, verdicts[i]) && (end.phase == v1alpha1.NodeSucceeded || !firstCounts) {
			end.phase = verdicts[i]
		}
	}
	end.outbound = w.Nodes.Outbound(targets...)
	if w.failsFast(&c.Call) {
		end.cause = failFast
	}
	if !end.cause.None() || w.Halt(c.OnExit).Reason == v1alpha1.NodeReasonShutdown && w.Nodes.HasFailedChild(c.ID) {
		end.phase = v1alpha1.NodeFailed
	}
	return end
}
