package engine

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

// scope finds variables in the status when they are asked for. It changes nothing.
type scope struct {
	p *pass
	// call is the template whose text is being resolved. It is nil for the workflow's own fields.
	call *call
	item *item
	// hooked is the step whose hook is being resolved. Within a loop, its name stands for that one item.
	hooked *call
	// seesCallers adds the steps and tasks of the enclosing templates, which spec.volumes may name.
	seesCallers bool
	// extra has the variables of one use, such as a metric's, and comes first.
	extra template.Map
}

// scopeIn is the scope of the text of a call's template.
func (p *pass) scopeIn(c *call) scope { return scope{p: p, call: c} }

// scopeAround is the scope of the step that makes a call.
func (p *pass) scopeAround(c *call) scope {
	if c.attempt > 0 {
		c = c.owner
	}
	s := scope{p: p, call: c.boundary, item: c.item}
	if c.hook && c.boundary != nil {
		s.hooked = c.owner
	}
	return s
}

// Lookup implements [template.Scope].
func (s scope) Lookup(name string) (any, bool) {
	if value, found := s.extra[name]; found {
		return value, true
	}
	group, rest, _ := strings.Cut(name, ".")
	switch {
	case group == "workflow":
		return s.p.workflowVariable(rest)
	case group == "item" && s.item != nil:
		return s.item.variable(rest)
	case s.call == nil:
		return nil, false
	}
	if value, found := s.callVariable(name, group, rest); found {
		return value, true
	}
	if s.call.def.inline || s.seesCallers && (group == "steps" || group == "tasks") {
		outer := s.p.scopeAround(s.call)
		outer.seesCallers = s.seesCallers
		return outer.Lookup(name)
	}
	return nil, false
}

func (s scope) callVariable(name, group, rest string) (any, bool) {
	c := s.call
	switch name {
	case "node.name":
		return c.name, true
	case "steps.name", "tasks.name":
		return s.stepName(), true
	case "pod.name":
		return s.p.wf.PodName(&v1alpha1.NodeStatus{ID: c.id, Name: c.name, TemplateName: c.target.template, TemplateRef: c.target.ref}), true
	case "inputs.parameters", "inputs.parameters.json":
		if findParameter(c.inputs, "json") == nil || name == "inputs.parameters" {
			return toJSON(c.inputs), true
		}
	}
	switch group {
	case "inputs":
		return parameterVariable(c.inputs, rest)
	case "outputs":
		return s.outputPath(rest)
	case "steps", "tasks":
		return s.stepVariable(rest)
	case "retries", "lastRetry":
		return s.p.attemptVariable(c, name)
	}
	return nil, false
}

// stepName is the name of the calling step, with its item.
func (s scope) stepName() string {
	c := s.call
	if c.attempt > 0 {
		c = c.owner
	}
	if c.item == nil || c.hook {
		return c.step.Name
	}
	return c.step.Name + c.item.suffix()
}

func (s scope) outputPath(rest string) (any, bool) {
	name, isParameter := strings.CutPrefix(rest, "parameters.")
	name, isPath := strings.CutSuffix(name, ".path")
	output := findParameter(s.call.def.Outputs.Parameters, name)
	if !isParameter || !isPath || output == nil || output.ValueFrom == nil || strings.Contains(output.ValueFrom.Path, "outputs.parameters") {
		return nil, false
	}
	path, err := template.String(output.ValueFrom.Path, s)
	return path, err == nil
}

// parameterVariable finds "parameters.<name>" in a list.
func parameterVariable(parameters []v1alpha1.Parameter, path string) (any, bool) {
	name, found := strings.CutPrefix(path, "parameters.")
	if parameter := findParameter(parameters, name); found && parameter != nil && parameter.Value != nil {
		return string(*parameter.Value), true
	}
	return nil, false
}

// Names implements [template.Lister].
func (s scope) Names(prefix string) []string {
	var names []string
	switch prefix {
	case "workflow.labels.":
		names = slices.Sorted(maps.Keys(s.p.wf.Labels))
	case "workflow.annotations.":
		names = slices.Sorted(maps.Keys(s.p.wf.Annotations))
	case "workflow.parameters.":
		names = parameterNames(s.p.parameters)
	case "workflow.outputs.parameters.":
		if outputs := s.p.wf.Status.Outputs; outputs != nil {
			names = parameterNames(outputs.Parameters)
		}
	default:
		names = s.localNames(prefix)
	}
	for i, name := range names {
		names[i] = prefix + name
	}
	return append(names, s.extra.Names(prefix)...)
}

func (s scope) localNames(prefix string) []string {
	switch {
	case prefix == "item." && s.item != nil:
		return slices.Sorted(maps.Keys(s.item.fields()))
	case s.call == nil:
		return nil
	case prefix == "item." && s.call.def.inline:
		return s.p.scopeAround(s.call).localNames(prefix)
	case prefix == "inputs.parameters.":
		return parameterNames(s.call.inputs)
	case strings.HasPrefix(prefix, "steps.") || strings.HasPrefix(prefix, "tasks."):
		return s.stepNames(prefix[len("steps."):])
	}
	return nil
}

func parameterNames(parameters []v1alpha1.Parameter) []string {
	names := make([]string, len(parameters))
	for i := range parameters {
		names[i] = parameters[i].Name
	}
	return names
}

func (p *pass) workflowVariable(name string) (any, bool) {
	wf := p.wf
	switch name {
	case "name":
		return wf.Name, true
	case "namespace":
		return wf.Namespace, true
	case "uid":
		return string(wf.UID), true
	case "mainEntrypoint":
		return p.spec.Entrypoint, true
	case "serviceAccountName":
		return p.serviceAccountName()
	case "priority":
		if p.spec.Priority == nil {
			return "0", true
		}
		return strconv.Itoa(int(*p.spec.Priority)), true
	case "duration":
		return formatSeconds(p.durationOf(wf.Status.StartedAt, wf.Status.FinishedAt)), true
	case "scheduledTime":
		value, found := wf.Annotations[v1alpha1.AnnotationScheduledTime]
		return value, found
	case "status":
		return string(p.statusSoFar()), true
	case "failures":
		return strconv.Quote(toJSON(p.failures())), true
	}
	group, key, _ := strings.Cut(name, ".")
	switch group {
	case "parameters":
		if value, found := parameterVariable(p.parameters, name); found || key != "" && key != "json" {
			return value, found
		}
		return toJSON(p.parameters), true
	case "labels":
		return mapVariable(wf.Labels, key)
	case "annotations":
		return mapVariable(wf.Annotations, key)
	case "outputs":
		if wf.Status.Outputs != nil {
			return parameterVariable(wf.Status.Outputs.Parameters, key)
		}
		return nil, false
	}
	return template.CreationTimestamp("workflow."+name, wf.CreationTimestamp.UTC())
}

func (p *pass) serviceAccountName() (any, bool) {
	if strings.Contains(p.spec.ServiceAccountName, "serviceAccountName") {
		return p.spec.ServiceAccountName, true
	}
	name, err := template.String(p.spec.ServiceAccountName, scope{p: p})
	return name, err == nil
}

func mapVariable(entries map[string]string, key string) (any, bool) {
	if value, found := entries[key]; found || key != "" && key != "json" {
		return value, found
	}
	return toJSON(entries), true
}

// toJSON encodes a value that was read from JSON or is made of strings, which cannot fail.
func toJSON[T any](value T) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n")
}

func formatSeconds(seconds float64) string { return strconv.FormatFloat(seconds, 'f', 6, 64) }
