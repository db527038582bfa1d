package podstate

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/podspec"
)

const messageDeleted = "pod deleted"

// Outcome gives the phase and message of a step whose pod has ended. The executor's report may be nil.
func (p Pod) Outcome(report *v1alpha1.WorkflowTaskResult) (v1alpha1.NodePhase, string) {
	observed := p.terminal() || p.ownContainersEnded()
	code, reported := reportedExitCode(report)
	// One container reports for a set, and others may outlast it.
	reported = reported && len(p.members()) == 1
	switch {
	case observed && p.disrupted():
		return v1alpha1.NodeError, p.deletionMessage()
	case !observed && (!reported || isSignalExit(code) || !p.DeletedAt.IsZero() && code != 0):
		return v1alpha1.NodeError, p.deletionMessage()
	case report != nil && report.Phase == v1alpha1.NodeError:
		return report.Phase, report.Message
	case observed && p.Status.Phase != corev1.PodSucceeded && (p.Status.Message != "" || !p.Succeeded()):
		return p.failure()
	case !observed && code != 0:
		return v1alpha1.NodeFailed, fmt.Sprintf("%s: Error (exit code %d)", v1alpha1.MainContainerName, code)
	case report == nil && p.runsExecutor():
		return v1alpha1.NodeError, "the pod succeeded, but its outputs were not reported in a WorkflowTaskResult"
	}
	return v1alpha1.NodeSucceeded, ""
}

func reportedExitCode(report *v1alpha1.WorkflowTaskResult) (int32, bool) {
	if report == nil || report.Outputs == nil || report.Outputs.ExitCode == nil {
		return 0, false
	}
	code, err := strconv.ParseInt(*report.Outputs.ExitCode, 10, 32)
	return int32(code), err == nil
}

func isSignalExit(code int32) bool {
	const killed, terminated = 137, 143
	return code == killed || code == terminated
}

// disrupted tells a step that ended because its pod was deleted, drained or preempted from one whose pod was
// deleted after it had ended. Which statuses were seen on the way must not matter.
func (p Pod) disrupted() bool {
	_, end := p.end()
	condition := p.disruption()
	switch {
	case condition == nil && (p.DeletionTimestamp == nil || p.Status.Message != "" && p.DeletedAt.IsZero()):
		return false
	case end == nil:
		return p.Status.Phase == corev1.PodFailed && !slices.ContainsFunc(p.Status.InitContainerStatuses, failedByItself)
	case end.Reason == "OOMKilled":
		return false
	case isSignalExit(end.ExitCode):
		return true
	case !p.DeletedAt.IsZero():
		// A command may answer SIGTERM with any code, even 0.
		return !end.FinishedAt.Time.Before(p.DeletedAt)
	case condition != nil && end.ExitCode != 0:
		return !end.FinishedAt.Before(&condition.LastTransitionTime)
	}
	return p.DeletionTimestamp != nil && end.FinishedAt.After(p.deletionRequested())
}

func failedByItself(status corev1.ContainerStatus) bool {
	end := status.State.Terminated
	return end != nil && end.ExitCode != 0 && !isSignalExit(end.ExitCode)
}

// disruption returns the condition that announces a deletion, or nil. A kubelet that evicts a pod deletes nothing,
// and gives its reason in the pod's message.
func (p Pod) disruption() *corev1.PodCondition {
	for i, condition := range p.Status.Conditions {
		if condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue &&
			condition.Reason != corev1.PodReasonTerminationByKubelet {
			return &p.Status.Conditions[i]
		}
	}
	return nil
}

func (p Pod) deletionRequested() time.Time {
	if grace := p.DeletionGracePeriodSeconds; grace != nil {
		return p.DeletionTimestamp.Add(-time.Duration(*grace) * time.Second)
	}
	return p.DeletionTimestamp.Time
}

func (p Pod) deletionMessage() string {
	if condition := p.disruption(); condition != nil {
		return explain(messageDeleted, explain(condition.Reason, condition.Message))
	}
	return messageDeleted
}

// failure blames the first container that went wrong. Sidecars, native or not, are never blamed: they are killed
// when the step ends.
func (p Pod) failure() (v1alpha1.NodePhase, string) {
	if p.Status.Message != "" {
		return v1alpha1.NodeFailed, p.Status.Message
	}
	for _, status := range p.suspects() {
		if waiting := status.State.Waiting; waiting != nil {
			return v1alpha1.NodeError, fmt.Sprintf("Pod failed before %s container starts due to %s: %s",
				status.Name, waiting.Reason, waiting.Message)
		}
		if end := status.State.Terminated; end != nil && end.ExitCode != 0 {
			return p.blame(status.Name, end)
		}
	}
	return v1alpha1.NodeFailed, explain("pod failed", p.Status.Reason)
}

// blame gives the outcome of a step that a container has failed.
func (p Pod) blame(container string, end *corev1.ContainerStateTerminated) (v1alpha1.NodePhase, string) {
	if message, byExecutor := podspec.ExecutorError(end); byExecutor {
		return v1alpha1.NodeError, message
	}
	message := explain(fmt.Sprintf("%s: %s (exit code %d)", container, end.Reason, end.ExitCode), end.Message)
	if (container == "init" || slices.Contains(argoContainers, container)) && !slices.Contains(p.members(), container) {
		return v1alpha1.NodeError, message
	}
	return v1alpha1.NodeFailed, message
}

// suspects lists the ordinary init containers, then the step's own containers.
func (p Pod) suspects() []corev1.ContainerStatus {
	var suspects []corev1.ContainerStatus
	// If the step has run, every ordinary init container has succeeded.
	if _, end := p.end(); end == nil || end.StartedAt.IsZero() {
		suspects = slices.DeleteFunc(slices.Clone(p.Status.InitContainerStatuses), p.isNativeSidecar)
	}
	for _, name := range p.own() {
		for _, status := range p.Status.ContainerStatuses {
			if status.Name == name {
				suspects = append(suspects, status)
			}
		}
	}
	return suspects
}

func (p Pod) isNativeSidecar(status corev1.ContainerStatus) bool {
	return slices.ContainsFunc(p.Spec.InitContainers, func(c corev1.Container) bool {
		return c.Name == status.Name && c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
	})
}

// infrastructureReasons are the ways in which a host turns a pod away.
var infrastructureReasons = []string{"Evicted", "NodeShutdown", "NodeAffinity", "UnexpectedAdmissionError"}

// TurnedAway reports whether the host failed the pod, and nothing shows that its command ran.
func (p Pod) TurnedAway() bool {
	return p.Status.Phase == corev1.PodFailed && slices.Contains(infrastructureReasons, p.Status.Reason) &&
		!slices.ContainsFunc(p.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
			started := runs(s) || s.State.Terminated != nil && !s.State.Terminated.StartedAt.IsZero()
			return started && slices.Contains(p.members(), s.Name)
		})
}
