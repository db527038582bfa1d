package scope

import (
	"cmp"
	"encoding/json"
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
	return m.missingOutput(m.call.Def.Members[name].Step, node, field), true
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

// missingOutput stands in for the output of a step that finished without it: its default, or else nil for absent.
func (m members) missingOutput(step *v1alpha1.WorkflowStep, node *v1alpha1.NodeStatus, field string) any {
	if node.Reason == v1alpha1.NodeReasonEmptyLoop && !strings.HasPrefix(field, "outputs.parameters.") {
		return "[]"
	}
	if value, exists := defaultOf(m.Scope, m.declaredOutput(step, node, field)); exists {
		return value
	}
	return nil
}

// defaultOf returns the default of an output, which may be nil, if it has one that needs only global variables.
func defaultOf(s Scope, output *v1alpha1.Parameter) (string, bool) {
	if output == nil || output.ValueFrom == nil || output.ValueFrom.Default == nil {
		return "", false
	}
	value, err := Scope{evaluation: s.evaluation}.String(output.ValueFrom.Default.String())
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
	case field == "exitCode" && (outputs == nil || outputs.ExitCode == nil):
		return nil, node.Phase.Finished()
	case outputs == nil:
		return nil, false
	case field == "exitCode":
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
		if outputs := m.latestAttempt(node).Outputs; outputs != nil && itemPrefix == "" {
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

// aggregate gives one output of all the items of a loop, as a JSON list.
func (m members) aggregate(parent *v1alpha1.NodeStatus, itemPrefix, field string) (any, bool) {
	name, isParameter := strings.CutPrefix(field, "outputs.parameters.")
	if !isParameter && field != "outputs.result" && field != "outputs.parameters" {
		return nil, false
	}
	last := &m.Cache.aggregate
	if last.parent == parent && last.field == itemPrefix+field {
		return last.value, true
	}
	if m.failure = cmp.Or(m.failure, m.checkWork()); m.failure != nil {
		return "", true
	}
	var value string
	switch items := m.loopOutputs(parent, itemPrefix); {
	case isParameter:
		value = aggregateParameter(items, name)
	case field == "outputs.result":
		value = aggregateResults(items)
	default:
		value = aggregateParameters(items)
	}
	m.Spend(pass.NodeWork*len(parent.Children) + len(value))
	if parent.Phase.Finished() && len(value) <= maxCachedAggregate {
		last.parent, last.field, last.value = parent, itemPrefix+field, value
	}
	return value, true
}

// maxCachedAggregate is as much as an expression can read.
const maxCachedAggregate = 8 << 20

// loopOutputs returns the outputs of a loop's successful items, in the order of the items.
func (m members) loopOutputs(parent *v1alpha1.NodeStatus, itemPrefix string) []*v1alpha1.Outputs {
	type numbered struct {
		index   int
		outputs *v1alpha1.Outputs
	}
	var items []numbered
	for _, id := range parent.Children {
		node := m.State.Nodes.Get(id)
		if node == nil || node.Outputs == nil || nodes.IsHook(node) {
			continue
		}
		// `argo resubmit --memoized` turns the items that had succeeded into skipped ones with outputs.
		if index, isItem := ItemIndex(node.Name, itemPrefix); isItem && !node.Phase.Unsuccessful() {
			items = append(items, numbered{index, node.Outputs})
		}
	}
	slices.SortFunc(items, func(a, b numbered) int { return cmp.Compare(a.index, b.index) })
	outputs := make([]*v1alpha1.Outputs, len(items))
	for i := range items {
		outputs[i] = items[i].outputs
	}
	return outputs
}

// aggregateResults reads each result as JSON if it is, and as a string otherwise.
func aggregateResults(items []*v1alpha1.Outputs) string {
	results := []json.RawMessage{}
	for _, outputs := range items {
		if outputs.Result == nil {
			continue
		}
		result := json.RawMessage(*outputs.Result)
		if !json.Valid(result) {
			result = json.RawMessage(JSON(*outputs.Result))
		}
		results = append(results, result)
	}
	return JSON(results)
}

func aggregateParameters(items []*v1alpha1.Outputs) string {
	all := []map[string]string{}
	for _, outputs := range items {
		values := map[string]string{}
		for _, output := range outputs.Parameters {
			values[output.Name] = output.Value.String()
		}
		if len(values) > 0 {
			all = append(all, values)
		}
	}
	return JSON(all)
}

// aggregateParameter lists strings, or parsed values if every one is a JSON object or list.
func aggregateParameter(items []*v1alpha1.Outputs, name string) string {
	texts, structures := []string{}, []json.RawMessage{}
	for _, outputs := range items {
		if output := pass.FindParameter(outputs.Parameters, name); output != nil {
			text := output.Value.String()
			texts = append(texts, text)
			if trimmed := strings.TrimSpace(text); json.Valid([]byte(text)) && (trimmed[0] == '{' || trimmed[0] == '[') {
				structures = append(structures, json.RawMessage(text))
			}
		}
	}
	if len(structures) == len(texts) {
		return JSON(structures)
	}
	return JSON(texts)
}
