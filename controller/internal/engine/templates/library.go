// Package templates finds the templates that a workflow calls. Those of other objects are copied into
// status.storedTemplates on first use, so that a run sees one version of each.
package templates

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/internal/template"
)

const (
	localScope      = "local/"
	namespacedScope = "namespaced/"
	clusterScope    = "cluster/"
)

// Cache keeps definitions from pass to pass, for as long as the spec stays the same.
type Cache map[string]*Definition

// Library serves one pass.
type Library struct {
	State *pass.State
	Cache Cache
}

// Target names the template that a step calls.
type Target struct {
	Template string
	Ref      *v1alpha1.TemplateRef
}

// TargetOf returns what a node's step called.
func TargetOf(node *v1alpha1.NodeStatus) Target { return Target{node.TemplateName, node.TemplateRef} }

// Within returns the scope and the name under which a caller of the given scope finds the template.
func (t Target) Within(scope string) (home, name string) {
	if t.Ref != nil {
		return scopeOfResource(t.Ref.Name, t.Ref.ClusterScope), t.Ref.Template
	}
	return scope, t.Template
}

func scopeOfResource(name string, cluster bool) string {
	if cluster {
		return clusterScope + name
	}
	return namespacedScope + name
}

// IsLocal reports whether the template is one of the workflow's own.
func (d *Definition) IsLocal() bool { return strings.HasPrefix(d.Home, localScope) }

// RootScope is the templateScope of the workflow's own templates.
func (l Library) RootScope() string {
	if l.State.Next.Spec.WorkflowTemplateRef != nil {
		return localScope
	}
	return localScope + l.State.Next.Name
}

// Define returns the template that a caller of the given scope names.
func (l Library) Define(scope string, target Target) (*Definition, error) {
	home, name := target.Within(scope)
	key := home + "/" + name
	// A template that the status lacks may have been read differently in a pass whose plan was dropped.
	_, stored := l.State.Next.Status.StoredTemplates[key]
	if def := l.Cache[key]; def != nil && (stored || strings.HasPrefix(home, localScope)) {
		return def, nil
	}
	tmpl, err := l.find(home, name)
	if err != nil {
		return nil, err
	}
	def, err := newDefinition(tmpl, l.State.Spec.TemplateDefaults, home)
	if err == nil {
		l.Cache[key] = def
	}
	return def, err
}

// DefineInline returns a template that is written within one of parent's steps.
func (l Library) DefineInline(parent *Definition, inline *v1alpha1.Template) (*Definition, error) {
	if parent.inlines[inline] == nil {
		def, err := newDefinition(inline, l.State.Spec.TemplateDefaults, parent.Home)
		if err != nil {
			return nil, err
		}
		def.Inline, parent.inlines[inline] = true, def
	}
	return parent.inlines[inline], nil
}

// Known returns a template of the workflow itself or one that is stored, or nil.
func (l Library) Known(home, name string) *v1alpha1.Template {
	if strings.HasPrefix(home, localScope) {
		return l.State.Spec.Template(name)
	}
	if stored, found := l.State.Next.Status.StoredTemplates[home+"/"+name]; found {
		return &stored
	}
	return nil
}

// Source returns a WorkflowTemplate or a ClusterWorkflowTemplate as it is now.
func (l Library) Source(name string, cluster bool) (pass.TemplateSource, error) {
	source, err := l.State.Sources.Template(name, cluster)
	switch {
	case err != nil:
		return source, pass.NotYet("Waiting for workflow template " + name + ": " + err.Error())
	case source.Spec == nil:
		return source, errors.New(source.Problem)
	}
	return source, nil
}

// find returns a known template, or stores one of another object.
func (l Library) find(home, name string) (*v1alpha1.Template, error) {
	if known := l.Known(home, name); known != nil {
		return known, nil
	} else if strings.HasPrefix(home, localScope) {
		return nil, fmt.Errorf("template %s not found", name)
	}
	_, resource, _ := strings.Cut(home, "/")
	source, err := l.Source(resource, strings.HasPrefix(home, clusterScope))
	if err != nil {
		return nil, err
	}
	spec := source.Spec
	if spec.Template(name) == nil {
		return nil, fmt.Errorf("template %s not found in workflow template %s", name, resource)
	}
	tmpl := *spec.Template(name)
	if metadata := spec.PodMetadata; metadata != nil {
		tmpl.Metadata.Labels = overlay(metadata.Labels, tmpl.Metadata.Labels)
		tmpl.Metadata.Annotations = overlay(metadata.Annotations, tmpl.Metadata.Annotations)
	}
	l.State.StoreTemplate(home+"/"+name, tmpl)
	delete(l.Cache, home+"/"+name)
	return &tmpl, nil
}

// overlay returns the entries of both maps, with those of over winning.
func overlay(under, over map[string]string) map[string]string {
	if len(under) == 0 {
		return over
	}
	both := maps.Clone(under)
	maps.Copy(both, over)
	return both
}

// StoreReachable stores every template that a step leads to by a fixed name. What cannot be stored now is tried
// again, and reported, when it is called.
func (l Library) StoreReachable(root *v1alpha1.WorkflowStep) {
	type use struct {
		scope string
		step  *v1alpha1.WorkflowStep
	}
	uses, seen := []use{{l.RootScope(), root}}, map[string]bool{}
	add := func(scope string, steps []*v1alpha1.WorkflowStep) {
		for _, step := range steps {
			uses = append(uses, use{scope, step})
		}
	}
	for i := 0; i < len(uses); i++ {
		scope, step := uses[i].scope, uses[i].step
		add(scope, Hooks(step))
		home, name := Target{step.Template, step.TemplateRef}.Within(scope)
		if key := home + "/" + name; step.Inline != nil {
			add(scope, stepsOf(step.Inline))
		} else if !seen[key] && !template.HasTags(key) {
			seen[key] = true
			if tmpl, err := l.find(home, name); err == nil {
				add(home, stepsOf(tmpl))
			}
		}
	}
}

// Offloads implements [validate.Offloader].
func (l Library) Offloads() bool { return l.State.Settings.Offloads }

// Template implements [validate.Resolver]. It shows a referenced object as this run sees it: with its stored
// templates, even if it has been edited or deleted since.
func (l Library) Template(name string, cluster bool) (*v1alpha1.WorkflowSpec, string, error) {
	var stored []v1alpha1.Template
	for key, tmpl := range l.State.Next.Status.StoredTemplates {
		if rest, found := strings.CutPrefix(key, scopeOfResource(name, cluster)+"/"); found && !strings.Contains(rest, "/") {
			stored = append(stored, tmpl)
		}
	}
	source, err := l.State.Sources.Template(name, cluster)
	if len(stored) == 0 {
		return source.Spec, source.Problem, err
	}
	spec := v1alpha1.WorkflowSpec{Templates: stored}
	if source.Spec != nil {
		spec.Arguments = source.Spec.Arguments
		for _, tmpl := range source.Spec.Templates {
			if spec.Template(tmpl.Name) == nil {
				spec.Templates = append(spec.Templates, tmpl)
			}
		}
	}
	return &spec, "", nil
}
