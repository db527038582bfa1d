package engine

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

// stepVariable finds "<step>.<field>" among the steps or tasks of the scope's template.
func (s scope) stepVariable(path string) (any, bool) {
	name, field, _ := strings.Cut(path, ".")
	place, declared := s.call.def.steps[name]
	if !declared {
		return nil, false
	}
	node, itemPrefix := s.stepNode(name, place)
	switch {
	case node == nil:
		return nil, false
	case !strings.HasPrefix(field, "outputs."):
		return nodeVariable(s.p.latestAttempt(node), field)
	case itemPrefix != "":
		return aggregate(s.p.loopOutputs(node, itemPrefix), field)
	}
	if value, found := nodeVariable(s.p.latestAttempt(node), field); found {
		return value, true
	}
	if !node.Phase.Finished() {
		return nil, false
	}
	return s.missingOutput(place.step, node, field)
}

// stepNode returns a step's node. For a loop, that is the parent of the nodes whose names have itemPrefix.
func (s scope) stepNode(name string, place stepPlace) (node *v1alpha1.NodeStatus, itemPrefix string) {
	p, parent := s.p, s.call.name
	if s.hooked != nil && s.hooked.step.Name == name {
		if node = p.node(s.hooked.id); node != nil && node.Type != v1alpha1.NodeTypeTaskGroup {
			return node, ""
		}
	}
	if s.call.def.DAG == nil {
		parent = groupName(parent, place.group)
	}
	full := parent + "." + name
	switch node = p.named(full); {
	case node != nil && node.Type == v1alpha1.NodeTypeTaskGroup:
		return node, full + "("
	case node == nil && s.call.def.DAG == nil && isLoop(place.step):
		return p.named(parent), full + "("
	}
	return node, ""
}

// missingOutput stands in for the output of a step that finished without it: its default, or else an absent value.
func (s scope) missingOutput(step *v1alpha1.WorkflowStep, node *v1alpha1.NodeStatus, field string) (any, bool) {
	if isLoop(step) && node.Message == messageEmptyLoop && !strings.HasPrefix(field, "outputs.parameters.") {
		return "[]", true
	}
	tmpl := step.Inline
	if home, name := (target{node.TemplateName, node.TemplateRef}).within(s.call.def.home); tmpl == nil {
		if stored, found := s.p.wf.Status.StoredTemplates[home+"/"+name]; found {
			tmpl = &stored
		} else if tmpl = s.p.spec.Template(name); tmpl == nil {
			return nil, true
		}
	}
	output := findParameter(tmpl.Outputs.Parameters, strings.TrimPrefix(field, "outputs.parameters."))
	if output == nil || output.ValueFrom == nil || output.ValueFrom.Default == nil {
		return nil, true
	}
	value, err := template.String(output.ValueFrom.Default.String(), scope{p: s.p})
	if err != nil {
		return nil, true
	}
	return value, true
}

func nodeVariable(node *v1alpha1.NodeStatus, field string) (any, bool) {
	switch field {
	case "id":
		return node.ID, true
	case "status":
		return string(node.Phase), true
	case "ip":
		return node.PodIP, node.PodIP != ""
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
	return parameterVariable(outputs.Parameters, strings.TrimPrefix(field, "outputs."))
}

var nodeFields = []string{"id", "status", "hostNodeName", "startedAt", "finishedAt", "exitCode", "outputs.result"}

// stepNames lists the variables of the steps below a prefix such as "" or "build.outputs.", without that prefix.
func (s scope) stepNames(prefix string) []string {
	step, _, _ := strings.Cut(prefix, ".")
	steps := []string{step}
	if prefix == "" {
		steps = slices.Sorted(maps.Keys(s.call.def.steps))
	}
	var names []string
	for _, step := range steps {
		place, declared := s.call.def.steps[step]
		if !declared {
			continue
		}
		node, itemPrefix := s.stepNode(step, place)
		if node == nil {
			continue
		}
		fields := slices.Clone(nodeFields)
		if outputs := s.p.latestAttempt(node).Outputs; outputs != nil && itemPrefix == "" {
			for _, output := range outputs.Parameters {
				fields = append(fields, "outputs.parameters."+output.Name)
			}
		}
		for _, field := range fields {
			if name, below := strings.CutPrefix(step+"."+field, prefix); below {
				if _, found := s.stepVariable(step + "." + field); found {
					names = append(names, name)
				}
			}
		}
	}
	return names
}

// loopOutputs returns the outputs of a loop's successful items, in the order of the items.
func (p *pass) loopOutputs(parent *v1alpha1.NodeStatus, itemPrefix string) []*v1alpha1.Outputs {
	type numbered struct {
		index   int
		outputs *v1alpha1.Outputs
	}
	var items []numbered
	for _, id := range parent.Children {
		node := p.node(id)
		if node == nil || node.Outputs == nil || isHook(node) {
			continue
		}
		// `argo resubmit --memoized` turns the items that had succeeded into skipped ones with outputs.
		if rest, isItem := strings.CutPrefix(node.Name, itemPrefix); isItem && !node.Phase.Unsuccessful() {
			number, _, _ := strings.Cut(rest, ":")
			index, _ := strconv.Atoi(number)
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

// aggregate gives one output of all the items of a loop, as a JSON list.
func aggregate(items []*v1alpha1.Outputs, field string) (any, bool) {
	switch field {
	case "outputs.result":
		results := []json.RawMessage{}
		for _, outputs := range items {
			if outputs.Result != nil {
				results = append(results, asJSON(*outputs.Result))
			}
		}
		return toJSON(results), true
	case "outputs.parameters":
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
		return toJSON(all), true
	}
	name, found := strings.CutPrefix(field, "outputs.parameters.")
	return aggregateParameter(items, name), found
}

// aggregateParameter lists strings, or parsed values if every one is a JSON object or list.
func aggregateParameter(items []*v1alpha1.Outputs, name string) string {
	texts, structures := []string{}, []json.RawMessage{}
	for _, outputs := range items {
		if output := findParameter(outputs.Parameters, name); output != nil {
			text := output.Value.String()
			texts = append(texts, text)
			if trimmed := strings.TrimSpace(text); json.Valid([]byte(text)) && (trimmed[0] == '{' || trimmed[0] == '[') {
				structures = append(structures, json.RawMessage(text))
			}
		}
	}
	if len(structures) == len(texts) {
		return toJSON(structures)
	}
	return toJSON(texts)
}

// asJSON reads a text as JSON if it is, and as a string otherwise.
func asJSON(text string) json.RawMessage {
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return json.RawMessage(toJSON(text))
}

// failure is an element of workflow.failures.
type failure struct {
	DisplayName  string      `json:"displayName"`
	Message      string      `json:"message"`
	TemplateName string      `json:"templateName"`
	Phase        string      `json:"phase"`
	PodName      string      `json:"podName"`
	FinishedAt   metav1.Time `json:"finishedAt"`
}

func (p *pass) failures() []failure {
	var failures []failure
	for _, node := range p.wf.Status.Nodes {
		if node.Phase.Unsuccessful() {
			_, name := target{node.TemplateName, node.TemplateRef}.within("")
			failures = append(failures, failure{node.DisplayName, node.Message, name, string(node.Phase), p.wf.PodName(node), node.FinishedAt})
		}
	}
	slices.SortFunc(failures, func(a, b failure) int {
		return cmp.Or(cmp.Compare(a.FinishedAt.Unix(), b.FinishedAt.Unix()), cmp.Compare(a.PodName, b.PodName))
	})
	return failures
}

// durationOf gives the seconds from start to end, or until now.
func (p *pass) durationOf(start, end metav1.Time) float64 {
	switch {
	case start.IsZero():
		return 0
	case end.IsZero():
		return p.Now.Sub(start.Time).Seconds()
	}
	return end.Sub(start.Time).Seconds()
}
