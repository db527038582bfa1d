package templates

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/merge"
	"sluice.dev/sluice/internal/template"
)

// Definition is a template with the defaults merged in, and with what all its calls have in common.
type Definition struct {
	*v1alpha1.Template

	// Home is the templateScope in which the template's own steps find their templates.
	Home   string
	Inline bool
	// Members are the steps or tasks by name. It is nil for a template that has none.
	Members map[string]Member
	Graph   *Graph

	// readResults names the steps whose result the template refers to.
	readResults func() map[string]bool
	inlines     map[*v1alpha1.Template]*Definition
}

// Member is a step or a task, with the index of a step's group.
type Member struct {
	Step  *v1alpha1.WorkflowStep
	Group int
}

func newDefinition(tmpl, defaults *v1alpha1.Template, home string) (def *Definition, err error) {
	def = &Definition{Template: merge.Template(tmpl, defaults), Home: home}
	if def.Steps == nil && def.DAG == nil {
		return def, nil
	}
	def.Members, def.inlines = map[string]Member{}, map[*v1alpha1.Template]*Definition{}
	def.readResults = sync.OnceValue(def.findReadResults)
	for i, group := range def.Steps {
		for j := range group {
			def.Members[group[j].Name] = Member{Step: &group[j], Group: i}
		}
	}
	if def.DAG != nil {
		for _, step := range stepsOf(def.Template) {
			def.Members[step.Name] = Member{Step: step}
		}
		def.Graph, err = newGraph(def.DAG)
	}
	return def, err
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

// IsLoop reports whether a step runs once for each of some items.
func IsLoop(step *v1alpha1.WorkflowStep) bool {
	return len(step.WithItems) > 0 || step.WithParam != "" || step.WithSequence != nil
}

// Hooks returns a step's hooks as steps that are named after them, with the expression as When.
func Hooks(owner *v1alpha1.WorkflowStep) []*v1alpha1.WorkflowStep {
	var steps []*v1alpha1.WorkflowStep
	if owner.OnExit != "" {
		steps = append(steps, &v1alpha1.WorkflowStep{Name: v1alpha1.ExitHook, Template: owner.OnExit})
	}
	for _, name := range slices.Sorted(maps.Keys(owner.Hooks)) {
		if hook := owner.Hooks[name]; name != v1alpha1.ExitHook || owner.OnExit == "" {
			steps = append(steps, &v1alpha1.WorkflowStep{
				Name: name, Template: hook.Template, TemplateRef: hook.TemplateRef, Arguments: hook.Arguments, When: hook.Expression,
			})
		}
	}
	return steps
}

// resultReference matches, within JSON, steps.a.outputs.result and the ways in which an expression can spell it.
var resultReference = regexp.MustCompile(
	`(?:steps|tasks)\??\.?(?:([\w-]+)|\[\\?['"]([\w-]+)\\?['"]\]|\[[^\]]+\])\??\.?(?:outputs|\[\\?['"]outputs\\?['"]\])\??\.?(?:\[\\?['"])?result`)

// anyStep stands for a step whose name an expression computes.
const anyStep = ""

func (d *Definition) findReadResults() map[string]bool {
	text, _ := json.Marshal(d.Template) // It was read from JSON.
	names := map[string]bool{}
	for _, match := range resultReference.FindAllSubmatch(text, -1) {
		names[string(match[1])+string(match[2])] = true
	}
	return names
}

// ReadsResultOf reports whether the template refers to the standard output of one of its steps.
func (d *Definition) ReadsResultOf(step string) bool {
	names := d.readResults()
	return names[step] || names[anyStep]
}

// ReadsOwnResult reports whether one of the template's metrics refers to its standard output.
func (d *Definition) ReadsOwnResult() bool {
	found := false
	template.Walk(d.Metrics, func(_, text string) { found = found || strings.Contains(text, "outputs.result") })
	return found
}
