package engine

import (
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

const messageOmitted = "omitted: depends condition not met"

// dagRun is the tasks of one call of a DAG template.
type dagRun struct {
	members []member
	targets []int
	order   []int
	// settled has the nodes of the tasks that have finished with all their hooks. Each pass fills it anew.
	settled []*v1alpha1.NodeStatus
}

func (p *pass) newDAGRun(c *call) (*dagRun, error) {
	dag, g := c.def.DAG, c.def.graph
	text, err := template.String(dag.Target, p.scopeIn(c))
	if err != nil {
		return nil, err
	}
	names := strings.Fields(text)
	if len(names) == 0 {
		names = g.leaves
	}
	targets, err := g.places(names)
	if err != nil {
		return nil, err
	}
	run := &dagRun{
		members: make([]member, len(dag.Tasks)), settled: make([]*v1alpha1.NodeStatus, len(dag.Tasks)),
		targets: targets, order: g.order(targets),
	}
	for _, i := range run.order {
		run.members[i].call = c.child(p.addressOf(c.name+"."+dag.Tasks[i].Name), &dag.Tasks[i].WorkflowStep)
	}
	return run, nil
}

func (p *pass) runDAG(c *call) *v1alpha1.NodeStatus {
	if c.tasks == nil {
		var err error
		if c.tasks, err = p.newDAGRun(c); err != nil {
			return p.finish(c.id, v1alpha1.NodeError, fmt.Sprintf("dag.target: %v", err))
		}
	}
	run := c.tasks
	clear(run.settled)
	var t tally
	var current int
	parents := func() []string { return p.taskParents(c, current) }
	for _, current = range run.order {
		node, hooksDone := p.runTask(c, current, parents)
		t.add(node, hooksDone)
		if node != nil && hooksDone && node.Phase.Finished() {
			run.settled[current] = node
		}
	}
	node := p.setProgress(c.id, t.progress)
	over, reason := p.over(c, t)
	if !over {
		return node
	}
	return p.finishTemplate(c, p.dagEnding(c, reason))
}

// runTask returns a task's node, if it has one yet, and whether its hooks have finished.
func (p *pass) runTask(c *call, task int, parents edges) (*v1alpha1.NodeStatus, bool) {
	m := &c.tasks.members[task]
	node := p.at(&m.address)
	if node == nil {
		if slices.ContainsFunc(c.def.graph.needs[task], func(i int) bool { return c.tasks.settled[i] == nil }) {
			return nil, true
		}
		if !p.dependenciesMet(c, task) {
			if p.suspended() || p.failsFast(c) {
				return nil, true
			}
			node = p.endUnrun(&m.call, parents, v1alpha1.NodeOmitted, messageOmitted)
		}
	}
	hooks := lifecycleHooks | exitHook
	switch {
	case !isLoop(m.step):
		node = p.runStep(&m.call, parents)
	case node == nil || !node.Phase.Finished():
		node, hooks = p.runTaskGroup(m, node != nil, parents), lifecycleHooks
	default:
		m.items, hooks = nil, lifecycleHooks
	}
	return node, node == nil || p.runHooks(&m.call, node, hooks)
}

func (p *pass) taskParents(c *call, task int) []string {
	needs := c.def.graph.needs[task]
	if len(needs) == 0 {
		return []string{c.id}
	}
	var parents []string
	for _, i := range needs {
		parents = p.outbound(parents, p.node(c.tasks.settled[i].ID))
	}
	return parents
}

func (p *pass) runTaskGroup(m *member, begun bool, parents edges) *v1alpha1.NodeStatus {
	node, hasItems := p.openLoop(m, begun, parents)
	if !hasItems {
		return node
	}
	if node == nil {
		p.create(p.newNode(&m.call, v1alpha1.NodeTypeTaskGroup), parents())
	}
	var t tally
	end, group := ending{phase: v1alpha1.NodeSucceeded}, below(m.id)
	for i := range m.items {
		item := p.runStep(&m.items[i], group)
		t.add(item, item == nil || p.runHooks(&m.items[i], item, exitHook))
		if item != nil && item.Phase.Unsuccessful() {
			end.phase = item.Phase
		}
	}
	node = p.setProgress(m.id, t.progress)
	over, reason := p.over(m.boundary, t)
	if !over {
		return p.update(m.id, func(n *v1alpha1.NodeStatus) { n.Phase = v1alpha1.NodeRunning })
	}
	if reason != "" {
		end = ending{phase: v1alpha1.NodeFailed, message: reason}
	}
	end.parts = node.Children
	return p.finishParent(m.id, end)
}

// dependenciesMet judges a task whose dependencies have all settled.
func (p *pass) dependenciesMet(c *call, task int) bool {
	g, run := c.def.graph, c.tasks
	if depends := g.depends[task]; depends != nil {
		return depends.Eval(func(name string, result template.Result) bool {
			return p.hasResult(run.settled[g.index[name]], result)
		})
	}
	return !slices.ContainsFunc(g.needs[task], func(i int) bool {
		phase := run.settled[i].Phase
		return phase != v1alpha1.NodeSucceeded && phase != v1alpha1.NodeSkipped && !continuesOn(run.members[i].step, phase)
	})
}

var phaseOfResult = map[template.Result]v1alpha1.NodePhase{
	template.Succeeded: v1alpha1.NodeSucceeded,
	template.Failed:    v1alpha1.NodeFailed,
	template.Errored:   v1alpha1.NodeError,
	template.Skipped:   v1alpha1.NodeSkipped,
	template.Omitted:   v1alpha1.NodeOmitted,
}

func (p *pass) hasResult(node *v1alpha1.NodeStatus, result template.Result) bool {
	if result != template.AnySucceeded && result != template.AllFailed {
		return node.Phase == phaseOfResult[result]
	}
	if node.Type != v1alpha1.NodeTypeTaskGroup {
		return false
	}
	items, phases := 0, map[v1alpha1.NodePhase]int{}
	for _, id := range node.Children {
		if item := p.node(id); item != nil && !isHook(item) {
			items++
			phases[item.Phase]++
		}
	}
	if result == template.AnySucceeded {
		return phases[v1alpha1.NodeSucceeded] > 0
	}
	return items > 0 && phases[v1alpha1.NodeFailed] == items
}

// dagEnding judges a DAG by its targets. One that did not run stands for the worst of what it depends on.
func (p *pass) dagEnding(c *call, reason string) ending {
	run := c.tasks
	end := ending{phase: v1alpha1.NodeSucceeded}
	verdicts := make([]v1alpha1.NodePhase, len(run.members))
	for _, i := range run.order {
		node := run.settled[i]
		if node == nil {
			continue
		}
		end.parts = append(end.parts, node.ID)
		verdicts[i] = node.Phase
		for _, j := range c.def.graph.needs[i] {
			if !hasRun(node) && !verdicts[i].Unsuccessful() && verdicts[j].Unsuccessful() {
				verdicts[i] = verdicts[j]
			}
		}
	}
	firstCounts := c.def.DAG.FailFast == nil || *c.def.DAG.FailFast
	for _, i := range run.targets {
		if node := run.settled[i]; node != nil {
			end.outbound = p.outbound(end.outbound, p.node(node.ID))
		}
		if verdicts[i].Unsuccessful() && !continuesOn(run.members[i].step, verdicts[i]) &&
			(end.phase == v1alpha1.NodeSucceeded || !firstCounts) {
			end.phase = verdicts[i]
		}
	}
	switch {
	case p.failsFast(c):
		end.phase, end.message = v1alpha1.NodeFailed, messageFailFast
	case reason != "":
		end.phase, end.message = v1alpha1.NodeFailed, reason
	case p.shutdown() != "" && p.halt(c) != "" && p.census.failed[c.id] > 0:
		end.phase = v1alpha1.NodeFailed
	}
	return end
}
