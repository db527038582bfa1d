package simnode

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
)

const (
	annotationReports = "sluice.dev/reports-outputs"
	argoWaitContainer = "wait"
)

// report writes the WorkflowTaskResult that the pod's executor would.
func (n *Node) report(ctx context.Context, pod *corev1.Pod, outcome Outcome) error {
	argos := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == argoWaitContainer })
	hasOutputs := outcome.Result != nil || len(outcome.Parameters) > 0
	reports := pod.Annotations[annotationReports] == "true" || argos && (n.options.Argo || hasOutputs)
	if !reports {
		return nil
	}
	result := taskResult(pod)
	if hasOutputs {
		result.Outputs = &v1alpha1.Outputs{Result: outcome.Result}
		for _, name := range slices.Sorted(maps.Keys(outcome.Parameters)) {
			value := v1alpha1.AnyString(outcome.Parameters[name])
			result.Outputs.Parameters = append(result.Outputs.Parameters, v1alpha1.Parameter{Name: name, Value: &value})
		}
	}
	body, err := json.Marshal(result)
	if err != nil {
		return err
	}
	force := true
	_, err = n.client.Argo.WorkflowTaskResults(pod.Namespace).Patch(ctx, result.Name, types.ApplyPatchType, body,
		metav1.PatchOptions{FieldManager: Name, Force: &force})
	return err
}

func taskResult(pod *corev1.Pod) *v1alpha1.WorkflowTaskResult {
	labels := map[string]string{v1alpha1.LabelReportOutputsCompleted: "true"}
	for _, key := range []string{v1alpha1.LabelWorkflow, v1alpha1.LabelInstanceID} {
		if value, ok := pod.Labels[key]; ok {
			labels[key] = value
		}
	}
	return &v1alpha1.WorkflowTaskResult{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindWorkflowTaskResult},
		ObjectMeta: metav1.ObjectMeta{
			Name: pod.Annotations[v1alpha1.AnnotationNodeID], Labels: labels, OwnerReferences: pod.OwnerReferences,
		},
	}
}
