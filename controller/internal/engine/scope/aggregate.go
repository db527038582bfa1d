package scope

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
)

// sampleOutputs returns the outputs of a step, or those of one item of a loop. They may be nil.
func (m members) sampleOutputs(node *v1alpha1.NodeStatus, itemPrefix string) *v1alpha1.Outputs {
	if itemPrefix == "" {
		return m.latestAttempt(node).Outputs
	}
	for _, id := range node.Children {
		m.Spend(pass.VisitWork)
		if item := m.State.Nodes.Get(id); item != nil && item.Outputs != nil && !item.Phase.Unsuccessful() && strings.HasPrefix(item.Name, itemPrefix) {
			return item.Outputs
		}
	}
	return nil
}

// aggregate gives one output of all the items of a loop, as a JSON list. As in Argo, a list that no item has
// added to may be missing, so that a default or `??` comes before the empty list that stands in for it.
func (m members) aggregate(parent *v1alpha1.NodeStatus, itemPrefix, field string) (any, bool) {
	name, isParameter := strings.CutPrefix(field, "outputs.parameters.")
	if !isAggregated(field) {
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
	m.Spend(pass.NodeWork/8*len(parent.Children) + len(value))
	if value == "[]" && (isParameter || m.call.Def.DAG == nil && m.allSkipped(parent, itemPrefix)) {
		return nil, false
	}
	if parent.Phase.Finished() && len(value) <= maxCachedAggregate {
		last.parent, last.field, last.value = parent, itemPrefix+field, value
	}
	return value, true
}

func (m members) allSkipped(parent *v1alpha1.NodeStatus, itemPrefix string) bool {
	return !slices.ContainsFunc(parent.Children, func(id string) bool {
		node := m.State.Nodes.Get(id)
		return node != nil && node.Type != v1alpha1.NodeTypeSkipped && strings.HasPrefix(node.Name, itemPrefix)
	})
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
	texts, structures := []string{}, []any{}
	for _, outputs := range items {
		if output := pass.FindParameter(outputs.Parameters, name); output != nil {
			text := output.Value.String()
			texts = append(texts, text)
			if trimmed := strings.TrimSpace(text); json.Valid([]byte(text)) && (trimmed[0] == '{' || trimmed[0] == '[') {
				structures = append(structures, decodeJSON(text))
			}
		}
	}
	if len(structures) == len(texts) {
		return JSON(structures)
	}
	return JSON(texts)
}

// decodeJSON reads valid JSON so that it is written as Argo writes it: with sorted keys, and 2.50 as 2.5.
// A whole number keeps all its digits.
func decodeJSON(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return shortenFractions(value)
}

func shortenFractions(value any) any {
	switch value := value.(type) {
	case []any:
		for i := range value {
			value[i] = shortenFractions(value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = shortenFractions(value[key])
		}
	case json.Number:
		if number, err := value.Float64(); err == nil && strings.ContainsAny(value.String(), ".eE") {
			return number
		}
	}
	return value
}
