package display

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
)

// row is one line of a tree.
type row struct {
	indent string
	phase  v1alpha1.NodePhase
	name   string
	detail string
}

// rows returns a workflow as a tree: each step under the template that holds it, each attempt or loop item under its step.
func rows(workflow *v1alpha1.Workflow, now time.Time) []row {
	status := workflow.Status
	phase := cmp.Or(v1alpha1.NodePhase(status.Phase), v1alpha1.NodePending)
	root, message := cmp.Or(status.Nodes[workflow.Name], &v1alpha1.NodeStatus{}), workflowMessage(workflow)
	if !root.Phase.Finished() {
		message = cmp.Or(message, messageOf(root))
	}
	all := []row{{"", phase, workflow.Name, detail(string(phase), took(status.StartedAt, status.FinishedAt, now), message)}}
	members := membersOf(workflow)
	var add func(parent, indent string)
	add = func(parent, indent string) {
		for i, node := range members[parent] {
			branch, below := "├─ ", "│  "
			if i == len(members[parent])-1 {
				branch, below = "└─ ", "   "
			}
			name := strings.TrimPrefix(cmp.Or(node.DisplayName, node.Name), workflow.Name+".")
			var finished metav1.Time
			// A daemon has a finishedAt while it serves.
			if node.Phase.Finished() {
				finished = node.FinishedAt
			}
			all = append(all, row{indent + branch, node.Phase, name, detail(took(node.StartedAt, finished, now), messageOf(node))})
			add(node.ID, indent+below)
		}
	}
	add(workflow.Name, "")
	for _, outputs := range []*v1alpha1.Outputs{root.Outputs, status.Outputs} {
		for _, output := range cmp.Or(outputs, &v1alpha1.Outputs{}).Parameters {
			// One that has a global name is among the workflow's own.
			if output.Value != nil && (output.GlobalName == "" || outputs == status.Outputs) {
				all = append(all, row{indent: "  ", name: "output " + output.Name + ":", detail: output.Value.String()})
			}
		}
	}
	return all
}

// messageOf leaves out what every pod says while it starts, and adds what a suspend node does not say.
func messageOf(node *v1alpha1.NodeStatus) string {
	switch {
	case node.Message == "ContainerCreating" || node.Message == "PodInitializing":
		return ""
	case node.Message == "" && node.Type == v1alpha1.NodeTypeSuspend && node.Phase == v1alpha1.NodeRunning:
		return "suspended until its duration, if any, has passed, or until argo resume"
	}
	return node.Message
}

func workflowMessage(workflow *v1alpha1.Workflow) string {
	if ptr.Deref(workflow.Spec.Suspend, false) && !workflow.Status.Phase.Completed() {
		return detail(workflow.Status.Message, "suspended until argo resume")
	}
	return workflow.Status.Message
}

// membersOf maps a node's ID to the nodes shown under it. The root node stands for the workflow.
func membersOf(workflow *v1alpha1.Workflow) map[string][]*v1alpha1.NodeStatus {
	nodes := workflow.Status.Nodes
	parents := map[string]string{}
	for _, node := range nodes {
		if node.Type != v1alpha1.NodeTypeRetry && node.Type != v1alpha1.NodeTypeTaskGroup {
			continue
		}
		for _, id := range node.Children {
			if child := nodes[id]; child != nil && strings.HasPrefix(child.Name, node.Name+"(") {
				parents[id] = node.ID
			}
		}
	}
	members := map[string][]*v1alpha1.NodeStatus{}
	for _, node := range inOrder(workflow) {
		if node.ID != workflow.Name && node.Type != v1alpha1.NodeTypeStepGroup {
			parent := cmp.Or(parents[node.ID], node.BoundaryID, workflow.Name)
			members[parent] = append(members[parent], node)
		}
	}
	return members
}

// inOrder returns the nodes so that each comes after all that ran before it.
func inOrder(workflow *v1alpha1.Workflow) (order []*v1alpha1.NodeStatus) {
	nodes, seen := workflow.Status.Nodes, map[string]bool{}
	var visit func(id string)
	visit = func(id string) {
		if seen[id] || nodes[id] == nil {
			return
		}
		seen[id] = true
		for _, child := range slices.Backward(nodes[id].Children) {
			visit(child)
		}
		order = append(order, nodes[id])
	}
	isChild := map[string]bool{}
	for _, node := range nodes {
		for _, id := range node.Children {
			isChild[id] = true
		}
	}
	// The root's ID is a prefix of all others, so it sorts before the exit handler's.
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(nodes))) {
		if !isChild[id] {
			visit(id)
		}
	}
	slices.Reverse(order)
	return order
}

func took(started, finished metav1.Time, now time.Time) string {
	if started.IsZero() {
		return ""
	}
	if !finished.IsZero() {
		now = finished.Time
	}
	return now.Sub(started.Time).Truncate(time.Second).String()
}

func detail(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "  ")
}

// marks holds each phase's symbol and its ANSI colour.
var marks = map[v1alpha1.NodePhase]struct {
	symbol string
	colour int
}{
	v1alpha1.NodePending:   {"◷", 33},
	v1alpha1.NodeRunning:   {"●", 36},
	v1alpha1.NodeSucceeded: {"✔", 32},
	v1alpha1.NodeFailed:    {"✖", 31},
	v1alpha1.NodeError:     {"⚠", 31},
	v1alpha1.NodeSkipped:   {"○", 90},
	v1alpha1.NodeOmitted:   {"○", 90},
}

func (r row) format(colour bool) string {
	mark, marked := marks[r.phase]
	if marked && colour {
		mark.symbol = fmt.Sprintf("\x1b[%dm%s\x1b[0m", mark.colour, mark.symbol)
	}
	if marked {
		mark.symbol += " "
	}
	return r.indent + mark.symbol + OneLine(detail(r.name, r.detail))
}

// fit cuts rows down to a height. Finished ones go first, from the top.
func fit(rows []row, height int) []row {
	excess := len(rows) - height
	if excess <= 0 {
		return rows
	}
	total := len(rows)
	rows = slices.DeleteFunc(rows, func(r row) bool {
		drop := excess >= 0 && r.indent != "" && r.phase.Finished()
		if drop {
			excess--
		}
		return drop
	})
	rows = rows[:min(len(rows), max(height-1, 0))]
	return append(rows, row{name: fmt.Sprintf("… and %d more", total-len(rows))})
}
