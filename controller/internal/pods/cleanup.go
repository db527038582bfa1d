package pods

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/journal"
	"sluice.dev/sluice/controller/internal/throttle"
)

// cleanupPatience is how long clean-up lets other work go first. Bursts pass it by; endless load does not.
const cleanupPatience = 15 * time.Second

// Release hands over a stopped pod whose outcome is stored, or is of no use. A pod stays in the watch until its
// disposal has been carried out, so a restart decides it again.
func (m *Manager) Release(pod Tracked, collection Collection) {
	disposal, decided := collection.Disposal(pod.Pod.Pod, time.Now())
	m.update(pod.UID, func(known *Tracked) {
		known.Stored = true
		switch {
		case known.Gone:
			m.remove(known)
		case !decided:
		case known.DeletionTimestamp != nil:
			known.disposal = &disposal
			m.detach(known)
			m.pressing.Add(pod.UID)
		default:
			known.disposal = &disposal
			m.detach(known)
			m.leisurely.AddAfter(pod.UID, time.Until(disposal.At))
		}
	})
}

// Discard removes a pod at once, to make room for another of its name.
func (m *Manager) Discard(pod Tracked) {
	m.update(pod.UID, func(known *Tracked) {
		if known.Gone {
			m.remove(known)
			return
		}
		known.Stored, known.disposal = true, &Disposal{Delete: true}
		m.detach(known)
		m.pressing.Add(pod.UID)
	})
}

func (m *Manager) cleanUp(ctx context.Context, queue workqueue.TypedRateLimitingInterface[types.UID]) {
	if queue == m.leisurely {
		ctx = throttle.WithRank(ctx, throttle.Background)
	}
	for {
		uid, closed := queue.Get()
		if closed {
			return
		}
		if pod, ok := m.get(uid); ok && queue == m.leisurely {
			m.yield(ctx, pod.disposal.At.Add(cleanupPatience))
		}
		if err := m.carryOut(ctx, uid); err != nil {
			queue.AddRateLimited(uid)
		} else {
			queue.Forget(uid)
		}
		queue.Done(uid)
	}
}

func (m *Manager) carryOut(ctx context.Context, uid types.UID) error {
	pod, ok := m.get(uid)
	if !ok || pod.disposal == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if pod.disposed {
		if time.Since(pod.disposal.At) >= watchLag {
			m.update(uid, m.remove)
		}
		return nil
	}
	if err := m.finish(ctx, pod.Pod.Pod, *pod.disposal); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		m.logLimit.Do(func() {
			m.log.WithError(err).WithField("namespace", pod.Namespace).WithField("workflow", pod.Workflow.Name).
				WithField("pod", pod.Name).Warn("Could not clean up a pod; trying again")
		})
		return err
	}
	// The entry stays until the pod leaves the watch, or the events still on their way would make it new again.
	m.update(uid, func(known *Tracked) {
		known.disposal, known.disposed = &Disposal{At: time.Now()}, true
		if !known.unwatchedSince.IsZero() {
			m.pressing.AddAfter(uid, watchLag)
		}
	})
	return nil
}

func (m *Manager) finish(ctx context.Context, pod *corev1.Pod, disposal Disposal) error {
	if !disposal.Delete || pod.DeletionTimestamp != nil {
		return m.patch(ctx, pod, podPatch{Metadata: metadataPatch{
			Labels:           map[string]string{v1alpha1.LabelCompleted: "true"},
			Annotations:      map[string]*string{journal.Annotation: nil},
			RemoveFinalizers: finalizerOf(pod), ManagedFields: untracked,
		}})
	}
	if finalizer := finalizerOf(pod); finalizer != nil {
		if err := m.patch(ctx, pod, podPatch{Metadata: metadataPatch{RemoveFinalizers: finalizer, ManagedFields: untracked}}); err != nil {
			return err
		}
	}
	return m.delete(ctx, pod, metav1.DeleteOptions{GracePeriodSeconds: disposal.GraceSeconds})
}

func finalizerOf(pod *corev1.Pod) []string {
	if slices.Contains(pod.Finalizers, v1alpha1.FinalizerPodStatus) {
		return []string{v1alpha1.FinalizerPodStatus}
	}
	return nil
}

// podPatch is a strategic merge patch.
type podPatch struct {
	Metadata metadataPatch `json:"metadata"`
	Spec     specPatch     `json:"spec,omitzero"`
}

type metadataPatch struct {
	// UID cannot change, so naming it keeps the patch off a later pod of the same name.
	UID              types.UID          `json:"uid"`
	Labels           map[string]string  `json:"labels,omitempty"`
	Annotations      map[string]*string `json:"annotations,omitempty"`
	RemoveFinalizers []string           `json:"$deleteFromPrimitiveList/finalizers,omitempty"`
	ManagedFields    []struct{}         `json:"managedFields,omitempty"`
}

// untracked clears the managedFields of a pod that has ended. They are a large part of its size, and of what
// a patch costs the API server.
var untracked = []struct{}{{}}

type specPatch struct {
	ActiveDeadlineSeconds int64 `json:"activeDeadlineSeconds"`
}

// patch changes this very pod. It is no error if the pod is gone.
func (m *Manager) patch(ctx context.Context, pod *corev1.Pod, patch podPatch) error {
	patch.Metadata.UID = pod.UID
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = m.client.Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{FieldValidation: metav1.FieldValidationIgnore})
	if cause, ok := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid); apierrors.IsNotFound(err) || (ok && cause.Field == "metadata.uid") {
		return nil
	}
	return err
}

// delete removes this very pod. It is no error if the pod is gone.
func (m *Manager) delete(ctx context.Context, pod *corev1.Pod, options metav1.DeleteOptions) error {
	if options.Preconditions == nil {
		options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
	}
	err := m.client.Pods(pod.Namespace).Delete(ctx, pod.Name, options)
	if apierrors.IsNotFound(err) || (apierrors.IsConflict(err) && options.Preconditions.ResourceVersion == nil) {
		return nil
	}
	return err
}
