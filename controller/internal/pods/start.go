package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/fault"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/controller/internal/podstate"
)

const firstBatch = 8

// ErrInTheWay means that an earlier pod of the same name has not gone yet.
var ErrInTheWay = errors.New("an earlier pod of that name is still being deleted")

// Builder makes the pod of a request. A [fault.Refusal] from it is shown on the node.
type Builder func(context.Context, podspec.Request) (*corev1.Pod, error)

// Remainder says why Start left some pods for later, if it did so without an error.
type Remainder struct {
	// Throttled is how long the rate limit holds the next pod back.
	Throttled time.Duration
}

// Start creates pods in batches that double, from one pass to the next too. It stops at an error that is no refusal.
func (m *Manager) Start(ctx context.Context, requests []podspec.Request, build Builder, attempts *Attempts) (Remainder, error) {
	for size := max(firstBatch, attempts.batch); len(requests) > 0; size = min(2*size, len(requests)) {
		allowed, wait := m.RateLimit.take(min(size, len(requests)))
		if allowed == 0 {
			return Remainder{Throttled: wait}, nil
		}
		err := concurrently(requests[:allowed], func(request podspec.Request) error {
			err := m.start(ctx, request, build, attempts)
			if err != nil {
				m.RateLimit.giveBack()
			}
			return attempts.Record(request.Node.ID, err, m.transient)
		})
		if requests = requests[allowed:]; err != nil {
			return Remainder{}, err
		}
		attempts.noteBatch(allowed)
	}
	return Remainder{}, nil
}

func (m *Manager) start(ctx context.Context, request podspec.Request, build Builder, attempts *Attempts) (err error) {
	// This runs on a goroutine of its own, out of reach of the pass's recovery.
	defer func() {
		if cause := recover(); cause != nil {
			err = fault.Refusal{Message: fmt.Sprint("internal error while building the pod: ", cause), Final: true}
		}
	}()
	pod, err := build(ctx, request)
	if err != nil {
		return err
	}
	created, err := m.client.Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	switch {
	case err == nil:
		m.observeReply(created)
	case apierrors.IsAlreadyExists(err):
		return m.adopt(ctx, pod)
	case fault.Of(err) == fault.Passing:
		attempts.confirmLater(cache.MetaObjectToName(pod))
	}
	return err
}

// adopt deals with the pod that has the name of one we wanted to create.
func (m *Manager) adopt(ctx context.Context, wanted *corev1.Pod) error {
	existing, err := m.client.Pods(wanted.Namespace).Get(ctx, wanted.Name, metav1.GetOptions{})
	if err != nil {
		return cmp.Or(ignoreNotFound(err), ErrInTheWay)
	}
	known, _ := m.get(existing.UID)
	watched := existing.Labels[v1alpha1.LabelCompleted] == "false"
	switch {
	case existing.Labels[v1alpha1.LabelWorkflow] != wanted.Labels[v1alpha1.LabelWorkflow]:
		return fault.Refusal{Message: fmt.Sprintf("pod %q exists already and is not this workflow's", wanted.Name), Final: true}
	case ownerOf(existing) == ownerOf(wanted) && watched && !known.Stored:
		m.observeReply(existing)
		return nil
	case !(podstate.Pod{Pod: existing}).Stopped():
		return ErrInTheWay
	}
	// Its outcome was stored, and then a client cleared the node to run it again, or it is a namesake's.
	return cmp.Or(m.finish(ctx, existing, Disposal{Delete: true}), ErrInTheWay)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
