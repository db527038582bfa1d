package engine

import (
	"fmt"

	"sluice.dev/sluice/api/v1alpha1"
)

const prefixRestarting = "Pod auto-restarting due to "

func (p *pass) mayRestart(node *v1alpha1.NodeStatus, pod Pod) bool {
	// The kubelet may drop the statuses of an evicted pod, so a node that was seen running has run.
	return node.FailedPodRestarts < p.Settings.MaxPodRestarts && !isStopping(node) && node.Phase != v1alpha1.NodeRunning && pod.TurnedAway()
}

func (p *pass) restart(node *v1alpha1.NodeStatus, pod Pod) {
	p.update(node.ID, func(n *v1alpha1.NodeStatus) {
		n.FailedPodRestarts++
		n.RestartingPodUID = string(pod.UID)
		n.Message = fmt.Sprintf("%s%s: %s", prefixRestarting, pod.Status.Reason, pod.Status.Message)
	})
}
