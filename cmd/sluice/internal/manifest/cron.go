package manifest

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sluice.dev/sluice/api/v1alpha1"
)

func (o object) isCron() bool { return o.isArgos() && o.GetKind() == v1alpha1.KindCronWorkflow }

// toRun returns the test for the objects that are run: the Workflows or, if there are none, the CronWorkflows.
func (s *Set) toRun() func(object) bool {
	if slices.ContainsFunc(s.objects, object.isWorkflow) {
		return object.isWorkflow
	}
	return object.isCron
}

// runCronsOnce puts in each CronWorkflow's place the Workflow that it would start now.
func (s *Set) runCronsOnce(now time.Time) {
	for _, o := range s.objects {
		if !o.isCron() {
			continue
		}
		// The check has refused any other shape.
		spec, _, _ := unstructured.NestedMap(o.Object, "spec", "workflowSpec")
		labels, _, _ := unstructured.NestedStringMap(o.Object, "spec", "workflowMetadata", "labels")
		annotations, _, _ := unstructured.NestedStringMap(o.Object, "spec", "workflowMetadata", "annotations")
		if annotations == nil {
			annotations = map[string]string{}
		}
		annotations[v1alpha1.AnnotationScheduledTime] = now.UTC().Format(time.RFC3339)
		name, generateName, namespace := o.GetName(), o.GetGenerateName(), o.GetNamespace()

		o.Object = map[string]any{"spec": spec}
		o.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflow))
		o.SetGenerateName(generateName)
		if name != "" {
			o.SetName(fmt.Sprintf("%s-%d", name, now.Unix()))
		}
		o.SetNamespace(namespace)
		o.SetAnnotations(annotations)
		o.SetLabels(labels)
		o.setLabel(v1alpha1.LabelCronWorkflow, name)
	}
}
