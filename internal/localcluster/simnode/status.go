package simnode

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/podlife"
)

const exitCodeSIGTERM = 143

// End ends a pod now, whatever its script said, and returns once that is stored. With Outcome.Linger it ends only
// the main container. If that has ended before, it keeps its exit code.
func (n *Node) End(ctx context.Context, namespace, name string, outcome Outcome) error {
	return n.change(ctx, namespace, name, func(pod *corev1.Pod) error {
		return n.end(ctx, pod, cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp).Time, outcome)
	})
}

// SetReady passes or fails the readiness probes of a pod's running containers.
func (n *Node) SetReady(ctx context.Context, namespace, name string, ready bool) error {
	return n.change(ctx, namespace, name, func(pod *corev1.Pod) error {
		setReady(pod, ready)
		return n.write(ctx, pod)
	})
}

func (n *Node) change(ctx context.Context, namespace, name string, write func(*corev1.Pod) error) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 20}, func() error {
		pod, err := n.client.Kube.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if podlife.Ended(pod) {
			return fmt.Errorf("pod %s/%s has already %s", namespace, name, pod.Status.Phase)
		}
		return write(pod)
	})
}

// show marks a pod as started, or as stuck before its start.
func (n *Node) show(ctx context.Context, pod *corev1.Pod, r *run) error {
	phase, state := corev1.PodRunning, podlife.Running(r.started)
	if r.outcome.Pending != "" {
		phase, state = corev1.PodPending, podlife.Waiting(r.outcome.Pending, r.outcome.Message)
	}
	pod = withStatus(pod, phase, r.started, states{main: state, others: state, sidecars: podlife.Running(r.started)})
	// The address is the pod's own, but nothing answers there.
	sum := crc32.ChecksumIEEE([]byte(pod.UID))
	pod.Status.PodIP = fmt.Sprintf("10.%d.%d.%d", byte(sum>>16), byte(sum>>8), byte(sum))
	setReady(pod, !r.outcome.Unready)
	return n.write(ctx, pod)
}

func setReady(pod *corev1.Pod, ready bool) {
	for i, status := range pod.Status.ContainerStatuses {
		pod.Status.ContainerStatuses[i].Ready = ready && status.State.Running != nil
	}
	podlife.SetConditions(&pod.Spec, &pod.Status)
}

// stop ends a pod that is deleted or overdue, or in which only native sidecars are left.
func (n *Node) stop(ctx context.Context, pod *corev1.Pod, r *run, overdue bool) error {
	outcome := Outcome{ExitCode: exitCodeSIGTERM, OthersExitCode: exitCodeSIGTERM}
	if !mainEnded(pod) && !r.outcome.Linger {
		outcome.OthersExitCode = 0 // They end with main, as Argo's wait container does.
	}
	if overdue {
		outcome.PodReason, outcome.PodMessage = podlife.ReasonDeadline, podlife.MessageDeadline
	}
	return n.end(ctx, pod, r.started, outcome)
}

func (n *Node) end(ctx context.Context, pod *corev1.Pod, started time.Time, outcome Outcome) error {
	next := states{
		main:     podlife.StateOf(pod, mainOf(pod)),
		others:   podlife.Exited(started, outcome.OthersExitCode, ""),
		sidecars: podlife.Exited(started, exitCodeSIGTERM, ""),
	}
	if !mainEnded(pod) {
		if err := n.report(ctx, pod, outcome); err != nil {
			return err
		}
		next.main = podlife.Exited(started, outcome.ExitCode, outcome.Message)
		next.main.Terminated.Reason = cmp.Or(outcome.Reason, next.main.Terminated.Reason)
	}
	hasOthers := len(pod.Spec.Containers) > 1
	phase := corev1.PodSucceeded
	switch {
	case outcome.Linger && (hasOthers || slices.ContainsFunc(pod.Spec.InitContainers, podlife.IsSidecar)):
		phase, next.others, next.sidecars = corev1.PodRunning, podlife.Running(started), podlife.Running(started)
	case next.main.Terminated.ExitCode != 0 || hasOthers && outcome.OthersExitCode != 0 || outcome.PodReason != "":
		phase = corev1.PodFailed
	}
	pod = withStatus(pod, phase, started, next)
	if pod.Spec.NodeName != "" {
		podlife.SetConditions(&pod.Spec, &pod.Status)
	}
	if outcome.Disruption != "" {
		podlife.SetCondition(&pod.Status, corev1.DisruptionTarget, true, outcome.Disruption)
	}
	if phase == corev1.PodRunning {
		return n.write(ctx, pod)
	}
	pod.Status.Reason, pod.Status.Message = outcome.PodReason, outcome.PodMessage

	sent := time.Now()
	if err := n.write(ctx, pod); err != nil {
		return err
	}
	if n.options.OnEnd != nil {
		n.options.OnEnd(pod, sent)
	}
	return nil
}

// states are those of the main container, of the other ordinary ones, and of the native sidecars.
type states struct{ main, others, sidecars corev1.ContainerState }

func mainOf(pod *corev1.Pod) string {
	if len(pod.Spec.Containers) == 1 {
		return pod.Spec.Containers[0].Name
	}
	return v1alpha1.MainContainerName
}

func mainEnded(pod *corev1.Pod) bool { return podlife.StateOf(pod, mainOf(pod)).Terminated != nil }

// withStatus returns a copy of a pod whose ordinary init containers have succeeded.
func withStatus(pod *corev1.Pod, phase corev1.PodPhase, started time.Time, s states) *corev1.Pod {
	next := *pod
	next.ManagedFields = nil // The API server keeps the stored ones.
	next.Status.Phase = phase
	next.Status.StartTime = &metav1.Time{Time: started}
	next.Status.InitContainerStatuses = podlife.Statuses(pod.Spec.InitContainers, func(name string) corev1.ContainerState {
		if slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == name && podlife.IsSidecar(c) }) {
			return s.sidecars
		}
		return podlife.Exited(started, 0, "")
	})
	next.Status.ContainerStatuses = podlife.Statuses(pod.Spec.Containers, func(name string) corev1.ContainerState {
		if name == mainOf(pod) {
			return s.main
		}
		return s.others
	})
	return &next
}

func (n *Node) write(ctx context.Context, pod *corev1.Pod) error {
	_, err := n.client.Kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
