package engine

import (
	"fmt"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

// graph is the dependencies of a DAG template, with tasks as their places in its list.
type graph struct {
	index map[string]int
	needs [][]int
	// depends is nil for a task that has none.
	depends []*template.Depends
	// leaves are the tasks that no other needs, by name.
	leaves []string
}

func newGraph(dag *v1alpha1.DAGTemplate) (*graph, error) {
	g := &graph{
		index:   make(map[string]int, len(dag.Tasks)),
		needs:   make([][]int, len(dag.Tasks)),
		depends: make([]*template.Depends, len(dag.Tasks)),
	}
	for i := range dag.Tasks {
		g.index[dag.Tasks[i].Name] = i
	}
	needed := make([]bool, len(dag.Tasks))
	for i := range dag.Tasks {
		task := &dag.Tasks[i]
		names := slices.Compact(slices.Sorted(slices.Values(task.Dependencies)))
		if task.Depends != "" {
			depends, err := template.ParseDepends(task.Depends)
			if err != nil {
				return nil, fmt.Errorf("task %s: depends: %w", task.Name, err)
			}
			g.depends[i], names = depends, depends.Tasks
		}
		var err error
		if g.needs[i], err = g.places(names); err != nil {
			return nil, fmt.Errorf("task %s: %w", task.Name, err)
		}
		for _, j := range g.needs[i] {
			needed[j] = true
		}
	}
	for i := range dag.Tasks {
		if !needed[i] {
			g.leaves = append(g.leaves, dag.Tasks[i].Name)
		}
	}
	slices.Sort(g.leaves)
	return g, nil
}

func (g *graph) places(names []string) ([]int, error) {
	places := make([]int, len(names))
	for i, name := range names {
		place, found := g.index[name]
		if !found {
			return nil, fmt.Errorf("there is no task %q", name)
		}
		places[i] = place
	}
	return places, nil
}

// order lists the targets and all that they need, each task after its dependencies.
func (g *graph) order(targets []int) []int {
	order, seen := make([]int, 0, len(g.needs)), make([]bool, len(g.needs))
	var visit func(tasks []int)
	visit = func(tasks []int) {
		for _, task := range tasks {
			if !seen[task] {
				seen[task] = true
				visit(g.needs[task])
				order = append(order, task)
			}
		}
	}
	visit(targets)
	return order
}
