package podstate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/internal/executor"
)

var mainAlone = []string{v1alpha1.MainContainerName}

// members names the containers that do the step's work: main, or those of its set, each after its dependencies.
func (p Pod) members() []string {
	if names := p.Annotations[podspec.AnnotationContainers]; names != "" {
		return strings.Split(names, ",")
	}
	if len(p.Set) > 0 {
		return p.Set
	}
	return mainAlone
}

// end returns the termination that decides the step's outcome, or nil while there is none: that of the first
// container to have failed, or else of the last to have ended.
func (p Pod) end() (container string, end *corev1.ContainerStateTerminated) {
	allEnded := true
	for _, name := range p.members() {
		switch own := p.Termination(name); {
		case own == nil:
			allEnded = false
		case !allEnded && executor.Skipped(own.ExitCode, own.Message):
			// It can exit before the container that failed has, and the kubelet may tell of it first.
		case own.ExitCode != 0:
			return name, own
		case end == nil || !own.FinishedAt.Before(&end.FinishedAt):
			container, end = name, own
		}
	}
	if !allEnded {
		return "", nil
	}
	return container, end
}

// SetFailure gives the outcome of a container set in which one container has failed while others run on. The phase
// is empty if none has, or if the failure comes from the pod's deletion, eviction or deadline.
func (p Pod) SetFailure() (v1alpha1.NodePhase, string) {
	container, end := p.end()
	if end == nil || end.ExitCode == 0 || p.Status.Message != "" || p.disrupted() ||
		!slices.ContainsFunc(p.members(), func(name string) bool { return p.Termination(name) == nil }) {
		return "", ""
	}
	return p.blame(container, end)
}

// ContainerPhase gives the phase and message of the node of one container of a set. The phase is empty while the
// kubelet has said nothing of it.
func (p Pod) ContainerPhase(container string) (v1alpha1.NodePhase, string) {
	i := slices.IndexFunc(p.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == container })
	if i < 0 {
		return "", ""
	}
	state := p.Status.ContainerStatuses[i].State
	switch end := state.Terminated; {
	case end != nil && end.ExitCode == 0:
		return v1alpha1.NodeSucceeded, ""
	case end != nil:
		phase := v1alpha1.NodeFailed
		if end.ExitCode == executor.ExitError { // Argo's executor has the same code.
			phase = v1alpha1.NodeError
		}
		message, byExecutor := podspec.ExecutorError(end)
		if !byExecutor {
			message = end.Message
		}
		return phase, fmt.Sprintf("%s: %s (exit code %d): %s", container, end.Reason, end.ExitCode, message)
	case p.Status.Phase == corev1.PodFailed:
		return v1alpha1.NodeFailed, "Pod Failed whilst container running"
	case state.Running != nil:
		return v1alpha1.NodeRunning, ""
	}
	return v1alpha1.NodePending, ""
}

// IsDaemon reports whether Sluice made the pod for a daemon.
func (p Pod) IsDaemon() bool { return p.Annotations[podspec.AnnotationDaemon] == "true" }

// Serves reports whether a daemon's dependants may start: each container is ready, or has done its work.
func (p Pod) Serves() bool {
	return p.Status.Phase == corev1.PodRunning && p.Status.PodIP != "" && p.DeletionTimestamp == nil &&
		len(p.Status.ContainerStatuses) > 0 && len(p.Unready()) == 0 && !p.ownContainersEnded()
}

// Unready names the containers that keep a running pod from serving.
func (p Pod) Unready() (names []string) {
	for _, status := range p.Status.ContainerStatuses {
		if end := status.State.Terminated; !status.Ready && (end == nil || end.ExitCode != 0) {
			names = append(names, status.Name)
		}
	}
	return names
}
