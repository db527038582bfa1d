package engine

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

// podOf returns the pod of an unfinished node, unless that pod belongs to an earlier try under the same name.
func (p *pass) podOf(node *v1alpha1.NodeStatus) (Pod, bool) {
	pod, exists := p.Pods[node.ID]
	if !exists || node.Phase != v1alpha1.NodePending {
		return pod, exists
	}
	restarted := node.RestartingPodUID != "" && node.RestartingPodUID == string(pod.UID)
	beforeRetry := pod.Labels[v1alpha1.LabelCompleted] == "true"
	return pod, !restarted && !beforeRetry
}

// observePods brings the pod nodes up to date with their pods.
func (p *pass) observePods() {
	var ids []string
	for id := range p.Pods {
		if node := p.node(id); node != nil && node.Type == v1alpha1.NodeTypePod && !node.Phase.Finished() {
			ids = append(ids, id)
		}
	}
	// The order decides which of two writers of a global output wins.
	slices.Sort(ids)
	for _, id := range ids {
		node := p.node(id)
		switch pod, current := p.podOf(node); {
		case !current:
		case !pod.Ended() || isStopping(node) && !pod.Stopped():
			p.observeLive(node, pod)
		case p.mayRestart(node, pod):
			p.restart(node, pod)
		default:
			p.observeEnd(node, pod)
		}
	}
	for _, id := range p.census.unsynced {
		p.addLateReport(id)
	}
	slices.Sort(p.census.podless)
	for _, id := range p.census.podless {
		// Argo gives the type Pod to a retry node that waited for a lock.
		if node := p.node(id); len(p.attemptsOf(node)) == 0 {
			p.observeEnd(node, Pod{Pod: &corev1.Pod{}, Gone: true})
		}
	}
}

func (p *pass) observeLive(node *v1alpha1.NodeStatus, pod Pod) {
	p.update(node.ID, func(n *v1alpha1.NodeStatus) {
		message := ""
		if pod.Status.Phase == corev1.PodRunning {
			n.Phase = v1alpha1.NodeRunning
		} else if n.Phase == v1alpha1.NodePending {
			message = pod.PendingReason()
		}
		if !isStopping(n) {
			n.Message = message
		}
		n.HostNodeName, n.RestartingPodUID = pod.Spec.NodeName, ""
		n.Progress = reportedProgress(n, pod, p.Results[n.ID])
	})
}

func (p *pass) observeEnd(node *v1alpha1.NodeStatus, pod Pod) {
	report, known := p.finalReport(node, pod)
	if !known {
		p.update(node.ID, func(n *v1alpha1.NodeStatus) { n.Phase = v1alpha1.NodeRunning })
		return
	}
	phase, message := pod.Outcome(report)
	if isStopping(node) {
		phase, message = v1alpha1.NodeFailed, node.Message
	}
	node = p.update(node.ID, func(n *v1alpha1.NodeStatus) {
		n.Progress = reportedProgress(n, pod, report)
		p.markFinished(n, phase, message)
		n.Outputs, n.ResourcesDuration = podOutputs(pod, report), pod.Usage()
		if pod.Spec.NodeName != "" {
			n.HostNodeName = pod.Spec.NodeName
		}
		if end := pod.FinishedAt(); !end.IsZero() {
			// The node's clock is not ours, and has whole seconds.
			n.FinishedAt = metav1.NewTime(latest(end, n.StartedAt.Time))
		}
	})
	p.wf.Status.ResourcesDuration = addUsage(maps.Clone(p.wf.Status.ResourcesDuration), node.ResourcesDuration)
	p.exportOutputs(node.Outputs)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
