package validate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/step"
	"sluice.dev/sluice/internal/suggest"
	"sluice.dev/sluice/internal/template"
)

// This file looks for the likely mistakes that a [Reviewer] is told of, but for those within a tag.

// reviewSpec covers the fields of a spec that are resolved wherever they come to be used.
func reviewSpec(c *checker, at *path, own *source) {
	c.asWarnings(func() {
		c.metrics(at.field("metrics"), own.spec.Metrics)
		fields := *own.spec
		fields.Templates, fields.Metrics = nil, nil
		s := &scope{template: newCallee(at, own, &v1alpha1.Template{}), partial: true}
		tags(c, at, &fields, s)
		for _, name := range sortedKeys(fields.Hooks) {
			c.review(at.field("hooks").field(name).field("expression"), s).expression(fields.Hooks[name].Expression)
		}
		s.inMetrics = true
		tags(c, at.field("metrics"), own.spec.Metrics, s)
	})
}

// reviewTemplate covers the tags of a template that Argo does not check, and its mounts.
func reviewTemplate(c *checker, t *callee, s *scope) {
	c.asWarnings(func() {
		// An input's own value is resolved only if no argument replaces it, and then where the input is used.
		partial := *s
		partial.partial = true
		tags(c, t.at.field("inputs"), &t.Inputs, &partial)
		if hasChildren(t.Template) {
			fields := *t.Template
			fields.Inputs, fields.Outputs, fields.Steps, fields.DAG = v1alpha1.Inputs{}, v1alpha1.Outputs{}, nil, nil
			templateTags(c, t.at, fields, &partial)
		}
		if t.RetryStrategy != nil {
			c.review(t.at.below("retryStrategy.expression"), s).expression(t.RetryStrategy.Expression)
		}
		if step.HasPod(t.Template) {
			reviewMounts(c, t)
		}
	})
}

func reviewMounts(c *checker, t *callee) {
	own := volumeNames(t.Volumes)
	if defaults := t.from.spec.TemplateDefaults; defaults != nil {
		own = volumeNames(slices.Concat(t.Volumes, defaults.Volumes))
	}
	if own[computedName] || c.globals.volumes[computedName] {
		return
	}
	check := func(at *path, name string) {
		if !c.reviewing() || !literal(name) || own[name] || c.globals.volumes[name] {
			return
		}
		suggestion := suggest.DidYouMean(name, slices.Concat(candidates(own), candidates(c.globals.volumes)))
		if volumeNames(t.from.spec.Volumes)[name] {
			suggestion = "templateRef does not bring spec.volumes along: define it in the template or in the workflow"
		}
		// A library without an entrypoint leaves its volumes to the workflows that call it.
		if suggestion != "" || !c.library || t.from.spec.Entrypoint != "" {
			c.warn(at.field("name"), fmt.Sprintf("volume %q is not defined, so the step will fail", clip(name)), suggestion)
		}
	}
	for field, container := range step.DeclaredContainers(t.Template) {
		at := t.at.below(field)
		for i, mount := range container.VolumeMounts {
			check(at.item("volumeMounts", i), mount.Name)
		}
		for i, device := range container.VolumeDevices {
			check(at.item("volumeDevices", i), device.Name)
		}
	}
}

// computedName stands in a set of names for any that has a tag.
const computedName = "{{}}"

func volumeNames(volumes []corev1.Volume) map[string]bool {
	names := make(map[string]bool, len(volumes))
	for i := range volumes {
		names[volumes[i].Name] = true
		if template.HasTags(volumes[i].Name) {
			names[computedName] = true
		}
	}
	return names
}

// reviewCall warns of an argument that the called template does not take.
func reviewCall(f *findings, at *path, t *callee, arguments *v1alpha1.Arguments) {
	for i, p := range arguments.Parameters {
		if f.reviewing() && t != nil && literal(p.Name) && !t.inputs[p.Name] {
			f.warn(at.item("parameters", i).field("name"),
				fmt.Sprintf("template %q has no input %q, so the value is dropped", clip(t.Name), clip(p.Name)),
				suggest.DidYouMean(p.Name, candidates(t.inputs)))
		}
	}
}

// reviewArguments warns of a workflow's argument that nothing reads, if a referenced template does not declare
// it or it is near a name that is used. It runs last. The referenced spec may be nil.
func reviewArguments(c *checker, at *path, given []v1alpha1.Parameter, referenced *v1alpha1.WorkflowSpec) {
	g := c.globals
	if c.library || g.anyOutput || g.readsAllParameters {
		return
	}
	if referenced != nil {
		for _, p := range referenced.Arguments.Parameters {
			g.readParameters[p.Name] = true
		}
	}
	supplied := parameterNames(given)
	others := slices.DeleteFunc(candidates(g.readParameters), func(name string) bool { return supplied[name] })
	for i, p := range given {
		if !c.reviewing() || g.readParameters[p.Name] {
			continue
		}
		if near := suggest.DidYouMean(p.Name, others); near != "" || referenced != nil {
			c.warn(at.item("parameters", i).field("name"), fmt.Sprintf("no template declares or reads %q, so the value is dropped", clip(p.Name)), near)
		}
	}
}

// reviewOutput checks a valueFrom that names its source without braces, or by an expression.
func reviewOutput(c *checker, at *path, from *v1alpha1.ValueFrom, s *scope) {
	review := c.review(at.field("expression"), s)
	if c.reviewing() {
		review.expression(from.Expression)
	}
	name := strings.TrimSpace(from.Parameter)
	switch at = at.field("parameter"); {
	case !literal(name) || strings.HasPrefix(name, "="):
	case !template.IsVariable(name):
		c.warn(at, fmt.Sprintf("%q names no variable", clip(name)), "for a constant, write value instead of valueFrom")
	case from.Default != nil || c.uncalled:
		c.asWarnings(func() { c.variable(at, name, s) })
	default:
		c.variable(at, name, s)
	}
}
