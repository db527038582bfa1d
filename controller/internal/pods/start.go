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
	"sluice.dev/sluice/controller/internal/podstate"
)

const (
	// maxStartsPerPass keeps one wide fan-out from going blind to its own pods, and to a stop.
	maxStartsPerPass = 256
	firstBatch       = 8
)

// ErrInTheWay means that an earlier pod of the same name has not gone yet.
var ErrInTheWay = errors.New("an earlier pod of that name is still being deleted")

// Builder makes the pod of a node. A [fault.Refusal] from it is shown on the node.
type Builder func(ctx context.Context, node string) (*corev1.Pod, error)

// Remainder says why Start left some pods for later, if it did so without an error or a refusal.
type Remainder struct {
	// Bounded means that one pass has started as many as it may.
	Bounded bool
	// Throttled is how long the rate limit holds the next pod back.
	Throttled time.Duration
}

// Start creates the pods of some nodes, in batches that double. It stops at a passing error, and at a refusal that
// is repeated, so a full quota costs few requests.
func (m *Manager) Start(ctx context.Context, nodes []string, build Builder, attempts *Attempts) (Remainder, error) {
	nodes = attempts.order(nodes)
	for size, done := firstBatch, 0; len(nodes) > 0; size *= 2 {
		if done >= maxStartsPerPass {
			return Remainder{Bounded: true}, nil
		}
		allowed, wait := m.RateLimit.take(min(size, len(nodes)))
		if allowed == 0 {
			return Remainder{Throttled: wait}, nil
		}
		batch := nodes[:allowed]
		nodes, done = nodes[allowed:], done+allowed
		retried := attempts.anyRefused(batch)
		err := concurrently(batch, func(node string) error {
			err := m.start(ctx, node, build, attempts)
			if err != nil {
				m.RateLimit.giveBack()
			}
			return m.Record(attempts, node, err)
		})
		if err != nil || (retried && attempts.anyRefused(batch)) {
			return Remainder{}, err
		}
		size = min(size, maxStartsPerPass)
	}
	return Remainder{}, nil
}

// Record notes how a creation for a node ended. It returns the error, unless that is a refusal to show on the node.
func (m *Manager) Record(attempts *Attempts, node string, err error) error {
	if err == nil {
		attempts.Succeeded(node)
	} else if refusal, refused := fault.RefusalOf(err, m.transient); refused {
		attempts.Refused(node, refusal)
		return nil
	}
	return err
}

func (m *Manager) start(ctx context.Context, node string, build Builder, attempts *Attempts) (err error) {
	// This runs on a goroutine of its own, out of reach of the pass's recovery.
	defer func() {
		if cause := recover(); cause != nil {
			err = fault.Refusal{Message: fmt.Sprint("internal error while building the pod: ", cause), Final: true}
		}
	}()
	pod, err := build(ctx, node)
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
