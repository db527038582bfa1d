package templates

import (
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

// Graph is the dependencies of a DAG template, with tasks as their places in its list.
type Graph struct {
	Index map[string]int
	Needs [][]int
	// Depends is nil for a task that has none.
	Depends []*template.Depends
	// leaves are the tasks that no other needs, by name.
	leaves []string
}

func newGraph(dag *v1alpha1.DAGTemplate) (*Graph, error) {
	g := &Graph{
		Index:   make(map[string]int, len(dag.Tasks)),
		Needs:   make([][]int, len(dag.Tasks)),
		Depends: make([]*template.Depends, len(dag.Tasks)),
	}
	for i := range dag.Tasks {
		g.Index[dag.Tasks[i].Name] = i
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
			g.Depends[i], names = depends, depends.Tasks
		}
		var err error
		if g.Needs[i], err = g.places(names); err != nil {
			return nil, fmt.Errorf("task %s: %w", task.Name, err)
		}
		for _, j := range g.Needs[i] {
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

// Targets returns the tasks that a dag.target names, each once. An empty one names the leaves.
func (g *Graph) Targets(target string) ([]int, error) {
	names := strings.Fields(target)
	if len(names) == 0 {
		return g.places(g.leaves)
	}
	seen := map[string]bool{}
	return g.places(slices.DeleteFunc(names, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	}))
}

func (g *Graph) places(names []string) ([]int, error) {
	places := make([]int, len(names))
	for i, name := range names {
		place, found := g.Index[name]
		if !found {
			return nil, fmt.Errorf("there is no task %q", name)
		}
		places[i] = place
	}
	return places, nil
}

// Order lists the targets and all that they need, each task after its dependencies.
func (g *Graph) Order(targets []int) []int {
	order, seen := make([]int, 0, len(g.Needs)), make([]bool, len(g.Needs))
	var visit func(tasks []int)
	visit = func(tasks []int) {
		for _, task := range tasks {
			if !seen[task] {
				seen[task] = true
				visit(g.Needs[task])
				order = append(order, task)
			}
		}
	}
	visit(targets)
	return order
}
