package podspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	kjson "sigs.k8s.io/json"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/step"
)

// applyPatches merges each podSpecPatch into the spec. The pod's metadata is out of their reach.
func (b *builder) applyPatches() error {
	if len(b.Patches) == 0 {
		return nil
	}
	spec, err := strategicMerge(&b.pod.Spec, b.Patches...)
	if err != nil {
		return fmt.Errorf("podSpecPatch: %w", err)
	}
	// Patches often tune the containers that Argo adds. This pod has others in their place, or none.
	for _, name := range step.ArgoHelpers {
		if i := containerIndex(spec.Containers, name); i >= 0 {
			b.waitPatch = new(spec.Containers[i])
			spec.Containers = slices.Delete(spec.Containers, i, i+1)
		}
	}
	if i := containerIndex(spec.InitContainers, initName); i >= 0 && containerIndex(b.pod.Spec.InitContainers, initName) < 0 {
		if patched := spec.InitContainers[i]; len(patched.Command) == 0 {
			b.initPatch = &patched
			spec.InitContainers = slices.Delete(spec.InitContainers, i, i+1)
		}
	}
	if b.set != nil && !slices.Contains(b.own, v1alpha1.MainContainerName) {
		// A workflow's patch for main also reaches the sets that have no such container.
		spec.Containers = slices.DeleteFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == v1alpha1.MainContainerName })
	}
	if err := b.checkPatched(spec); err != nil {
		return fmt.Errorf("podSpecPatch: %w", err)
	}
	b.pod.Spec = *spec
	return nil
}

func (b *builder) checkPatched(spec *corev1.PodSpec) error {
	for i := range spec.Containers {
		switch container := &spec.Containers[i]; {
		case IsHelper(container.Name):
			return fmt.Errorf(`the name %q is reserved; a patch for "wait" reaches the controller's own containers`, container.Name)
		case container.Image == "" && b.container(container.Name) == nil:
			return fmt.Errorf("adds the container %q without an image; the step has none of that name to patch", container.Name)
		}
	}
	for _, name := range b.own {
		if containerIndex(spec.Containers, name) < 0 {
			return fmt.Errorf("must leave the container %q", name)
		}
	}
	if b.set != nil && spec.RestartPolicy != corev1.RestartPolicyNever {
		return errors.New("restartPolicy must be Never for a containerSet; use its retryStrategy")
	}
	if spec.RestartPolicy != corev1.RestartPolicyNever && spec.RestartPolicy != corev1.RestartPolicyOnFailure {
		return errors.New("restartPolicy must be Never or OnFailure, or the step would never end")
	}
	return nil
}

// overlay returns base with all that top sets laid over it.
func overlay(base, top *corev1.Container) (*corev1.Container, error) {
	patch, err := json.Marshal(top)
	if err != nil {
		return nil, err
	}
	return strategicMerge(base, patch)
}

// strategicMerge returns a patched copy. A field that the type lacks is an error, not a patch that does nothing.
func strategicMerge[T any](base *T, patches ...[]byte) (*T, error) {
	merged := new(T)
	text, err := json.Marshal(base)
	if err != nil {
		return nil, err
	}
	for _, patch := range patches {
		if text, err = strategicpatch.StrategicMergePatch(text, patch, merged); err != nil {
			return nil, err
		}
	}
	unknown, err := kjson.UnmarshalStrict(text, merged, kjson.DisallowUnknownFields)
	return merged, errors.Join(append(unknown, err)...)
}

func containerIndex(containers []corev1.Container, name string) int {
	return slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name })
}
