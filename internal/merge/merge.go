// Package merge layers a workflow over its referenced template and its defaults, as Argo does.
//
// No function modifies its arguments. Results share memory with them, so treat results as read-only.
package merge

import (
	"encoding/json"
	"reflect"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
)

// Workflow returns a shallow copy of wf with the defaults under it, and whether that differs from wf.
// If not, the result is wf itself. Either of referenced and defaults may be nil.
//
// Without a referenced spec, the defaults go into Spec. With one, Spec is left alone, and all three
// layers go into Status.StoredWorkflowTemplateSpec. Default labels and annotations fill missing keys.
func Workflow(wf *v1alpha1.Workflow, referenced *v1alpha1.WorkflowSpec, defaults *v1alpha1.Workflow) (*v1alpha1.Workflow, bool) {
	if referenced == nil && defaults == nil {
		return wf, false
	}
	merged := *wf
	var defaultSpec *v1alpha1.WorkflowSpec
	if defaults != nil {
		defaultSpec = &defaults.Spec
		merged.Labels = over(wf.Labels, defaults.Labels)
		merged.Annotations = over(wf.Annotations, defaults.Annotations)
	}
	if spec := Spec(&wf.Spec, referenced, defaultSpec); referenced != nil {
		merged.Status.StoredWorkflowTemplateSpec = spec
	} else {
		merged.Spec = *spec
	}
	if reflect.DeepEqual(&merged, wf) {
		return wf, false
	}
	return &merged, true
}

// Spec returns own over referenced over defaults. The last two may be nil; if both are, the result is own.
func Spec(own, referenced, defaults *v1alpha1.WorkflowSpec) *v1alpha1.WorkflowSpec {
	merged := specOver(specOver(own, referenced), defaults)
	if referenced != nil {
		// Resuming removes the workflow's own field, which must not uncover another layer's.
		merged.Suspend = own.Suspend
	}
	return merged
}

// Defaults returns a namespace's workflow defaults over the global ones. Either may be nil.
func Defaults(namespace, global *v1alpha1.Workflow) *v1alpha1.Workflow {
	if namespace == nil {
		return global
	}
	merged, _ := Workflow(namespace, nil, global)
	return merged
}

// Template returns tmpl over a spec's templateDefaults, or tmpl itself if defaults is nil.
// A default body applies only to a template that has a body of the same type.
func Template(tmpl, defaults *v1alpha1.Template) *v1alpha1.Template {
	if defaults == nil {
		return tmpl
	}
	merged := over(tmpl, defaults)
	merged.Name = tmpl.Name
	merged.Steps = tmpl.Steps
	merged.Container = ifSet(tmpl.Container != nil, merged.Container)
	merged.Script = ifSet(tmpl.Script != nil, merged.Script)
	merged.DAG = ifSet(tmpl.DAG != nil, merged.DAG)
	merged.Suspend = ifSet(tmpl.Suspend != nil, merged.Suspend)
	merged.ContainerSet, merged.Plugin = bodyOver(tmpl.ContainerSet, defaults.ContainerSet), tmpl.Plugin
	merged.Resource, merged.Data = bodyOver(tmpl.Resource, defaults.Resource), bodyOver(tmpl.Data, defaults.Data)
	merged.HTTP = bodyOver(tmpl.HTTP, defaults.HTTP)
	return merged
}

// bodyOver gives an opaque body the fields of the defaults that it lacks. Validation reports one that is no object.
func bodyOver(upper, lower v1alpha1.Opaque) v1alpha1.Opaque {
	var fields map[string]json.RawMessage
	if upper == nil || lower == nil || json.Unmarshal(lower, &fields) != nil || json.Unmarshal(upper, &fields) != nil {
		return upper
	}
	merged, _ := json.Marshal(fields) // It has just been read from JSON.
	return merged
}

func ifSet[T any](set bool, value *T) *T {
	if set {
		return value
	}
	return nil
}

func specOver(upper, lower *v1alpha1.WorkflowSpec) *v1alpha1.WorkflowSpec {
	if lower == nil {
		return upper
	}
	merged := over(upper, lower)
	if len(upper.Arguments.Parameters) == 0 || len(lower.Arguments.Parameters) == 0 {
		return merged
	}
	// An argument has one source: a lower value must not beat an upper valueFrom.
	first := make(map[string]int, len(upper.Arguments.Parameters))
	for j, param := range slices.Backward(upper.Arguments.Parameters) {
		first[param.Name] = j
	}
	for i, param := range merged.Arguments.Parameters {
		if j, found := first[param.Name]; found && hasValue(upper.Arguments.Parameters[j]) {
			merged.Arguments.Parameters[i] = upper.Arguments.Parameters[j]
		}
	}
	return merged
}

func hasValue(p v1alpha1.Parameter) bool {
	return p.Value != nil || p.Default != nil || p.ValueFrom != nil
}
