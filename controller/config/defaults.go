package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"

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
		checkDefaults(r, parsed.WorkflowDefaults)
	}
	if r.refused() {
		return nil, nil, r.problems
	}
	return parsed.WorkflowDefaults, r.warnings, nil
}

// checkDefaults refuses defaults that would fail every workflow.
func checkDefaults(r *findings, defaults *v1alpha1.Workflow) {
	const at = defaultsKey + ".spec."
	spec := &defaults.Spec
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
	r.annotations(defaultsKey+".metadata.annotations", defaults.Annotations)
	if spec.WorkflowMetadata != nil {
		r.annotations(at+"workflowMetadata.annotations", spec.WorkflowMetadata.Annotations)
	}
	r.podSettings(at, spec)
	if !r.refused() {
		warnOfDefaults(r, defaults)
	}
}

// largeDefaults is the size from which defaults take much of the room that a workflow and its annotations have.
const largeDefaults = apivalidation.TotalAnnotationSizeLimitB / 2

var errNoTemplates = errors.New("templates are not looked up for a config")

// warnOfDefaults names what fails only some workflows. It finds that by validating the plainest one under them.
func warnOfDefaults(r *findings, defaults *v1alpha1.Workflow) {
	if encoded, _ := json.Marshal(defaults); len(encoded) > largeDefaults { // They were decoded from JSON.
		r.warn(defaultsKey, fmt.Sprintf("adds %d bytes to every workflow, so a large one may no longer fit", len(encoded)))
	}
	const name = "sluice-plain"
	plain := &v1alpha1.Workflow{Spec: v1alpha1.WorkflowSpec{
		Entrypoint: name, Templates: []v1alpha1.Template{{Name: name, Container: &corev1.Container{Image: name}}},
	}}
	// The defaults' own templates come first, so that a problem's path is right for them.
	plain.Spec.Templates = slices.Concat(defaults.Spec.Templates, plain.Spec.Templates)
	problems, _ := errors.AsType[Problems](validate.Unmerged(plain, defaults, validate.ResolverFunc(
		func(string, bool) (*v1alpha1.WorkflowSpec, string, error) { return nil, "", errNoTemplates })))
	for _, problem := range problems {
		r.warn(defaultsKey+"."+problem.Field, problem.Cause+"; a workflow that does not make up for this will fail")
	}
}
