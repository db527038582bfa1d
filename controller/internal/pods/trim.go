package pods

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/journal"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/internal/lockstatus"
)

// AnnotationHolds lists the locks that a pod runs under. It lets them outlive the pod's workflow, across a restart.
const AnnotationHolds = lockstatus.AnnotationHolds

var keptAnnotations = []string{
	v1alpha1.AnnotationNodeID, v1alpha1.AnnotationPodGCStrategy, v1alpha1.AnnotationProgress,
	podspec.AnnotationReports, podspec.AnnotationDaemon, podspec.AnnotationContainers,
	AnnotationHolds, journal.Annotation, metav1.InitialEventsAnnotationKey,
}

// Trim returns the parts of a pod that the controller reads. The result must never be written back.
func Trim(pod *corev1.Pod) *corev1.Pod {
	trimmed := &corev1.Pod{
		ObjectMeta: pod.ObjectMeta,
		Spec: corev1.PodSpec{
			NodeName:                      pod.Spec.NodeName,
			TerminationGracePeriodSeconds: pod.Spec.TerminationGracePeriodSeconds,
			InitContainers:                trimContainers(pod.Spec.InitContainers),
			Containers:                    trimContainers(pod.Spec.Containers),
			Resources:                     pod.Spec.Resources,
		},
		Status: pod.Status,
	}
	trimmed.ManagedFields = nil
	trimmed.Annotations = map[string]string{} // Few of the keys are there, and room for all would double its size.
	for _, key := range keptAnnotations {
		if value, ok := pod.Annotations[key]; ok {
			trimmed.Annotations[key] = value
		}
	}
	return trimmed
}

func trimContainers(containers []corev1.Container) []corev1.Container {
	trimmed := make([]corev1.Container, len(containers))
	for i := range containers {
		trimmed[i] = corev1.Container{Name: containers[i].Name, Resources: containers[i].Resources, RestartPolicy: containers[i].RestartPolicy}
	}
	return trimmed
}
