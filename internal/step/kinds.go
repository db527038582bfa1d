package step

import "sluice.dev/sluice/api/v1alpha1"

// HasPod reports whether a template runs in a pod of its own.
func HasPod(t *v1alpha1.Template) bool {
	return t.MainContainer() != nil || t.ContainerSet != nil || t.Resource != nil || t.Data != nil
}

// RunsInAgent reports whether a template is carried out by its workflow's agent pod.
func RunsInAgent(t *v1alpha1.Template) bool { return t.HTTP != nil || t.Plugin != nil }

// HasResult reports whether later steps may read a template's outputs.result and exitCode.
func HasResult(t *v1alpha1.Template) bool { return HasPod(t) && t.Resource == nil || RunsInAgent(t) }
