package validate

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

const globalOutputPrefix = "workflow.outputs.parameters."

var fixedGlobals = []string{
	"name", "namespace", "uid", "serviceAccountName", "mainEntrypoint", "status", "duration", "scheduledTime",
	"creationTimestamp", "labels", "labels.json", "annotations", "annotations.json",
}

// globals knows which workflow.* variables a workflow has.
type globals struct {
	library bool
	// own are the names after "workflow." that depend on the workflow.
	own map[string]bool
	// values holds the arguments that are given outright, and short enough to be a name.
	values template.Map

	// Any template may set a global output, so reads are judged last.
	outputs     map[string]bool
	outputReads []outputRead
	// anyOutput is set once a name is computed or a template is not known.
	anyOutput bool
}

type outputRead struct {
	at   *path
	name string
}

func newGlobals(wf *v1alpha1.Workflow, library bool) *globals {
	spec := wf.ExecSpec()
	g := &globals{library: library, own: map[string]bool{}, values: template.Map{}, outputs: map[string]bool{}}
	for _, p := range spec.Arguments.Parameters {
		g.own["parameters"], g.own["parameters.json"], g.own["parameters."+p.Name] = true, true, true
		if p.Value != nil && !library && len(*p.Value) <= validation.DNS1123SubdomainMaxLength {
			g.values["workflow.parameters."+p.Name] = p.Value.String()
		}
	}
	declare(g, "labels.", wf.Labels)
	declare(g, "annotations.", wf.Annotations)
	if meta := spec.WorkflowMetadata; meta != nil {
		declare(g, "labels.", meta.Labels)
		declare(g, "labels.", meta.LabelsFrom)
		declare(g, "annotations.", meta.Annotations)
	}
	if spec.Priority != nil {
		g.own["priority"] = true
	}
	if spec.OnExit != "" || len(spec.Hooks) > 0 || library {
		g.own["failures"] = true
	}
	return g
}

func declare[V any](g *globals, prefix string, values map[string]V) {
	for key := range values {
		g.own[prefix+key] = true
	}
}

func (g *globals) has(variable string) bool {
	name, ok := strings.CutPrefix(variable, "workflow.")
	if !ok {
		return false
	}
	if g.own[name] || slices.Contains(fixedGlobals, name) || g.library && strings.HasPrefix(name, "parameters") {
		return true
	}
	_, isTime := template.CreationTimestamp(variable, time.Time{})
	return isTime
}

func (g *globals) names() []string {
	names := slices.Concat(fixedGlobals, candidates(g.own))
	for i := range names {
		names[i] = "workflow." + names[i]
	}
	return names
}

// constant returns what a template's name stands for, if the workflow's arguments alone decide that.
func (g *globals) constant(text string) (string, bool) {
	if !template.HasTags(text) {
		return text, true
	}
	if slices.ContainsFunc(template.Tags(text), func(tag template.Tag) bool { return tag.Expression }) {
		return "", false
	}
	text, err := template.String(text, g.values)
	return text, err == nil && !template.HasTags(text)
}

func (g *globals) declareOutput(name string) {
	g.outputs[name] = true
	g.anyOutput = g.anyOutput || template.HasTags(name)
}

func (c *checker) globalOutputs() {
	g := c.globals
	for _, read := range g.outputReads {
		if g.anyOutput || g.outputs[read.name] || c.full() {
			continue
		}
		names := candidates(g.outputs)
		for i := range names {
			names[i] = globalOutputPrefix + names[i]
		}
		c.unresolved(read.at, globalOutputPrefix+read.name, names)
	}
}
