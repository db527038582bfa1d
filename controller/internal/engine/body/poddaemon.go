package body

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/podstate"
)

const messageDaemonExited = "the daemon exited before its scope had ended"

// awaitDaemon lets a daemon's dependants start once its pod is ready. A probe that fails later changes nothing.
func awaitDaemon(s *pass.State, node *v1alpha1.NodeStatus, pod podstate.Pod) *v1alpha1.NodeStatus {
	if node.Daemoned != nil || nodes.IsStopping(node) || !pod.Serves() {
		return node
	}
	return s.Nodes.Update(node.ID, func(n *v1alpha1.NodeStatus) {
		n.Phase, n.Message, n.Daemoned, n.PodIP = v1alpha1.NodeRunning, "", new(true), pod.Status.PodIP
		n.FinishedAt = metav1.NewTime(s.Now) // Dependants may read it, as in Argo. Its end moves it.
	})
}

// unreadyMessage is that of a daemon whose pod runs, and does not serve yet.
func unreadyMessage(pod podstate.Pod) string {
	if unready := pod.Unready(); len(unready) > 0 {
		return "Waiting for the readiness of " + strings.Join(unready, ", ")
	}
	return ""
}

// markDown withdraws a daemon from its dependants. It does nothing to another node.
func markDown(node *v1alpha1.NodeStatus) {
	if node.Daemoned != nil {
		node.Daemoned = new(false)
	}
}

// stopping returns the edit that has an unfinished node's pod stopped.
func stopping(cause nodes.Cause) func(*v1alpha1.NodeStatus) {
	return func(n *v1alpha1.NodeStatus) {
		cause.Mark(n)
		markDown(n)
	}
}

// completeDaemon adds what a daemon has used and reported, once the pod that its scope's end stopped has gone.
// It reports false if the report cannot be read yet.
func (o observer) completeDaemon(node *v1alpha1.NodeStatus) bool {
	// The signal that ends its containers is no failure.
	setOf(o.State, node).close("")
	pod, exists := o.Pods[node.ID]
	if !exists {
		pod = vanished
	}
	if !pod.Stopped() {
		return true
	}
	report, known := o.finalReport(node.ID, pod)
	if !known {
		return false
	}
	outputs := outputsOf(pod, report)
	if outputs != nil {
		if outputs.ExitCode = nil; outputs.Result == nil && len(outputs.Parameters)+len(outputs.Artifacts) == 0 {
			outputs = nil
		}
	}
	o.Nodes.Update(node.ID, func(n *v1alpha1.NodeStatus) {
		n.TaskResultSynced, n.Outputs, n.ResourcesDuration = nil, outputs, pod.Usage()
	})
	o.record(o.Nodes.Get(node.ID))
	return true
}
