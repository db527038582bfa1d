package simnode

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/podlife"
)

const exitCodeSIGTERM = 143

// End ends a pod now, whatever its script said, and returns once that is stored.
func (n *Node) End(ctx context.Context, namespace, name string, outcome Outcome) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 20}, func() error {
		pod, err := n.client.Kube.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if podlife.Ended(pod) {
			return fmt.Errorf("pod %s/%s has already %s", namespace, name, pod.Status.Phase)
		}
		return n.end(ctx, pod, cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp).Time, outcome)
	})
}

// show marks a pod as started, or as stuck before its start.
func (n *Node) show(ctx context.Context, pod *corev1.Pod, r *run) error {
	phase, state := corev1.PodRunning, podlife.Running(r.started)
	if r.outcome.Pending != "" {
		phase, state = corev1.PodPending, podlife.Waiting(r.outcome.Pending, r.outcome.Message)
	}
	return n.write(ctx, withStatus(pod, phase, r.started, state, state))
}

// stop ends a pod that is deleted or overdue.
func (n *Node) stop(ctx context.Context, pod *corev1.Pod, r *run, overdue bool) error {
	outcome := Outcome{ExitCode: exitCodeSIGTERM}
	if overdue {
		outcome.PodReason, outcome.PodMessage = podlife.ReasonDeadline, podlife.MessageDeadline
	}
	return n.end(ctx, pod, r.started, outcome)
}

func (n *Node) end(ctx context.Context, pod *corev1.Pod, started time.Time, outcome Outcome) error {
	if err := n.report(ctx, pod, outcome); err != nil {
		return err
	}
	phase := corev1.PodSucceeded
	if outcome.ExitCode != 0 || outcome.PodReason != "" {
		phase = corev1.PodFailed
	}
	main := podlife.Exited(started, outcome.ExitCode, outcome.Message)
	main.Terminated.Reason = cmp.Or(outcome.Reason, main.Terminated.Reason)
	pod = withStatus(pod, phase, started, main, podlife.Exited(started, 0, ""))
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

// withStatus returns a copy of a pod whose init containers have succeeded.
func withStatus(pod *corev1.Pod, phase corev1.PodPhase, started time.Time, main, others corev1.ContainerState) *corev1.Pod {
	next := *pod
	next.ManagedFields = nil // The API server keeps the stored ones.
	next.Status.Phase = phase
	next.Status.StartTime = &metav1.Time{Time: started}
	next.Status.InitContainerStatuses = podlife.Statuses(pod.Spec.InitContainers, func(string) corev1.ContainerState {
		return podlife.Exited(started, 0, "")
	})
	next.Status.ContainerStatuses = podlife.Statuses(pod.Spec.Containers, func(name string) corev1.ContainerState {
		if name == v1alpha1.MainContainerName || len(pod.Spec.Containers) == 1 {
			return main
		}
		return others
	})
	return &next
}

func (n *Node) write(ctx context.Context, pod *corev1.Pod) error {
	_, err := n.client.Kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
