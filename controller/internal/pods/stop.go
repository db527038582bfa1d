package pods

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// stopMargin is how long past its grace period a node may take to end a pod, before the pod is deleted.
const stopMargin = 5 * time.Second

// Stop ends pods, and returns when to call it again if they still run. A running pod gets a deadline that has
// passed, so the kubelet signals it and its logs stay. One that has not started, or does not stop, is deleted.
func (m *Manager) Stop(ctx context.Context, pods []Tracked) (again time.Time, err error) {
	now := time.Now()
	var due []Tracked
	for _, pod := range pods {
		if pod.Stopped() || pod.DeletionTimestamp != nil {
			continue
		}
		if pod.stoppedAt.IsZero() {
			due = append(due, pod)
			pod.stoppedAt = now
		}
		grace := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
		overdue := pod.stoppedAt.Add(time.Duration(grace)*time.Second + stopMargin)
		if !overdue.After(now) {
			due = append(due, pod)
		} else if again.IsZero() || overdue.Before(again) {
			again = overdue
		}
	}
	return again, concurrently(due, func(pod Tracked) error { return m.stop(ctx, pod, now) })
}

func (m *Manager) stop(ctx context.Context, pod Tracked, now time.Time) error {
	var err error
	if pod.stoppedAt.IsZero() && heedsDeadline(pod.Pod.Pod) {
		err = m.patch(ctx, pod.Pod.Pod, podPatch{Spec: specPatch{ActiveDeadlineSeconds: 1}})
	} else {
		err = m.delete(ctx, pod.Pod.Pod, metav1.DeleteOptions{})
	}
	if err == nil && pod.stoppedAt.IsZero() {
		m.update(pod.UID, func(known *Tracked) { known.stoppedAt = now })
	}
	return err
}

// heedsDeadline reports whether a container runtime runs the pod. A simulated node such as KWOK knows only deletion.
func heedsDeadline(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.Spec.NodeName != "" &&
		slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.ContainerID != "" })
}

// DeleteOwned deletes the running pods of a workflow that is gone. The garbage collector would too, but later,
// and their slots wait on it. A pod that was orphaned on purpose runs on.
func (m *Manager) DeleteOwned(ctx context.Context, pods []Tracked) error {
	return concurrently(pods, func(pod Tracked) error {
		if pod.Stopped() || pod.DeletionTimestamp != nil || ownerOf(pod.Pod.Pod) == "" {
			return nil
		}
		// The version proves that the owner reference is still there.
		return m.delete(ctx, pod.Pod.Pod, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion},
		})
	})
}
