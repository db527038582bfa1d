package localnode

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/localcluster/podlife"
)

// fillStatus writes the run's state into a shallow copy of the pod's status, and returns that state's version.
func (r *podRun) fillStatus(status *corev1.PodStatus) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	status.StartTime = &metav1.Time{Time: r.started}
	status.HostIP, status.PodIP = loopback, loopback
	status.InitContainerStatuses = podlife.Statuses(r.pod.Spec.InitContainers, r.stateOf)
	status.ContainerStatuses = podlife.Statuses(r.pod.Spec.Containers, r.stateOf)
	status.Phase = r.phase(status.ContainerStatuses)
	switch {
	case r.refusal != nil:
		status.Reason, status.Message = "Unsupported", r.refusal.Error()
	case r.ended && r.overdue:
		status.Reason, status.Message = podlife.ReasonDeadline, podlife.MessageDeadline
	}
	ready := !slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return !c.Ready })
	status.Conditions = withCondition(status.Conditions, corev1.PodInitialized, succeeded(status.InitContainerStatuses))
	status.Conditions = withCondition(status.Conditions, corev1.PodReady, ready)
	return r.version
}

func (r *podRun) stateOf(container string) corev1.ContainerState {
	if state, ok := r.states[container]; ok {
		return state
	}
	if len(r.pod.Spec.InitContainers) > 0 {
		return podlife.Waiting("PodInitializing", "")
	}
	return podlife.Waiting("ContainerCreating", "")
}

func (r *podRun) phase(containers []corev1.ContainerStatus) corev1.PodPhase {
	switch {
	case r.ended && !r.overdue && succeeded(containers):
		return corev1.PodSucceeded
	case r.ended:
		return corev1.PodFailed
	case slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return c.State.Waiting != nil }):
		return corev1.PodPending
	}
	return corev1.PodRunning
}

func succeeded(containers []corev1.ContainerStatus) bool {
	return !slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool {
		return c.State.Terminated == nil || c.State.Terminated.ExitCode != 0
	})
}

// withCondition leaves the given list unchanged, since the informer's cache shares it.
func withCondition(conditions []corev1.PodCondition, kind corev1.PodConditionType, holds bool) []corev1.PodCondition {
	next := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if holds {
		next.Status = corev1.ConditionTrue
	}
	if slices.ContainsFunc(conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == next.Status }) {
		return conditions
	}
	return append(slices.DeleteFunc(slices.Clone(conditions), func(c corev1.PodCondition) bool { return c.Type == kind }), next)
}
