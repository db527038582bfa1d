package validate

import (
	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
)

const (
	useVolumes   = "pass it as an artifact, or through a volume"
	useContainer = "do the same from a container or script template"
)

func (f *findings) refuse(set bool, owner *path, field, cause, suggestion string) {
	if set && !f.tolerateUnsupported && !f.full() {
		problem := owner.below(field).problem(cause, suggestion)
		problem.Unsupported = true
		f.problems = append(f.problems, problem)
	}
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

func refuseInSpec(f *findings, at *path, spec *v1alpha1.WorkflowSpec) {
	f.refuse(len(spec.ExecutorPlugins) > 0, at, "executorPlugins", "plugins are not supported", useContainer)
}

// refuseInTemplate covers the template's steps, tasks and inline templates too.
func refuseInTemplate(f *findings, at *path, t *v1alpha1.Template) {
	f.refuse(t.Data != nil, at, "data", "data templates are not supported", useContainer)
	f.refuse(t.HTTP != nil, at, "http", "http templates are not supported", "run curl from a container template")
	f.refuse(t.Plugin != nil, at, "plugin", "plugins are not supported", useContainer)
	for i, group := range t.Steps {
		for j := range group {
			refuseInStep(f, at.item("steps", i).at(j), &group[j])
		}
	}
	if t.DAG != nil {
		for i := range t.DAG.Tasks {
			refuseInStep(f, at.field("dag").item("tasks", i), &t.DAG.Tasks[i].WorkflowStep)
		}
	}
}

func refuseInStep(f *findings, at *path, step *v1alpha1.WorkflowStep) {
	if step.Inline != nil && f.inlineDepth < limits.Depth { // Deeper nesting is refused for itself.
		f.inlineDepth++
		refuseInTemplate(f, at.field("inline"), step.Inline)
		f.inlineDepth--
	}
}
