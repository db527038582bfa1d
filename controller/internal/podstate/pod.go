// Package podstate reads what a step's pod has done. A pod may hold containers that Sluice did not put there,
// so its phase alone does not tell. It answers two questions apart: whether the step's outcome is known
// ([Pod.Ended]), and whether its resources are released ([Pod.Stopped]).
package podstate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/controller/internal/podspec"
)

// argoContainers report the outputs of a pod that Argo made. They end by themselves once main has.
var argoContainers = []string{"wait", "supervisor"}

// Pod is a pod as last seen. Of its spec, only nodeName and the containers' names and resources are kept.
type Pod struct {
	*corev1.Pod

	// Set names the containers of the step's set, for a pod that does not say. It may be nil.
	Set []string
	// Gone means that the object no longer exists.
	Gone bool
	// DeletedAt is when the pod's deletion was asked for, if it was seen to be while the step had not ended. The
	// object itself does not keep that: its deletionTimestamp moves when the kubelet removes it.
	DeletedAt time.Time
	// StopRefusal is the API server's answer, if it refused every way of stopping the pod.
	StopRefusal string
}

// Stopped reports whether nothing of the pod runs any more, nor ever will.
func (p Pod) Stopped() bool {
	if p.Gone || p.terminal() {
		return true
	}
	// Only a finalizer keeps a pod whose grace period is zero.
	grace := p.DeletionGracePeriodSeconds
	return p.DeletionTimestamp != nil && grace != nil && *grace == 0
}

func (p Pod) terminal() bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

// Ended reports whether the step's outcome is known. That is before the pod has stopped only if the step's own
// containers have ended and another one runs on. Without such a one, the pod's last status is about to come.
func (p Pod) Ended() bool {
	return p.Stopped() || p.ownContainersEnded() && (p.Lingers() || slices.ContainsFunc(p.Status.InitContainerStatuses, runs) ||
		slices.ContainsFunc(p.Status.ContainerStatuses, runs))
}

// Lingers reports whether a container has not ended and may never. Sluice's helpers end by themselves, and the
// kubelet stops native sidecars once nothing else is left.
func (p Pod) Lingers() bool {
	return slices.ContainsFunc(p.Spec.Containers, func(c corev1.Container) bool { return !podspec.IsHelper(c.Name) && p.Termination(c.Name) == nil })
}

// Uploads reports whether the pod's uploader is still at work.
func (p Pod) Uploads() bool {
	return !p.Stopped() && slices.ContainsFunc(p.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.Name == podspec.UploaderName && runs(s)
	})
}

func runs(status corev1.ContainerStatus) bool { return status.State.Running != nil }

// own names the containers whose exit codes count for the step's outcome.
func (p Pod) own() []string {
	own := slices.Clip(p.members())
	for i := range p.Spec.Containers {
		if name := p.Spec.Containers[i].Name; slices.Contains(argoContainers, name) {
			own = append(own, name)
		}
	}
	return own
}

func (p Pod) ownContainersEnded() bool {
	return !slices.ContainsFunc(p.own(), func(name string) bool { return p.Termination(name) == nil })
}

// Succeeded reports whether the step's own containers did, even if the pod then failed because others were stopped.
func (p Pod) Succeeded() bool {
	return p.Status.Phase == corev1.PodSucceeded || p.ownContainersEnded() &&
		!slices.ContainsFunc(p.own(), func(name string) bool { return p.Termination(name).ExitCode != 0 })
}

// Reports tells whether the pod's outputs arrive in a WorkflowTaskResult.
func (p Pod) Reports() bool { return p.runsExecutor() || p.MadeByArgo() }

func (p Pod) runsExecutor() bool { return p.Annotations[podspec.AnnotationReports] == "true" }

// MadeByArgo reports whether the pod is from before a takeover.
func (p Pod) MadeByArgo() bool {
	return slices.ContainsFunc(p.Spec.Containers, func(c corev1.Container) bool { return slices.Contains(argoContainers, c.Name) })
}

// Termination returns how a container ended, or nil if it has not.
func (p Pod) Termination(container string) *corev1.ContainerStateTerminated {
	for _, statuses := range [][]corev1.ContainerStatus{p.Status.ContainerStatuses, p.Status.InitContainerStatuses} {
		for i := range statuses {
			if statuses[i].Name == container {
				return statuses[i].State.Terminated
			}
		}
	}
	return nil
}

// FinishedAt returns when the last container that has ended did, by the node's clock. It is zero if none has.
func (p Pod) FinishedAt() time.Time {
	var last time.Time
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if end := status.State.Terminated; end != nil && end.FinishedAt.After(last) {
			last = end.FinishedAt.Time
		}
	}
	return last
}

// PendingReason says why a pod has not begun to run, if the kubelet or the scheduler has said.
func (p Pod) PendingReason() string {
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil {
			return explain(waiting.Reason, waiting.Message)
		}
	}
	for _, condition := range p.Status.Conditions {
		if condition.Reason == corev1.PodReasonUnschedulable || condition.Reason == corev1.PodReasonSchedulingGated {
			return explain(condition.Reason, condition.Message)
		}
	}
	return ""
}

// Next returns the pod at a later version, with what only the earlier ones showed.
func (p Pod) Next(version *corev1.Pod) Pod {
	p.Pod = version
	if p.DeletedAt.IsZero() && p.DeletionTimestamp != nil && !p.terminal() {
		if _, end := p.end(); end == nil {
			p.DeletedAt = p.deletionRequested()
		}
	}
	return p
}

func explain(what, why string) string {
	if why == "" {
		return what
	}
	return what + ": " + why
}
