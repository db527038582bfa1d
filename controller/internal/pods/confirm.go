package pods

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
)

// watchLag is how far the watch may be behind before we suspect that it skipped a pod, as a relist can.
const watchLag = time.Minute

func (a *Attempts) confirmLater(pod cache.ObjectName) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.unconfirmed == nil {
		a.unconfirmed = map[cache.ObjectName]struct{}{}
	}
	a.unconfirmed[pod] = struct{}{}
}

// Confirmed returns a workflow's pods like Of, after reading each that may or may not exist. Until that is
// known, no slot may be given up and no pod made again.
func (m *Manager) Confirmed(ctx context.Context, workflow cache.ObjectName, attempts *Attempts) ([]Tracked, error) {
	for name := range attempts.unconfirmed {
		pod, err := m.client.Pods(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		if ignoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil && pod.Labels[v1alpha1.LabelCompleted] == "false" {
			m.observeReply(pod)
		}
		delete(attempts.unconfirmed, name)
	}
	pods := m.Of(workflow)
	for i := range pods {
		if since := pods[i].unwatchedSince; pods[i].LeftWatch || (!since.IsZero() && time.Since(since) > watchLag && !pods[i].Gone) {
			if err := m.confirm(ctx, &pods[i]); err != nil {
				return nil, err
			}
		}
	}
	return pods, nil
}

func (m *Manager) confirm(ctx context.Context, pod *Tracked) error {
	live, err := m.client.Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) || (err == nil && live.UID != pod.UID):
		pod.Gone = true
		m.update(pod.UID, func(known *Tracked) { known.Gone, known.LeftWatch = true, false })
		return nil
	case err != nil:
		return err
	}
	// Somebody changed its labels. Put back those that the watch selects by.
	labels := map[string]string{v1alpha1.LabelCompleted: "false", v1alpha1.LabelWorkflow: pod.Workflow.Name}
	if instance, ok := pod.Labels[v1alpha1.LabelInstanceID]; ok {
		labels[v1alpha1.LabelInstanceID] = instance
	}
	return m.patch(ctx, live, podPatch{Metadata: metadataPatch{Labels: labels}})
}
