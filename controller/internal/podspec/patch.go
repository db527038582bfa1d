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
)

// argoSidecars are containers of Argo's pods that patches often tune. Sluice's pods have no such container.
var argoSidecars = []string{"wait", "supervisor"}

// applyPatches merges each podSpecPatch into the spec. The pod's metadata is out of their reach.
func (b *builder) applyPatches() error {
	if len(b.Patches) == 0 {
		return nil
	}
	spec, err := strategicMerge(&b.pod.Spec, b.Patches...)
	if err != nil {
		return fmt.Errorf("podSpecPatch: %w", err)
	}
	spec.Containers = slices.DeleteFunc(spec.Containers, func(c corev1.Container) bool {
		return slices.Contains(argoSidecars, c.Name)
	})
	if i := containerIndex(spec.InitContainers, initName); i >= 0 && containerIndex(b.pod.Spec.InitContainers, initName) < 0 {
		if patched := spec.InitContainers[i]; len(patched.Command) == 0 {
			b.initPatch = &patched
			spec.InitContainers = slices.Delete(spec.InitContainers, i, i+1)
		}
	}
	for i := range spec.Containers {
		if name := spec.Containers[i].Name; name != v1alpha1.MainContainerName {
			return fmt.Errorf("podSpecPatch: adds the container %q, and sidecars are not supported; "+
				"an init container with restartPolicy: Always does the same", name)
		}
	}
	if len(spec.Containers) != 1 {
		return errors.New(`podSpecPatch: must leave one container, "main"`)
	}
	if spec.RestartPolicy != corev1.RestartPolicyNever && spec.RestartPolicy != corev1.RestartPolicyOnFailure {
		return errors.New("podSpecPatch: restartPolicy must be Never or OnFailure, or the step would never end")
	}
	b.pod.Spec = *spec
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
