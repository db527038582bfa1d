package config

import (
	"reflect"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/validate"
)

const defaultsKey = "workflowDefaults"

// ParseDefaults reads the data of a ConfigMap labelled WorkflowDefaults. It has the layouts of the controller's
// own, with `workflowDefaults` as the only setting. The defaults are nil if it is empty. The error is [Problems].
func ParseDefaults(data map[string]string) (defaults *v1alpha1.Workflow, warnings []Problem, err error) {
	type settings struct {
		WorkflowDefaults *v1alpha1.Workflow `json:"workflowDefaults"`
	}
	r := newFindings(data)
	parsed := decode(r, data, func() *settings { return &settings{} })
	if !r.refused() && parsed.WorkflowDefaults != nil {
		if archives := parsed.WorkflowDefaults.Spec.ArchiveLogs; archives != nil && *archives {
			r.refuse(defaultsKey+".spec.archiveLogs", "not supported: there is no log archive", "")
		}
		checkDefaults(r, parsed.WorkflowDefaults)
	}
	if r.refused() {
		return nil, nil, r.problems
	}
	return parsed.WorkflowDefaults, r.warnings, nil
}

// checkDefaults refuses defaults that would fail every workflow. It drops, with a warning, those that matter only
// to workflows that are refused anyway, and reports whether they promised to archive logs.
func checkDefaults(r *findings, defaults *v1alpha1.Workflow) (archivesLogs bool) {
	const at = defaultsKey + ".spec."
	spec := &defaults.Spec
	if archivesLogs = spec.ArchiveLogs != nil && *spec.ArchiveLogs; archivesLogs {
		r.lacks(at+"archiveLogs", logsKept)
	}
	if spec.ArtifactRepositoryRef != nil {
		r.lacks(at+"artifactRepositoryRef", "a workflow that uses artifacts is refused")
	}
	if spec.ArtifactGC != nil {
		r.lacks(at+"artifactGC", "a workflow that uses artifacts is refused")
	}
	if len(spec.ExecutorPlugins) > 0 {
		r.lacks(at+"executorPlugins", "a workflow that uses a plugin is refused")
	}
	spec.ArchiveLogs, spec.ArtifactRepositoryRef, spec.ArtifactGC, spec.ExecutorPlugins = nil, nil, nil, nil

	for _, field := range otherFields(defaults.ObjectMeta, "labels", "annotations") {
		r.lacks(defaultsKey+".metadata."+field, "only labels and annotations are passed on")
	}
	if spec.WorkflowTemplateRef != nil {
		r.refuse(at+"workflowTemplateRef", "cannot have a default", "")
	}
	if !reflect.ValueOf(defaults.Status).IsZero() {
		r.refuse(defaultsKey+".status", "cannot have a default", "")
	}
	if err := validate.Defaults(defaults); err != nil {
		for _, problem := range problemsOf("", err) {
			problem.Field = strings.TrimSuffix(r.root+"."+defaultsKey+"."+problem.Field, ".")
			r.problems = append(r.problems, problem)
		}
	}
	return archivesLogs
}
