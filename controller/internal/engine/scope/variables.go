package scope

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/internal/template"
)

// variables answers the look-ups of package template from the status, when they are made.
type variables struct{ Scope }

// Lookup implements [template.Scope].
func (v variables) Lookup(name string) (any, bool) {
	if value, found := v.extra[name]; found {
		return value, true
	}
	if value, found := v.standIns[name]; found {
		return value, true
	}
	group, rest, _ := strings.Cut(name, ".")
	switch {
	case group == "workflow":
		return workflowVariable(v.Scope, rest)
	case group == "item" && v.item != nil:
		return v.item.variable(rest)
	case name == "pod.name" || name == "steps.name" || name == "tasks.name" || group == "retries" || group == "lastRetry":
		return v.userVariable(name)
	case v.call == nil:
		return nil, false
	}
	if value, found := v.callVariable(name, group, rest); found {
		return value, true
	}
	if v.call.Def.Inline || v.seesCallers && (group == "steps" || group == "tasks") {
		return variables{v.around(v.call)}.Lookup(name)
	}
	return nil, false
}

func (v variables) callVariable(name, group, rest string) (any, bool) {
	c := v.call
	switch {
	case name == "node.name":
		return c.Whole().Name, true
	case name == "inputs.parameters", name == "inputs.parameters.json" && pass.FindParameter(c.Inputs, "json") == nil:
		return JSON(c.Inputs), true
	case (group == "inputs" || group == "outputs") && strings.HasPrefix(rest, "artifacts."):
		return ownArtifactVariable(v.Scope, name)
	case group == "inputs":
		if input := strings.TrimPrefix(rest, "parameters."); c.perUser[input] {
			if v.perUser = true; v.user != c {
				return v.indirectly(name, func() (string, error) { return inputForUser(v.Scope, input) }), true
			}
		}
		return parameterVariable(c.Inputs, rest)
	case group == "outputs":
		return v.outputPath(name, rest)
	case group == "steps" || group == "tasks":
		return members(v).variable(rest)
	}
	return nil, false
}

// userVariable gives the variables that only some calls have. Where a template that lacks one passes it on in an
// argument, it belongs to the first call on the way to the user that has it, as in Argo.
func (v variables) userVariable(name string) (any, bool) {
	if v.user == nil {
		return nil, false
	}
	v.perUser = true
	switch name {
	case "pod.name":
		c := v.user
		if c.Type != v1alpha1.NodeTypePod || c.Attempt == 0 && (c.Def.RetryStrategy != nil || v.State.Spec.RetryStrategy != nil) {
			return template.AsWritten("{{pod.name}}"), true
		}
		return v.State.Next.PodName(&v1alpha1.NodeStatus{ID: c.ID, Name: c.Name, TemplateName: c.Target.Template, TemplateRef: c.Target.Ref}), true
	case "steps.name", "tasks.name":
		c := cmp.Or(v.provider(func(c *Call) bool {
			return c.Boundary != nil && !c.Hook && (c.Boundary.Def.DAG != nil) == (name == "tasks.name")
		}), v.user).Whole()
		if c.Item == nil || c.Hook {
			return c.Step.Name, true
		}
		return c.Step.Name + c.Item.Suffix(), true
	}
	retries, last := 0, &v1alpha1.NodeStatus{}
	if c := v.provider(func(c *Call) bool { return c.Attempt > 0 }); c != nil && c.Attempt > 1 {
		retries, last = c.Attempt-1, cmp.Or(v.State.Nodes.Named(AttemptName(c.Owner, c.Attempt-1)), last)
	}
	return RetryVariables(retries, last, "0").Lookup(name)
}

// provider returns the first call from the scope's own down to its user that passes a test, or nil.
// An inline template's text is also that of the template around it. As in Argo, that one goes first, unless it is of
// a WorkflowTemplate that a step refers to.
func (v variables) provider(has func(*Call) bool) *Call {
	top := v.call
	for top != nil && top.Def.Inline && (top.Def.IsLocal() || v.firstFrom(top, has) == nil) {
		top = top.Boundary
	}
	return v.firstFrom(top, has)
}

func (v variables) firstFrom(top *Call, has func(*Call) bool) (first *Call) {
	for c := v.user; c != nil; c = c.Boundary {
		if has(c) {
			first = c
		}
		if c == top {
			break
		}
	}
	return first
}

// RetryVariables are those of the attempt that follows last.
func RetryVariables(retries int, last *v1alpha1.NodeStatus, noExitCode string) template.Map {
	exitCode := noExitCode
	if last.Outputs != nil && last.Outputs.ExitCode != nil {
		exitCode = *last.Outputs.ExitCode
	}
	return template.Map{
		"retries":            strconv.Itoa(retries),
		"lastRetry.exitCode": exitCode,
		"lastRetry.status":   string(last.Phase),
		"lastRetry.message":  last.Message,
		"lastRetry.duration": strconv.FormatInt(last.FinishedAt.Unix()-last.StartedAt.Unix(), 10),
	}
}

func (v variables) outputPath(variable, rest string) (any, bool) {
	name, isParameter := strings.CutPrefix(rest, "parameters.")
	name, isPath := strings.CutSuffix(name, ".path")
	output := pass.FindParameter(v.call.Def.Outputs.Parameters, name)
	if !isParameter || !isPath || output == nil || output.ValueFrom == nil {
		return nil, false
	}
	return v.indirectly(variable, func() (string, error) { return v.String(output.ValueFrom.Path) }), true
}

// parameterVariable finds "parameters.<name>" in a list.
func parameterVariable(parameters []v1alpha1.Parameter, path string) (any, bool) {
	name, found := strings.CutPrefix(path, "parameters.")
	if parameter := pass.FindParameter(parameters, name); found && parameter != nil && parameter.Value != nil {
		return string(*parameter.Value), true
	}
	return nil, false
}

// Names implements [template.Lister].
func (v variables) Names(prefix string) []string {
	var names []string
	switch wf := v.State.Next; {
	case prefix == "workflow.labels.":
		names = slices.Sorted(maps.Keys(wf.Labels))
	case prefix == "workflow.annotations.":
		names = slices.Sorted(maps.Keys(wf.Annotations))
	case prefix == "workflow.parameters.":
		for i := range v.arguments {
			names = append(names, v.arguments[i].Name)
		}
	case prefix == "workflow.outputs.parameters." && wf.Status.Outputs != nil:
		names = parameterNames(wf.Status.Outputs.Parameters)
	default:
		names = v.localNames(prefix)
	}
	for i, name := range names {
		names[i] = prefix + name
	}
	return append(names, v.extra.Names(prefix)...)
}

func (v variables) localNames(prefix string) []string {
	switch {
	case prefix == "item." && v.item != nil:
		return slices.Sorted(maps.Keys(v.item.fields()))
	case v.call == nil:
		return nil
	case prefix == "item." && v.call.Def.Inline:
		return variables{v.around(v.call)}.localNames(prefix)
	case prefix == "inputs.parameters.":
		return parameterNames(v.call.Inputs)
	case strings.HasPrefix(prefix, "steps.") || strings.HasPrefix(prefix, "tasks."):
		return members(v).names(prefix[len("steps."):])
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
