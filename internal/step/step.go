// Package step gives types to the opaque fields of a template that add containers to its pod.
package step

import (
	"errors"
	"fmt"
	"slices"
	"strings"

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
	return set.order()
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
