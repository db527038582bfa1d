package podspec

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

// PrerequisitesOf returns the claims and the disruption budget that a spec asks for. Its tags must be resolved.
func PrerequisitesOf(workflow *v1alpha1.Workflow, spec *v1alpha1.WorkflowSpec) Prerequisites {
	var needed Prerequisites
	for i := range spec.VolumeClaimTemplates {
		template := spec.VolumeClaimTemplates[i].DeepCopy()
		meta := ownedBy(workflow, claimName(workflow, template))
		metav1.SetMetaDataLabel(&template.ObjectMeta, v1alpha1.LabelWorkflow, workflow.Name)
		meta.Labels, meta.Annotations, meta.Finalizers = template.Labels, template.Annotations, template.Finalizers
		needed.Claims = append(needed.Claims, &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: template.Spec})
	}
	if spec.PodDisruptionBudget != nil {
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: ownedBy(workflow, workflow.Name), Spec: *spec.PodDisruptionBudget.DeepCopy()}
		if budget.Spec.Selector == nil {
			budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: maps.Clone(budget.Labels)}
		}
		needed.DisruptionBudget = budget
	}
	return needed
}

// ClaimVolumes returns the volumes of a spec's claims, as status.persistentVolumeClaims lists them.
func ClaimVolumes(workflow *v1alpha1.Workflow, spec *v1alpha1.WorkflowSpec) []corev1.Volume {
	var volumes []corev1.Volume
	for i := range spec.VolumeClaimTemplates {
		template := &spec.VolumeClaimTemplates[i]
		volumes = append(volumes, corev1.Volume{Name: template.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claimName(workflow, template)},
		}})
	}
	return volumes
}

func claimName(workflow *v1alpha1.Workflow, template *corev1.PersistentVolumeClaim) string {
	return workflow.Name + "-" + template.Name
}
