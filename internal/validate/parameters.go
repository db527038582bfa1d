package validate

import (
	"fmt"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/suggest"
	"sluice.dev/sluice/internal/template"
)

// valueRule says whether an argument needs a value.
type valueRule int

const (
	valuesOptional valueRule = iota
	valuesRequired
	// valuesSubmitted are required too, but may be given when the workflow is submitted.
	valuesSubmitted
)

func (c *checker) unsupplied(at *path, cause, suggestion string, rule valueRule) {
	if rule != valuesOptional && !c.full() {
		problem := at.problem(cause, suggestion)
		problem.Unsupplied = rule == valuesSubmitted
		c.problems = append(c.problems, problem)
	}
}

// parameters checks what holds for arguments, inputs and outputs alike, and then calls each.
func (c *checker) parameters(owner *path, parameters []v1alpha1.Parameter, each func(*path, *v1alpha1.Parameter)) {
	seen := map[string]bool{}
	for i := range parameters {
		p, at := &parameters[i], owner.item("parameters", i)
		c.name(at, p.Name, isParameterName, parameterNameRule)
		if seen[p.Name] && p.Name != "" {
			c.notUnique(at, p.Name)
		}
		seen[p.Name] = true
		c.size(at, "value", p.Value)
		c.size(at, "default", p.Default)
		if from := p.ValueFrom; from != nil {
			c.size(at.field("valueFrom"), "default", from.Default)
			if ref := from.ConfigMapKeyRef; ref != nil {
				c.required(at.below("valueFrom.configMapKeyRef.name"), ref.Name)
				c.required(at.below("valueFrom.configMapKeyRef.key"), ref.Key)
			}
		}
		each(at, p)
	}
}

func (c *checker) size(owner *path, field string, value *v1alpha1.AnyString) {
	if size := len(value.String()); size > limits.ParameterBytes {
		c.add(owner.field(field), fmt.Sprintf("has %d bytes, over the limit of %d for a parameter", size, limits.ParameterBytes), "pass it as an artifact, or through a volume")
	}
}

func (c *checker) arguments(owner *path, arguments *v1alpha1.Arguments, rule valueRule) {
	c.artifactArguments(owner, arguments.Artifacts, rule)
	c.parameters(owner, arguments.Parameters, func(at *path, p *v1alpha1.Parameter) {
		if p.Value == nil && (p.ValueFrom == nil || len(p.Enum) > 0) {
			c.unsupplied(at, fmt.Sprintf("parameter %q has no value", clip(p.Name)), "set its value", rule)
		}
		if from := p.ValueFrom; from != nil && p.Value == nil && from.Event != "" {
			c.unsupplied(at, fmt.Sprintf("parameter %q has no value", clip(p.Name)), "Argo's server gives it one when a WorkflowEventBinding submits the workflow", rule)
		}
		if from := p.ValueFrom; from != nil {
			forOutputs := from.Path != "" || from.Parameter != "" || from.Expression != "" || from.JSONPath != "" || from.JQFilter != ""
			if forOutputs || from.ConfigMapKeyRef == nil && from.Supplied == nil && from.Event == "" {
				c.add(at.field("valueFrom"), "an argument takes only configMapKeyRef, with a default, or supplied", `to pass a variable, write value: "{{…}}"`)
			}
		}
		switch {
		case p.Enum != nil && len(p.Enum) == 0:
			c.add(at.field("enum"), "must have at least one value", "")
		case p.Enum != nil && p.Value != nil && !template.HasTags(p.Value.String()) && !slices.Contains(p.Enum, *p.Value):
			c.add(at.field("value"), fmt.Sprintf("the value of %q is not in its enum", clip(p.Name)), "")
		}
	})
}

// supplied checks that the arguments cover the inputs that a template requires.
func (c *checker) supplied(at *path, t *callee, arguments *v1alpha1.Arguments, rule valueRule) {
	c.artifactsSupplied(at, t, arguments)
	if t == nil || len(t.required) == 0 || c.full() {
		return
	}
	given := parameterNames(arguments.Parameters)
	if slices.ContainsFunc(arguments.Parameters, func(p v1alpha1.Parameter) bool { return template.HasTags(p.Name) }) {
		return
	}
	for _, name := range t.required {
		if given[name] || c.full() {
			continue
		}
		suggestion := "pass it, or give the input a default"
		if near := suggest.Nearest(name, candidates(given)); near != "" && !t.inputs[near] {
			suggestion = fmt.Sprintf("the arguments have %q", near)
		}
		c.unsupplied(at, fmt.Sprintf("inputs.parameters.%s was not supplied to template %q", clip(name), clip(t.Name)), suggestion, rule)
	}
}

func (c *checker) outputs(t *callee) {
	c.parameters(t.at.field("outputs"), t.Outputs.Parameters, func(at *path, p *v1alpha1.Parameter) {
		switch {
		case p.Value != nil && p.ValueFrom != nil:
			c.add(at, "has both value and valueFrom", "")
		case p.ValueFrom != nil:
			c.outputSource(at.field("valueFrom"), t.Template, p.ValueFrom)
		case p.Value == nil:
			c.add(at, "has neither value nor valueFrom", "")
		}
		if literal(p.GlobalName) && !isParameterName(p.GlobalName) {
			c.add(at.field("globalName"), fmt.Sprintf("%q %s", clip(p.GlobalName), parameterNameRule), "")
		}
		c.globals.declareOutput("parameters." + p.GlobalName)
	})
}

func (c *checker) outputSource(at *path, t *v1alpha1.Template, from *v1alpha1.ValueFrom) {
	c.expression(at.field("expression"), from.Expression)
	switch {
	case countSet(from.Path != "", from.Parameter != "", from.Expression != "", from.Supplied != nil, from.JSONPath != "", from.JQFilter != "") != 1:
		c.add(at, "must have exactly one of path, parameter, expression, supplied, jsonPath and jqFilter", "")
	case t.Resource != nil && from.JSONPath+from.JQFilter == "":
		c.add(at, "needs jsonPath or jqFilter in a resource template", "")
	case (t.MainContainer() != nil || t.ContainerSet != nil) && from.Path == "":
		c.add(at.field("path"), "is required in a container, containerSet or script template", "")
	case hasChildren(t) && from.Parameter == "" && from.Expression == "":
		c.add(at, "needs parameter or expression in a steps or dag template", "")
	case t.Suspend != nil && from.Supplied == nil:
		c.warn(at, "is not read in a suspend template", "write supplied: {}, or a value")
	}
}
