package check

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/validate"
)

// Sluice honours Argo v3's singular mutex, semaphore and schedule. The full CRDs of Argo v4 lack them, so the
// API server drops them from each object before any controller sees it.

const kindCRD = "CustomResourceDefinition"

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// fieldSchema is the part of an OpenAPI schema that decides which fields are kept.
type fieldSchema struct {
	Properties   map[string]*fieldSchema `json:"properties"`
	Items        *fieldSchema            `json:"items"`
	KeepsUnknown bool                    `json:"x-kubernetes-preserve-unknown-fields"`
}

// drops reports whether the API server prunes the field at a path. Lists are passed through.
func (s *fieldSchema) drops(path string) bool {
	for name := range strings.SplitSeq(path, ".") {
		keepsUnknown := s.KeepsUnknown
		for s.Items != nil {
			s = s.Items
			keepsUnknown = keepsUnknown || s.KeepsUnknown
		}
		if s = s.Properties[strings.TrimSuffix(name, "[]")]; s == nil {
			return !keepsUnknown
		}
	}
	return false
}

func singularFields(resource string) (paths []string) {
	spec := "spec"
	if resource == v1alpha1.ResourceCronWorkflows {
		spec, paths = "spec.workflowSpec", []string{"spec.schedule"}
	}
	for _, owner := range []string{spec, spec + ".templates[]", spec + ".templateDefaults"} {
		paths = append(paths, owner+".synchronization.mutex", owner+".synchronization.semaphore")
	}
	return paths
}

// checkCRDs warns of each CRD that drops a singular field.
func (r *reader) checkCRDs(ctx context.Context) error {
	for _, resource := range []string{
		v1alpha1.ResourceWorkflows, v1alpha1.ResourceCronWorkflows, v1alpha1.ResourceWorkflowTemplates, v1alpha1.ResourceClusterWorkflowTemplates,
	} {
		name := resource + "." + argoGroup
		root, err := r.readSchema(ctx, name)
		switch {
		case apierrors.IsForbidden(err):
			r.note(kindCRD, "", validate.Problem{Cause: "not checked for dropping the singular mutex, semaphore and schedule: " + err.Error()})
			return nil
		case err != nil && !apierrors.IsNotFound(err):
			return fmt.Errorf("reading CRD %s: %w", name, err)
		case root == nil:
			continue
		}
		var dropped []string
		for _, path := range singularFields(resource) {
			if root.drops(path) {
				dropped = append(dropped, path)
			}
		}
		if len(dropped) > 0 {
			r.note(kindCRD, name, validate.Problem{
				Cause:      "the API server drops " + strings.Join(dropped, ", ") + ", so a lock or schedule written that way is lost",
				Suggestion: "write mutexes, semaphores and schedules, or install Sluice's CRDs",
			})
		}
	}
	return nil
}

// readSchema returns nil if the CRD lacks the version that Sluice reads.
func (r *reader) readSchema(ctx context.Context, name string) (*fieldSchema, error) {
	found, err := r.client.Resource(crds).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	var crd struct {
		Spec struct {
			Versions []struct {
				Name   string
				Schema struct{ OpenAPIV3Schema *fieldSchema }
			}
		}
	}
	data, err := found.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(data, &crd)
	}
	for _, version := range crd.Spec.Versions {
		if version.Name == v1alpha1.GroupVersion.Version {
			return version.Schema.OpenAPIV3Schema, err
		}
	}
	return nil, err
}

// checkLostLocks points at the objects that have lost a lock already. An empty synchronization is what remains
// of a singular lock, and kubectl's record of what it applied shows one that stood beside plural ones.
func (o *object) checkLostLocks() {
	const suggestion = "the CRD drops the singular mutex and semaphore: write mutexes and semaphores, and apply it again"
	var applied manifest[json.RawMessage]
	var was *object
	if json.Unmarshal([]byte(o.meta().Annotations[corev1.LastAppliedConfigAnnotation]), &applied) == nil {
		was = &object{cron: &v1alpha1.CronWorkflow{}}
		spec := any(&was.cron.Spec)
		if o.cron == nil {
			was = &object{workflow: &v1alpha1.Workflow{}}
			spec = &was.workflow.Spec
		}
		_ = json.Unmarshal(applied.Spec, spec) // What cannot be read shows no lock.
	}
	singular := map[string]bool{}
	if was != nil {
		for _, lock := range was.references().locks {
			singular[lock.field] = lock.Mutex != nil || lock.Semaphore != nil
		}
	}
	for _, lock := range o.references().locks {
		if lock.Mutex == nil && lock.Semaphore == nil && (singular[lock.field] || len(lock.Mutexes)+len(lock.Semaphores) == 0) {
			o.report(Warning, validate.Problem{Field: lock.field, Cause: "a lock seems to have been dropped from it", Suggestion: suggestion})
		}
	}
}
