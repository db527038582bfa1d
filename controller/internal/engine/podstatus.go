package engine

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/podspec"
)

const messagePodDeleted = "pod deleted"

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
		case !pod.Stopped():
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
			message = pendingReason(pod.Pod)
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
	phase, message := podOutcome(pod, report)
	if isStopping(node) {
		phase, message = v1alpha1.NodeFailed, node.Message
	}
	node = p.update(node.ID, func(n *v1alpha1.NodeStatus) {
		n.Progress = reportedProgress(n, pod, report)
		p.markFinished(n, phase, message)
		n.Outputs, n.ResourcesDuration = podOutputs(pod, report), podUsage(pod.Pod)
		if pod.Spec.NodeName != "" {
			n.HostNodeName = pod.Spec.NodeName
		}
		if end := lastFinish(pod.Pod); !end.IsZero() {
			// The node's clock is not ours, and has whole seconds.
			n.FinishedAt = metav1.NewTime(latest(end, n.StartedAt.Time))
		}
	})
	p.wf.Status.ResourcesDuration = addUsage(maps.Clone(p.wf.Status.ResourcesDuration), node.ResourcesDuration)
	p.exportOutputs(node.Outputs)
}

// podOutcome gives the phase and message of a pod that has stopped.
func podOutcome(pod Pod, report *v1alpha1.WorkflowTaskResult) (v1alpha1.NodePhase, string) {
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	code, reported := reportedExitCode(report)
	switch {
	case ended && killedByDeletion(pod.Pod):
		return v1alpha1.NodeError, deletionMessage(pod.Pod)
	case !ended && (!reported || isSignalExit(code)):
		return v1alpha1.NodeError, deletionMessage(pod.Pod)
	case report != nil && report.Phase == v1alpha1.NodeError:
		return report.Phase, report.Message
	case pod.Status.Phase == corev1.PodFailed:
		return failureOf(pod.Pod)
	case !ended && code != 0:
		return v1alpha1.NodeFailed, fmt.Sprintf("%s: Error (exit code %d)", v1alpha1.MainContainerName, code)
	case report == nil && runsExecutor(pod.Pod):
		return v1alpha1.NodeError, "the pod succeeded, but its outputs were not reported in a WorkflowTaskResult"
	}
	return v1alpha1.NodeSucceeded, ""
}

func isSignalExit(code int) bool {
	const killed, terminated = 137, 143
	return code == killed || code == terminated
}

// killedByDeletion tells a pod that failed because it was deleted from one that was deleted after it failed.
func killedByDeletion(pod *corev1.Pod) bool {
	if pod.DeletionTimestamp == nil || pod.Status.Phase != corev1.PodFailed || pod.Status.Message != "" {
		return false
	}
	end := terminationOf(pod, v1alpha1.MainContainerName)
	if end == nil {
		return !slices.ContainsFunc(pod.Status.InitContainerStatuses, func(s corev1.ContainerStatus) bool {
			return s.State.Terminated != nil && s.State.Terminated.ExitCode != 0 && !isSignalExit(int(s.State.Terminated.ExitCode))
		})
	}
	if end.Reason == "OOMKilled" {
		return false
	}
	return isSignalExit(int(end.ExitCode)) || end.FinishedAt.After(deletionRequested(pod))
}

func deletionRequested(pod *corev1.Pod) time.Time {
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		return pod.DeletionTimestamp.Add(-time.Duration(*grace) * time.Second)
	}
	return pod.DeletionTimestamp.Time
}

func deletionMessage(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue {
			return explain(messagePodDeleted, explain(condition.Reason, condition.Message))
		}
	}
	return messagePodDeleted
}

// failureOf blames the first container that went wrong: init containers, then main, then the others.
func failureOf(pod *corev1.Pod) (v1alpha1.NodePhase, string) {
	if pod.Status.Message != "" {
		return v1alpha1.NodeFailed, pod.Status.Message
	}
	statuses := slices.Clone(pod.Status.InitContainerStatuses)
	for _, main := range []bool{true, false} {
		for _, status := range pod.Status.ContainerStatuses {
			if (status.Name == v1alpha1.MainContainerName) == main {
				statuses = append(statuses, status)
			}
		}
	}
	for _, status := range statuses {
		if waiting := status.State.Waiting; waiting != nil {
			return v1alpha1.NodeError, fmt.Sprintf("Pod failed before %s container starts due to %s: %s",
				status.Name, waiting.Reason, waiting.Message)
		}
		if end := status.State.Terminated; end != nil && end.ExitCode != 0 {
			if message, byExecutor := podspec.ExecutorError(end); byExecutor {
				return v1alpha1.NodeError, message
			}
			message := explain(fmt.Sprintf("%s: %s (exit code %d)", status.Name, end.Reason, end.ExitCode), end.Message)
			if slices.Contains(executorContainers, status.Name) {
				return v1alpha1.NodeError, message
			}
			return v1alpha1.NodeFailed, message
		}
	}
	return v1alpha1.NodeFailed, explain("pod failed", pod.Status.Reason)
}

// executorContainers are added by Sluice or Argo, so their failure is an Error rather than the step's own.
var executorContainers = []string{"init", waitContainer, "supervisor"}

func pendingReason(pod *corev1.Pod) string {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for _, status := range statuses {
			if waiting := status.State.Waiting; waiting != nil {
				return explain(waiting.Reason, waiting.Message)
			}
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Reason == corev1.PodReasonUnschedulable || condition.Reason == corev1.PodReasonSchedulingGated {
			return explain(condition.Reason, condition.Message)
		}
	}
	return ""
}

func terminationOf(pod *corev1.Pod, container string) *corev1.ContainerStateTerminated {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses} {
		for i := range statuses {
			if statuses[i].Name == container {
				return statuses[i].State.Terminated
			}
		}
	}
	return nil
}

func lastFinish(pod *corev1.Pod) time.Time {
	var last time.Time
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			if end := statuses[i].State.Terminated; end != nil {
				last = latest(last, end.FinishedAt.Time)
			}
		}
	}
	return last
}

func reportedExitCode(report *v1alpha1.WorkflowTaskResult) (int, bool) {
	if report == nil || report.Outputs == nil || report.Outputs.ExitCode == nil {
		return 0, false
	}
	code, err := strconv.Atoi(*report.Outputs.ExitCode)
	return code, err == nil
}

func explain(what, why string) string {
	if why == "" {
		return what
	}
	return what + ": " + why
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
