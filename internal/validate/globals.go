package validate

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/template"
)

const globalOutputPrefix = "workflow.outputs."

var fixedGlobals = []string{
	"name", "namespace", "uid", "serviceAccountName", "mainEntrypoint", "status", "duration", "scheduledTime",
	"priority", "creationTimestamp", "labels", "labels.json", "annotations", "annotations.json",
}

// globals knows which workflow.* variables a workflow has.
type globals struct {
	library bool
	// own are the names after "workflow." that depend on the workflow.
	own map[string]bool
	// values holds the arguments that are given outright, and short enough to be a name.
	values template.Map

	// volumes are those that any template may mount.
	volumes map[string]bool
	// retries is set if a template may be retried without a strategy of its own.
	retries bool

	readParameters     map[string]bool
	readsAllParameters bool

	// Any template may set a global output, so reads are judged last.
	outputs     map[string]bool
	outputReads []outputRead
	// anyOutput is set once a name is computed or a template is not known.
	anyOutput bool
}

type outputRead struct {
	at   *path
	name string
	// warnOnly is set where Argo does not check.
	warnOnly bool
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
	g.volumes = volumeNames(spec.Volumes)
	for i := range spec.VolumeClaimTemplates {
		maps.Copy(g.volumes, volumeNames([]corev1.Volume{{Name: spec.VolumeClaimTemplates[i].Name}}))
	}
	if defaults := spec.TemplateDefaults; defaults != nil {
		maps.Copy(g.volumes, volumeNames(defaults.Volumes))
	}
	g.retries = library || spec.RetryStrategy != nil || spec.TemplateDefaults != nil && spec.TemplateDefaults.RetryStrategy != nil
	g.readParameters = map[string]bool{}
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
	if g.own[name] || slices.Contains(fixedGlobals, name) {
		return true
	}
	_, isTime := template.CreationTimestamp(variable, time.Time{})
	return isTime
}

// mayHave reports whether a library's caller could bring a variable along.
func (g *globals) mayHave(variable string) bool {
	return g.library && (strings.HasPrefix(variable, "workflow.parameters") ||
		strings.HasPrefix(variable, "workflow.labels.") || strings.HasPrefix(variable, "workflow.annotations."))
}

// noteRead records a use of the workflow's parameters. Partial means that the rest of the name is computed.
func (g *globals) noteRead(variable string, partial bool) {
	rest, ok := strings.CutPrefix(variable, "workflow.parameters")
	if ok && (rest == "" || rest == ".json" || partial) {
		g.readsAllParameters = true
	} else if ok {
		g.readParameters[rest[1:]] = true
	}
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
		if g.anyOutput || g.outputs[read.name] || c.full() || (g.library || read.warnOnly) && !c.reviewing() {
			continue
		}
		names := candidates(g.outputs)
		for i := range names {
			names[i] = globalOutputPrefix + names[i]
		}
		report := func() { c.unresolved(read.at, globalOutputPrefix+read.name, names) }
		switch {
		case g.library && nearVariable(globalOutputPrefix+read.name, names) == "": // A caller may set it.
		case g.library || read.warnOnly:
			c.asWarnings(report)
		default:
			report()
		}
	}
}
