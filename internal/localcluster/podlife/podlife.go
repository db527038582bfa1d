// Package podlife holds the steps of a pod's life that the simulated node and the local node share.
package podlife

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"
)

// What a kubelet reports of a pod that ran past its activeDeadlineSeconds.
const (
	ReasonDeadline  = "DeadlineExceeded"
	MessageDeadline = "Pod was active on the node longer than the specified deadline"
)

// Ended reports whether a pod is in a final phase.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Deadline returns when a pod that started at the given time must stop, if ever.
func Deadline(pod *corev1.Pod, started time.Time) (time.Time, bool) {
	if pod.Spec.ActiveDeadlineSeconds == nil {
		return time.Time{}, false
	}
	return started.Add(time.Duration(*pod.Spec.ActiveDeadlineSeconds) * time.Second), true
}

// Bind assigns a pod to a node. From then on its deletion waits for that node.
func Bind(ctx context.Context, client corev1client.PodsGetter, pod *corev1.Pod, node string) error {
	return client.Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	}, metav1.CreateOptions{})
}

// ConfirmDeletion completes the graceful deletion of a pod that has stopped. It does nothing to any other pod.
func ConfirmDeletion(ctx context.Context, client corev1client.PodsGetter, pod *corev1.Pod) error {
	if pod.DeletionTimestamp == nil || ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 {
		return nil
	}
	err := client.Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: ptr.To[int64](0),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// Running is the state of a container that runs.
func Running(since time.Time) corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(since)}}
}

// Waiting is the state of a container that has not started.
func Waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

// Exited is the state of a container that exits now.
func Exited(started time.Time, code int32, message string) corev1.ContainerState {
	reason := "Completed"
	if code != 0 {
		reason = "Error"
	}
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: code, Reason: reason, Message: message, StartedAt: metav1.NewTime(started), FinishedAt: metav1.Now(),
	}}
}

// Statuses lists the state of each container.
func Statuses(containers []corev1.Container, stateOf func(name string) corev1.ContainerState) []corev1.ContainerStatus {
	var statuses []corev1.ContainerStatus
	for _, container := range containers {
		state := stateOf(container.Name)
		running := state.Running != nil
		status := corev1.ContainerStatus{Name: container.Name, Image: container.Image, State: state, Ready: running, Started: &running}
		if state.Waiting == nil {
			status.ContainerID = "local://" + container.Name
		}
		statuses = append(statuses, status)
	}
	return statuses
}
