package lockspec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice.dev/sluice/internal/lock"
)

// Prefix starts the key of each of Sluice's own annotations.
const Prefix = "sluice.dev/"

// Annotations of a workflow, for its own locks, or of a template, for the template's.
const (
	// AnnotationPolicy is wait, skip, replace-waiting or replace.
	AnnotationPolicy = Prefix + "lock-policy"
	// AnnotationTimeout is the longest wait.
	AnnotationTimeout = Prefix + "lock-timeout"
	// AnnotationWeight is the number of slots to take: "3", or "gpus=3,licences=2" by key.
	AnnotationWeight = Prefix + "lock-weight"
	// AnnotationReleaseDuringBackoff is "true" to give the locks back between retries. It is for templates only.
	AnnotationReleaseDuringBackoff = Prefix + "lock-release-during-backoff"
)

// AnnotationState is written by the controller. It holds what status.synchronization cannot say.
const AnnotationState = Prefix + "lock-state"

var policyAnnotations = []string{AnnotationPolicy, AnnotationTimeout, AnnotationWeight, AnnotationReleaseDuringBackoff}

// Place is what an annotation is put on.
type Place string

// The places that take annotations.
const (
	OnWorkflow  Place = "a workflow"
	OnTemplate  Place = "a template"
	OnConfigMap Place = "a ConfigMap of limits"
)

// Known returns the annotations that a place takes.
func Known(place Place) []string {
	switch place {
	case OnWorkflow:
		return []string{AnnotationPolicy, AnnotationTimeout, AnnotationWeight, AnnotationState}
	case OnTemplate:
		return slices.Clone(policyAnnotations)
	default:
		return append(lock.ConfigMapAnnotations(), lock.AnnotationClosed)
	}
}

// CheckAnnotations returns a problem for each sluice.dev annotation that is unknown, misplaced or has a bad
// value. On a template, a value with a tag is left for [Resolve] to judge.
func CheckAnnotations(place Place, annotations map[string]string) []Problem {
	var problems []Problem
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if !strings.HasPrefix(key, Prefix) {
			continue
		}
		if err := checkAnnotation(place, key, annotations[key]); err != nil {
			problems = append(problems, Problem{Field: key, Message: err.Error()})
		}
	}
	if place == OnConfigMap {
		for _, key := range lock.Unshareable(annotations) {
			problems = append(problems, Problem{Field: key, Message: "does not work with " + lock.AnnotationShared})
		}
	}
	return problems
}

func checkAnnotation(place Place, key, text string) (err error) {
	switch {
	case !slices.Contains(Known(place), key):
		err = misplaced(place, key)
	case key == lock.AnnotationClosed:
		_, err = lock.ParseClosedLimits(text)
	case place == OnConfigMap:
		err = lock.CheckSetting(key, text)
	case place != OnTemplate || !hasTag(text):
		err = new(settings).set(key, text)
	}
	return err
}

func misplaced(place Place, key string) error {
	for _, other := range []Place{OnTemplate, OnWorkflow, OnConfigMap} {
		if slices.Contains(Known(other), key) {
			return fmt.Errorf("belongs on %s, not on %s", other, place)
		}
	}
	forUsers := slices.DeleteFunc(Known(place), func(known string) bool { return known == AnnotationState || known == lock.AnnotationClosed })
	return fmt.Errorf("is not known; %s takes %s", place, strings.Join(forUsers, ", "))
}
