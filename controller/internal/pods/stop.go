package pods

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/controller/internal/fault"
)

const (
	// stopMargin is how long past its grace period a node may take to end a pod, before the pod is deleted.
	stopMargin = 5 * time.Second
	// patchPatience is how long a patch that meets passing errors is retried, before the pod is deleted instead.
	patchPatience = 2 * time.Second
)

// Stop ends pods, and returns when to call it again if they still run. It escalates until it works. A running pod
// gets a deadline that has passed, so the kubelet signals it and its logs stay. One that has not started, that may
// not be patched, or that does not stop, is deleted. If that is refused too, the pod's StopRefusal says so.
func (m *Manager) Stop(ctx context.Context, pods []Tracked) (again time.Time, err error) {
	now := time.Now()
	var due []Tracked
	for _, pod := range pods {
		if pod.Stopped() || pod.DeletionTimestamp != nil {
			continue
		}
		if pod.stopBegan.IsZero() {
			// With only native sidecars left, the kubelet is stopping the pod already.
			pod.stopBegan, pod.signalled = now, pod.Ended() && !pod.Lingers()
			m.update(pod.UID, func(known *Tracked) { known.stopBegan, known.signalled = pod.stopBegan, pod.signalled })
		}
		grace := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
		overdue := pod.stopBegan.Add(time.Duration(grace)*time.Second + stopMargin)
		if !pod.signalled || !overdue.After(now) {
			due = append(due, pod)
		}
		if overdue.After(now) && (again.IsZero() || overdue.Before(again)) {
			again = overdue
		}
	}
	return again, concurrently(due, func(pod Tracked) error { return m.stop(ctx, pod) })
}

func (m *Manager) stop(ctx context.Context, pod Tracked) error {
	if !pod.signalled && heedsDeadline(pod.Pod.Pod) {
		err := m.patch(ctx, pod.Pod.Pod, podPatch{Spec: specPatch{ActiveDeadlineSeconds: 1}})
		if err == nil || fault.Of(err) == fault.Passing && time.Since(pod.stopBegan) < patchPatience {
			m.update(pod.UID, func(known *Tracked) { known.signalled = err == nil })
			return err
		}
	}
	err := m.delete(ctx, pod.Pod.Pod, metav1.DeleteOptions{})
	m.update(pod.UID, func(known *Tracked) {
		if err == nil {
			known.signalled = true
		} else if refusal, refused := fault.RefusalOf(err, nil); refused {
			known.StopRefusal = refusal.Message
		}
	})
	return err
}

// heedsDeadline reports whether a container runtime runs the pod. A simulated node such as KWOK knows only deletion.
// The phase does not tell: a pod is Pending until its last container has started, even if main has ended.
func heedsDeadline(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" &&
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
