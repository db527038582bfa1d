package cron

import (
	"encoding/json"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/validate"
)

// read types a cached object. The error is about its spec; the rest is filled in all the same.
func read(object *unstructured.Unstructured) (*v1alpha1.CronWorkflow, error) {
	c := &v1alpha1.CronWorkflow{Status: readStatus(object), ObjectMeta: metav1.ObjectMeta{
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
		ResourceVersion: object.GetResourceVersion(), CreationTimestamp: object.GetCreationTimestamp(),
		Labels: object.GetLabels(), Annotations: object.GetAnnotations(),
	}}
	return c, validate.DecodeAt("spec", encode(object.Object["spec"]), &c.Spec)
}

// readStatus skips each field that is malformed. The next write mends it.
func readStatus(object *unstructured.Unstructured) (status v1alpha1.CronWorkflowStatus) {
	fields, _ := object.Object["status"].(map[string]any)
	for name, value := range fields {
		if next := *status.DeepCopy(); json.Unmarshal(encode(map[string]any{name: value}), &next) == nil {
			status = next
		}
	}
	return status
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // All that comes here was decoded from JSON, or is a plain API type.
	return text
}

// statusPatch is a merge patch of all that the controller owns. It applies to c's resource version alone.
func statusPatch(c *v1alpha1.CronWorkflow) []byte {
	metadata := map[string]any{"resourceVersion": c.ResourceVersion}
	if used, ok := c.Annotations[v1alpha1.AnnotationLastUsedSchedule]; ok {
		metadata["annotations"] = map[string]string{v1alpha1.AnnotationLastUsedSchedule: used}
	}
	if completed, ok := c.Labels[labelCompleted]; ok {
		metadata["labels"] = map[string]string{labelCompleted: completed}
	}
	status := map[string]any{
		"active": c.Status.Active, "conditions": c.Status.Conditions, "lastScheduledTime": c.Status.LastScheduledTime,
		"succeeded": c.Status.Succeeded, "failed": c.Status.Failed, "phase": c.Status.Phase,
	}
	return encode(map[string]any{"metadata": metadata, "status": status})
}

// inheritedLabels pass from a CronWorkflow to its runs.
var inheritedLabels = []string{
	"workflows.argoproj.io/creator", "workflows.argoproj.io/creator-email", "workflows.argoproj.io/creator-preferred-username",
}

// newRun builds a tick's workflow around the spec as it is stored, so that nothing in it is lost or reshaped.
func newRun(object *unstructured.Unstructured, c *v1alpha1.CronWorkflow, tick time.Time) *unstructured.Unstructured {
	spec, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "workflowSpec")
	run := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	labels, annotations := map[string]string{}, map[string]string{}
	for _, name := range inheritedLabels {
		if value, ok := c.Labels[name]; ok {
			labels[name] = value
		}
	}
	if metadata := c.Spec.WorkflowMetadata; metadata != nil {
		maps.Copy(labels, metadata.Labels)
		maps.Copy(annotations, metadata.Annotations)
		run.SetFinalizers(metadata.Finalizers)
	}
	// These come last, since a run without them would be lost from sight.
	labels[v1alpha1.LabelCronWorkflow] = c.Name
	if instance, ok := c.Labels[v1alpha1.LabelInstanceID]; ok {
		labels[v1alpha1.LabelInstanceID] = instance
	}
	annotations[v1alpha1.AnnotationScheduledTime] = tick.UTC().Format(time.RFC3339)

	run.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflow))
	run.SetName(childName(c, tick))
	run.SetLabels(labels)
	run.SetAnnotations(annotations)
	run.SetOwnerReferences([]metav1.OwnerReference{
		*metav1.NewControllerRef(c, v1alpha1.GroupVersion.WithKind(v1alpha1.KindCronWorkflow)),
	})
	return run
}
