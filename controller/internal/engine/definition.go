package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/merge"
	"sluice.dev/sluice/internal/template"
	"sluice.dev/sluice/internal/validate"
)

// definition is a template with the defaults merged in, and with what all its calls have in common.
type definition struct {
	*v1alpha1.Template

	// home is the templateScope in which the template's own steps find their templates.
	home   string
	inline bool
	// steps are the steps or tasks by name.
	steps map[string]stepPlace
	// readResults names the steps whose result the template refers to.
	readResults func() map[string]bool
	graph       *graph
	inlines     map[*v1alpha1.Template]*definition
	// shared is the settings of every call, if they have no tags.
	shared *settings
}

type stepPlace struct {
	step  *v1alpha1.WorkflowStep
	group int
}

// errNotYet wraps what may still arrive. The call waits for it.
type errNotYet struct{ cause string }

func (e errNotYet) Error() string { return e.cause }

func isNotYet(err error) bool { return err != nil && errors.As(err, new(errNotYet)) }

const (
	localScope      = "local/"
	namespacedScope = "namespaced/"
	clusterScope    = "cluster/"
)

func scopeOfResource(name string, cluster bool) string {
	if cluster {
		return clusterScope + name
	}
	return namespacedScope + name
}

func (p *pass) rootScope() string {
	if p.wf.Spec.WorkflowTemplateRef != nil {
		return localScope
	}
	return localScope + p.wf.Name
}

// target names the template that a step calls.
type target struct {
	template string
	ref      *v1alpha1.TemplateRef
}

// within returns the scope and the name under which a caller of the given scope finds the template.
func (t target) within(scope string) (home, name string) {
	if t.ref != nil {
		return scopeOfResource(t.ref.Name, t.ref.ClusterScope), t.ref.Template
	}
	return scope, t.template
}

func (p *pass) define(c *call) (*definition, error) {
	if inline := c.step.Inline; inline != nil {
		parent := c.boundary.def
		if parent.inlines[inline] == nil {
			def, err := p.newDefinition(inline, parent.home)
			if err != nil {
				return nil, err
			}
			def.inline = true
			parent.inlines[inline] = def
		}
		return parent.inlines[inline], nil
	}
	home, name := c.target.within(p.templateScope(c))
	tmpl, err := p.findTemplate(home, name)
	if err != nil {
		return nil, err
	}
	key := home + "/" + name
	// A template that is pinned only now may have been read differently in a pass whose plan was dropped.
	_, stored := p.Workflow.Status.StoredTemplates[key]
	def := p.Memory.definitions[key]
	if def != nil && (stored || strings.HasPrefix(home, localScope)) {
		return def, nil
	}
	if def, err = p.newDefinition(tmpl, home); err == nil {
		p.Memory.definitions[key] = def
	}
	return def, err
}

// findTemplate returns a template of the workflow itself, or pins one of another object.
func (p *pass) findTemplate(home, name string) (*v1alpha1.Template, error) {
	if strings.HasPrefix(home, localScope) {
		if tmpl := p.spec.Template(name); tmpl != nil {
			return tmpl, nil
		}
		return nil, fmt.Errorf("template %s not found", name)
	}
	key := home + "/" + name
	if stored, found := p.wf.Status.StoredTemplates[key]; found {
		return &stored, nil
	}
	_, resource, _ := strings.Cut(home, "/")
	source, err := p.Sources.Template(resource, strings.HasPrefix(home, clusterScope))
	switch {
	case err != nil:
		return nil, errNotYet{"Waiting for workflow template " + resource + ": " + err.Error()}
	case source.Spec == nil:
		return nil, errors.New(source.Problem)
	case source.Spec.Template(name) == nil:
		return nil, fmt.Errorf("template %s not found in workflow template %s", name, resource)
	}
	tmpl := *source.Spec.Template(name)
	if err := validate.Supported(&tmpl); err != nil {
		return nil, fmt.Errorf("template %s of workflow template %s: %w", name, resource, err)
	}
	if metadata := source.Spec.PodMetadata; metadata != nil {
		tmpl.Metadata.Labels = overlay(metadata.Labels, tmpl.Metadata.Labels)
		tmpl.Metadata.Annotations = overlay(metadata.Annotations, tmpl.Metadata.Annotations)
	}
	p.pin(key, tmpl)
	return &tmpl, nil
}

func (p *pass) pin(key string, tmpl v1alpha1.Template) {
	p.wf.Status.StoredTemplates = with(p.wf.Status.StoredTemplates, key, tmpl)
	p.pins++
}

// pinReachable pins every template that the given steps lead to by a fixed name, so that a run sees one version
// of each. What cannot be pinned now is tried again, and reported, when it is called.
func (p *pass) pinReachable(scope string, steps []*v1alpha1.WorkflowStep, seen map[string]bool) {
	for _, step := range steps {
		for _, hook := range hookSteps(step.OnExit, step.Hooks) {
			p.pinReachable(scope, []*v1alpha1.WorkflowStep{hook}, seen)
		}
		if step.Inline != nil {
			p.pinReachable(scope, stepsOf(step.Inline), seen)
			continue
		}
		home, name := target{step.Template, step.TemplateRef}.within(scope)
		key := home + "/" + name
		if seen[key] || template.HasTags(key) {
			continue
		}
		seen[key] = true
		if tmpl, err := p.findTemplate(home, name); err == nil {
			p.pinReachable(home, stepsOf(tmpl), seen)
		}
	}
}

func stepsOf(tmpl *v1alpha1.Template) []*v1alpha1.WorkflowStep {
	var steps []*v1alpha1.WorkflowStep
	for _, group := range tmpl.Steps {
		for i := range group {
			steps = append(steps, &group[i])
		}
	}
	if tmpl.DAG != nil {
		for i := range tmpl.DAG.Tasks {
			steps = append(steps, &tmpl.DAG.Tasks[i].WorkflowStep)
		}
	}
	return steps
}

func (p *pass) newDefinition(tmpl *v1alpha1.Template, home string) (*definition, error) {
	def := &definition{Template: merge.Template(tmpl, p.spec.TemplateDefaults), home: home}
	if def.bodyType() == "" {
		return nil, fmt.Errorf("template %q has no container, script, steps, dag or suspend", tmpl.Name)
	}
	if def.MainContainer() != nil {
		return def, nil
	}
	def.steps, def.inlines = map[string]stepPlace{}, map[*v1alpha1.Template]*definition{}
	def.readResults = sync.OnceValue(def.findReadResults)
	for i, group := range def.Steps {
		for j := range group {
			def.steps[group[j].Name] = stepPlace{step: &group[j], group: i}
		}
	}
	if def.DAG == nil {
		return def, nil
	}
	for _, step := range stepsOf(def.Template) {
		def.steps[step.Name] = stepPlace{step: step}
	}
	var err error
	def.graph, err = newGraph(def.DAG)
	return def, err
}

func (d *definition) bodyType() v1alpha1.NodeType {
	switch {
	case d.MainContainer() != nil:
		return v1alpha1.NodeTypePod
	case d.DAG != nil:
		return v1alpha1.NodeTypeDAG
	case d.Suspend != nil:
		return v1alpha1.NodeTypeSuspend
	case d.Steps != nil:
		return v1alpha1.NodeTypeSteps
	}
	return ""
}

// resultReference matches, within JSON, steps.a.outputs.result and the ways in which an expression can spell it.
var resultReference = regexp.MustCompile(
	`(?:steps|tasks)\??\.?(?:([\w-]+)|\[\\?['"]([\w-]+)\\?['"]\]|\[[^\]]+\])\??\.?(?:outputs|\[\\?['"]outputs\\?['"]\])\??\.?(?:\[\\?['"])?result`)

// anyStep stands for a step whose name an expression computes.
const anyStep = ""

func (d *definition) findReadResults() map[string]bool {
	text, _ := json.Marshal(d.Template) // It was read from JSON.
	names := map[string]bool{}
	for _, match := range resultReference.FindAllSubmatch(text, -1) {
		names[string(match[1])+string(match[2])] = true
	}
	return names
}

func (d *definition) readsResultOf(step string) bool {
	names := d.readResults()
	return names[step] || names[anyStep]
}

func (d *definition) readsOwnResult() bool {
	found := false
	template.Walk(d.Metrics, func(_, text string) { found = found || strings.Contains(text, "outputs.result") })
	return found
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
