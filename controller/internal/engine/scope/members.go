package scope

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/templates"
)

// members finds the variables of the steps or tasks of a scope's template.
type members struct{ Scope }

// variable finds "<step>.<field>".
func (m members) variable(path string) (any, bool) {
	name, field, _ := strings.Cut(path, ".")
	node, itemPrefix := m.node(name)
	switch {
	case node == nil:
		return nil, false
	case field == "ip":
		ip := m.State.Nodes.IPOf(node)
		return ip, ip != ""
	case !strings.HasPrefix(field, "outputs."):
		return m.nodeVariable(m.latestAttempt(node), field)
	case itemPrefix != "":
		return m.aggregate(node, itemPrefix, field)
	}
	if value, found := m.nodeVariable(m.latestAttempt(node), field); found || !node.Phase.Finished() {
		return value, found
	}
	// Only what a skipped step declares is nil to an expression, as in Argo. Anything else is missing.
	skipped := isSkippedOutput(node, field)
	value, hasDefault := defaultOf(m.Scope, m.declaredOutput(m.call.Def.Members[name].Step, node, field))
	if !hasDefault {
		return nil, skipped
	} else if !skipped {
		m.noteMissing(m.prefix()+path, "as its default")
	}
	return value, true
}

func isSkippedOutput(node *v1alpha1.NodeStatus, field string) bool {
	return !nodes.HasRun(node) && (strings.HasPrefix(field, "outputs.parameters.") || strings.HasPrefix(field, "outputs.artifacts."))
}

// lacks returns the node of a step that has ended without the output that a variable names, or nil.
func lacks(s Scope, variable string) (node *v1alpha1.NodeStatus, field string) {
	group, path, _ := strings.Cut(variable, ".")
	name, field, _ := strings.Cut(path, ".")
	if s.call == nil || group != "steps" && group != "tasks" || field != "exitCode" && !strings.HasPrefix(field, "outputs.") {
		return nil, ""
	}
	m := members{s}
	node, _ = m.node(name)
	if value, _ := m.variable(path); value != nil || node == nil || !node.Phase.Finished() {
		return nil, ""
	}
	return node, field
}

func (m members) prefix() string {
	if m.call.Def.DAG != nil {
		return "tasks."
	}
	return "steps."
}

// isAggregate reports whether "<step>.<field>" lists an output of a loop's items.
func (m members) isAggregate(path string) bool {
	name, field, _ := strings.Cut(path, ".")
	node, itemPrefix := m.node(name)
	return node != nil && isAggregated(field) && (itemPrefix != "" || node.Reason == v1alpha1.NodeReasonEmptyLoop && !isSkippedOutput(node, field))
}

func isAggregated(field string) bool {
	return field == "outputs.result" || field == "outputs.parameters" || strings.HasPrefix(field, "outputs.parameters.")
}

// node returns a step's node, or nil. For a loop, that is the parent of the nodes whose names have itemPrefix.
func (m members) node(name string) (node *v1alpha1.NodeStatus, itemPrefix string) {
	table, def, parent := m.State.Nodes, m.call.Def, m.call.Name
	member, declared := def.Members[name]
	if !declared {
		return nil, ""
	}
	// Within a loop, the name of a hook's step stands for that one item.
	if m.hook != nil && m.hook.Owner.Step.Name == name {
		if node = table.Get(m.hook.Owner.ID); node != nil && m.hook.Late {
			node = new(*node)
			node.Type, node.Phase, node.Outputs, node.FinishedAt = "", v1alpha1.NodeRunning, nil, metav1.Time{}
		}
		if node != nil && node.Type != v1alpha1.NodeTypeTaskGroup {
			return node, ""
		}
	}
	if def.DAG == nil {
		parent = GroupName(parent, member.Group)
	}
	full := parent + "." + name
	switch node = table.Named(full); {
	case node != nil && node.Type == v1alpha1.NodeTypeTaskGroup:
		return node, full + "("
	case node == nil && def.DAG == nil && templates.IsLoop(member.Step):
		return table.Named(parent), full + "("
	}
	return node, ""
}

// latestAttempt returns the node that speaks for a step: its last attempt if it has any, or else itself.
func (m members) latestAttempt(node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if node.Type == v1alpha1.NodeTypeRetry {
		m.Spend(pass.VisitWork * len(node.Children))
		if attempts := m.State.Nodes.Attempts(node); len(attempts) > 0 {
			last := *attempts[len(attempts)-1]
			// A failed attempt is not yet a failed step.
			last.Phase = node.Phase
			return &last
		}
	}
	return node
}

// declaredOutput returns an output parameter as the template of a step's node declares it, or nil.
func (m members) declaredOutput(step *v1alpha1.WorkflowStep, node *v1alpha1.NodeStatus, field string) *v1alpha1.Parameter {
	tmpl := cmp.Or(step.Inline, m.Library.Known(templates.TargetOf(node).Within(m.call.Def.Home)))
	if tmpl == nil {
		return nil
	}
	return pass.FindParameter(tmpl.Outputs.Parameters, strings.TrimPrefix(field, "outputs.parameters."))
}

// defaultOf returns the default of an output, which may be nil, if it has one. Tags that only its own step
// could have resolved stay as they are.
func defaultOf(s Scope, output *v1alpha1.Parameter) (string, bool) {
	if output == nil || output.ValueFrom == nil || output.ValueFrom.Default == nil {
		return "", false
	}
	value, err := Scope{evaluation: s.evaluation}.knownTags("valueFrom.default", output.ValueFrom.Default.String())
	return value, err == nil
}

func (m members) nodeVariable(node *v1alpha1.NodeStatus, field string) (any, bool) {
	switch field {
	case "id":
		return node.ID, true
	case "status":
		return string(node.Phase), true
	case "hostNodeName":
		return node.HostNodeName, true
	case "startedAt":
		return node.StartedAt.UTC().Format(time.RFC3339), !node.StartedAt.IsZero()
	case "finishedAt":
		return node.FinishedAt.UTC().Format(time.RFC3339), !node.FinishedAt.IsZero()
	}
	outputs := node.Outputs
	switch {
	case outputs == nil:
		return nil, false
	case field == "exitCode" && outputs.ExitCode != nil:
		return *outputs.ExitCode, true
	case field == "outputs.result" && outputs.Result != nil:
		return *outputs.Result, true
	}
	return outputVariable(m.Scope, outputs, strings.TrimPrefix(field, "outputs."))
}

var nodeFields = []string{"id", "ip", "status", "hostNodeName", "startedAt", "finishedAt", "exitCode", "outputs.result"}

// names lists the variables of the steps below a prefix such as "" or "build.outputs.", without that prefix.
func (m members) names(prefix string) []string {
	step, _, _ := strings.Cut(prefix, ".")
	steps := []string{step}
	if prefix == "" {
		steps = slices.Sorted(maps.Keys(m.call.Def.Members))
	}
	var names []string
	for _, step := range steps {
		m.Spend(pass.NodeWork)
		node, itemPrefix := m.node(step)
		if node == nil {
			continue
		}
		fields := slices.Clone(nodeFields)
		if outputs := m.sampleOutputs(node, itemPrefix); outputs != nil {
			for _, output := range outputs.Parameters {
				fields = append(fields, "outputs.parameters."+output.Name)
			}
		}
		for _, field := range fields {
			if name, below := strings.CutPrefix(step+"."+field, prefix); below {
				if _, found := m.variable(step + "." + field); found {
					names = append(names, name)
				}
			}
		}
	}
	return names
}
