package validate

import (
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

// dagChecker checks a DAG template.
type dagChecker struct{ *checker }

func (c dagChecker) dag(t *callee, s *scope) {
	at, tasks := t.at.field("dag"), t.DAG.Tasks
	if len(tasks) == 0 {
		c.add(at.field("tasks"), "must have at least one task", "")
	}
	s.siblings = &siblings{prefix: "tasks", byName: make(map[string]*member, len(tasks))}
	for i := range tasks {
		c.enlist(s.siblings, at.item("tasks", i), t.from, &tasks[i].WorkflowStep)
	}
	usesDepends := slices.ContainsFunc(tasks, func(task v1alpha1.DAGTask) bool { return task.Depends != "" })
	s.graph = &graph{parents: make([][]int, len(tasks))}
	for i, m := range s.siblings.list {
		c.dependencyStyle(m.at, &tasks[i], usesDepends)
		s.graph.parents[i] = c.dependencies(m.at, &tasks[i], s.siblings)
		s.graph.computed = s.graph.computed || s.siblings.computed || template.HasTags(tasks[i].Depends) ||
			slices.ContainsFunc(tasks[i].Dependencies, template.HasTags)
	}
	for _, m := range s.siblings.list {
		c.step(m, *s)
	}
	tags(c.checker, at.field("target"), t.DAG.Target, s)
	if literal(t.DAG.Target) {
		for name := range strings.FieldsSeq(t.DAG.Target) {
			c.task(at.field("target"), name, s.siblings)
		}
	}
	c.order(s.graph, s.siblings)
}

func (c dagChecker) dependencyStyle(at *path, task *v1alpha1.DAGTask, usesDepends bool) {
	if (usesDepends || len(task.Dependencies) > 0) && task.Name != "" && isDigit(task.Name[0]) {
		c.add(at.field("name"), "may not start with a digit where depends or dependencies are used", "")
	}
	if usesDepends && len(task.Dependencies) > 0 {
		c.add(at.field("dependencies"), "may not be used in a dag that uses depends", fmt.Sprintf("write depends: %q", clip(strings.Join(task.Dependencies, " && "))))
	}
	if usesDepends && task.ContinueOn != nil {
		c.add(at.field("continueOn"), "may not be used in a dag that uses depends", "let the later task depend on .Failed or .Errored")
	}
}

// dependencies returns the indexes of the tasks that a task waits for.
func (c dagChecker) dependencies(at *path, task *v1alpha1.DAGTask, tasks *siblings) (parents []int) {
	for i, name := range task.Dependencies {
		if parent := c.task(at.item("dependencies", i), name, tasks); parent != nil {
			parents = append(parents, parent.index)
		}
	}
	if at = at.field("depends"); !c.short(at, task.Depends) || !literal(task.Depends) {
		return parents
	}
	depends, err := template.ParseDepends(task.Depends)
	if err != nil {
		c.add(at, err.Error(), "")
		return parents
	}
	for _, operand := range depends.Operands {
		parent := c.task(at, operand.Task, tasks)
		if parent == nil {
			continue
		}
		parents = append(parents, parent.index)
		if (operand.Result == template.AnySucceeded || operand.Result == template.AllFailed) && !parent.loops() {
			c.add(at, fmt.Sprintf("%s is for a loop, and task %q has none", operand.Result, clip(operand.Task)), "")
		}
	}
	return parents
}

func (c dagChecker) task(at *path, name string, tasks *siblings) *member {
	task := tasks.byName[name]
	if task == nil && !tasks.computed && !template.HasTags(name) {
		undefined(c.findings, at, "task", name, tasks.byName)
	}
	return task
}

// order refuses a cycle, and any task that reads another without waiting for it.
func (c dagChecker) order(g *graph, tasks *siblings) {
	order, cycle := g.sort()
	if cycle != nil {
		names := make([]string, len(cycle))
		for i, index := range cycle {
			names[i] = tasks.list[index].Name
		}
		c.add(tasks.list[cycle[0]].at, "dependency cycle: "+clip(strings.Join(append(names, names[0]), " -> ")), "")
		return
	}
	for _, read := range g.unorderedReads(order) {
		if !read.strict && !c.reviewing() {
			continue
		}
		name := clip(tasks.list[read.target].Name)
		report := c.warn
		if read.strict {
			report = c.add
		}
		report(read.at, fmt.Sprintf("reads task %q without depending on it", name), fmt.Sprintf("add %q to depends or dependencies", name))
	}
}
