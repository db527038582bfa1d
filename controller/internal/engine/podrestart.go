package engine

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

const prefixRestarting = "Pod auto-restarting due to "

// infrastructureReasons are the ways in which a host turns a pod away.
var infrastructureReasons = []string{"Evicted", "NodeShutdown", "NodeAffinity", "UnexpectedAdmissionError"}

// mayRestart reports whether a pod failed before its command ran, so that making it again repeats nothing.
func (p *pass) mayRestart(node *v1alpha1.NodeStatus, pod Pod) bool {
	if node.FailedPodRestarts >= p.Settings.MaxPodRestarts || isStopping(node) ||
		pod.Status.Phase != corev1.PodFailed || !slices.Contains(infrastructureReasons, pod.Status.Reason) {
		return false
	}
	// The kubelet may drop the statuses of an evicted pod, so a node that was seen running has run.
	if node.Phase == v1alpha1.NodeRunning {
		return false
	}
	return !slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		started := s.State.Running != nil || s.State.Terminated != nil && !s.State.Terminated.StartedAt.IsZero()
		return s.Name == v1alpha1.MainContainerName && started
	})
}

func (p *pass) restart(node *v1alpha1.NodeStatus, pod Pod) {
	p.update(node.ID, func(n *v1alpha1.NodeStatus) {
		n.FailedPodRestarts++
		n.RestartingPodUID = string(pod.UID)
		n.Message = fmt.Sprintf("%s%s: %s", prefixRestarting, pod.Status.Reason, pod.Status.Message)
	})
}
