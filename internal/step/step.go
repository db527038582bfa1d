// Package step gives types to the opaque fields of a template or a spec: the kinds of step beyond a
// container or a script, and what they need.
package step

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	kjson "sigs.k8s.io/json"

	"sluice.dev/sluice/api/v1alpha1"
)

// HelperPrefix starts the names of the containers that the controller adds for artifacts and reports.
const HelperPrefix = "sluice-"

// ArgoHelpers are the containers that Argo runs beside a step. Pods that it made are known by them.
var ArgoHelpers = []string{"wait", "supervisor"}

// IsDaemon reports whether a template's dependants start when its pod is ready.
func IsDaemon(template *v1alpha1.Template) bool { return template.Daemon != nil && *template.Daemon }

// Containers returns the containers that decide a template's outcome, each after those that it depends on.
// A template that has no pod of the user's has none.
func Containers(template *v1alpha1.Template) ([]string, error) {
	if template.MainContainer() != nil {
		return []string{v1alpha1.MainContainerName}, nil
	}
	set, err := ContainerSetOf(template)
	if set == nil {
		return nil, err
	}
	var names []string
	for _, container := range set.InOrder() {
		names = append(names, container.Name)
	}
	return names, nil
}

// DeclaredContainers yields every container that a template spells out, with the path of its field. The mounts that
// a set shares come as a container too. What cannot be read is left out.
func DeclaredContainers(template *v1alpha1.Template) iter.Seq2[string, *corev1.Container] {
	return func(yield func(string, *corev1.Container) bool) {
		more := true
		emit := func(field string, container *corev1.Container) {
			more = more && (container == nil || yield(field, container))
		}
		if emit("container", template.Container); template.Script != nil {
			emit("script", &template.Script.Container)
		}
		if set, _ := ContainerSetOf(template); set != nil {
			emit("containerSet", &corev1.Container{VolumeMounts: set.VolumeMounts})
			for i := range set.Containers {
				emit(fmt.Sprintf("containerSet.containers[%d]", i), &set.Containers[i].Container)
			}
		}
		for i := range template.InitContainers {
			emit(fmt.Sprintf("initContainers[%d]", i), &template.InitContainers[i].Container)
		}
		sidecars, _ := Sidecars(template)
		for i := range sidecars {
			emit(fmt.Sprintf("sidecars[%d]", i), &sidecars[i].Container)
		}
	}
}

// Sidecars returns a template's sidecars. An error starts with the field's path within the template.
func Sidecars(template *v1alpha1.Template) ([]v1alpha1.UserContainer, error) {
	if len(template.Sidecars) == 0 {
		return nil, nil
	}
	own, err := Containers(template)
	if err != nil {
		return nil, err
	}
	taken := map[string]bool{v1alpha1.MainContainerName: true}
	for _, name := range own {
		taken[name] = true
	}
	sidecars := make([]v1alpha1.UserContainer, len(template.Sidecars))
	for i, text := range template.Sidecars {
		if err := decode(text, &sidecars[i]); err != nil {
			return nil, fmt.Errorf("sidecars[%d]: %w", i, err)
		}
		if err := takeName(taken, sidecars[i].Name); err != nil {
			return nil, fmt.Errorf("sidecars[%d].name: %w", i, err)
		}
	}
	return sidecars, nil
}

func decode[T any](text v1alpha1.Opaque, into *T) error {
	if len(text) == 0 {
		return errors.New("must not be null")
	}
	unknown, err := kjson.UnmarshalStrict(text, into, kjson.DisallowUnknownFields)
	if len(unknown) > 0 {
		return unknown[0]
	}
	return err
}

// takeName checks a container's name, and adds it to those that are taken. One with a tag is checked once that is filled.
func takeName(taken map[string]bool, name string) error {
	switch {
	case name == "":
		return errors.New("is required")
	case taken[name]:
		return fmt.Errorf("%q is the name of another container", name)
	case slices.Contains(ArgoHelpers, name) || strings.HasPrefix(name, HelperPrefix):
		return fmt.Errorf("%q is reserved for the controller's own containers", name)
	case !strings.Contains(name, "{{") && len(validation.IsDNS1123Label(name)) > 0:
		return fmt.Errorf("%q must be at most 63 lower-case letters, digits and inner dashes", name)
	}
	taken[name] = true
	return nil
}
