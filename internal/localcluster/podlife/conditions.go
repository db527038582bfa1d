package podlife

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// IsSidecar reports whether an init container is a native sidecar, which runs beside the pod's other containers.
func IsSidecar(container corev1.Container) bool {
	return ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

// SetConditions derives Initialized, ContainersReady and Ready from the statuses of a pod's containers.
func SetConditions(spec *corev1.PodSpec, status *corev1.PodStatus) {
	initialized := true
	ready := !slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return !c.Ready })
	for i, init := range status.InitContainerStatuses {
		if IsSidecar(spec.InitContainers[i]) {
			initialized, ready = initialized && ptr.Deref(init.Started, false), ready && init.Ready
		} else {
			initialized = initialized && init.State.Terminated != nil && init.State.Terminated.ExitCode == 0
		}
	}
	// A sidecar that exits later does not undo it.
	initialized = initialized || slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Waiting == nil })
	SetCondition(status, corev1.PodInitialized, initialized, "")
	SetCondition(status, corev1.ContainersReady, ready, "")
	SetCondition(status, corev1.PodReady, ready, "")
}

// SetCondition leaves the former list of conditions unchanged, since an informer's cache may share it.
func SetCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, reason string) {
	next := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: reason, LastTransitionTime: metav1.Now()}
	if holds {
		next.Status = corev1.ConditionTrue
	}
	if slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == next.Status }) {
		return
	}
	others := slices.DeleteFunc(slices.Clone(status.Conditions), func(c corev1.PodCondition) bool { return c.Type == kind })
	status.Conditions = append(others, next)
}

// Ready reports whether a pod's Ready condition holds.
func Ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// StateOf returns the state of a container or an init container. It is empty until the node has reported one.
func StateOf(pod *corev1.Pod, container string) corev1.ContainerState {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == container {
			return status.State
		}
	}
	return corev1.ContainerState{}
}
