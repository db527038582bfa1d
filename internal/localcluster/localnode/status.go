package localnode

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/localcluster/podlife"
)

// containerState is what the status says of a container.
type containerState struct {
	state, last    corev1.ContainerState
	started, ready bool
	restarts       int32
}

// fillStatus writes the run's state into a shallow copy of the pod's status, and returns that state's version.
func (r *podRun) fillStatus(status *corev1.PodStatus) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	status.StartTime = &metav1.Time{Time: r.started}
	status.HostIP = loopback
	if r.sandbox != nil {
		status.PodIP = r.sandbox.IP
	}
	status.InitContainerStatuses, status.ContainerStatuses = r.statuses(r.pod.Spec.InitContainers), r.statuses(r.pod.Spec.Containers)
	status.Phase = r.phase(status.ContainerStatuses)
	switch {
	case r.refusal != nil:
		status.Reason, status.Message = "Unsupported", r.refusal.Error()
	case r.ended && r.overdue:
		status.Reason, status.Message = podlife.ReasonDeadline, podlife.MessageDeadline
	}
	podlife.SetConditions(&r.pod.Spec, status)
	return r.version
}

func (r *podRun) statuses(containers []corev1.Container) []corev1.ContainerStatus {
	statuses := podlife.Statuses(containers, r.stateOf)
	for i := range statuses {
		status, known := &statuses[i], r.states[statuses[i].Name]
		status.Started, status.Ready, status.RestartCount, status.LastTerminationState = &known.started, known.ready, known.restarts, known.last
	}
	return statuses
}

func (r *podRun) stateOf(container string) corev1.ContainerState {
	if known, ok := r.states[container]; ok {
		return known.state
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
