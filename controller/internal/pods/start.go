package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/internal/fault"
)

const (
	// maxStartsPerPass keeps one wide fan-out from going blind to its own pods, and to a stop.
	maxStartsPerPass = 256
	firstBatch       = 8
)

// ErrInTheWay means that an earlier pod of the same name has not gone yet.
var ErrInTheWay = errors.New("an earlier pod of that name is still being deleted")

// RefusedError is an error of a Builder that the workflow's owner must hear of.
type RefusedError engine.Refusal

func (e RefusedError) Error() string { return e.Message }

// Builder makes the pod of one start.
type Builder func(ctx context.Context, start engine.PodStart) (*corev1.Pod, error)

// Attempts remembers, for one workflow, the creations that did not succeed. The zero value is ready to use.
type Attempts struct {
	mu       sync.Mutex
	refusals map[string]refusal
	// doubts are the names of pods whose creation may have landed.
	doubts map[cache.ObjectName]struct{}
	news   bool
}

type refusal struct {
	engine.Refusal

	at time.Time
}

// Refusals returns the standing refusals, by node ID.
func (a *Attempts) Refusals() map[string]engine.Refusal {
	if len(a.refusals) == 0 {
		return nil
	}
	refusals := make(map[string]engine.Refusal, len(a.refusals))
	for node, r := range a.refusals {
		refusals[node] = r.Refusal
	}
	return refusals
}

// Record notes how a creation for a node ended. It returns the error unless the engine is to deal with it.
func (a *Attempts) Record(node string, err error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	earlier, wasRefused := a.refusals[node]
	var refused RefusedError
	switch kind := fault.Of(err); {
	case err == nil:
		delete(a.refusals, node)
		a.news = a.news || wasRefused
		return nil
	case errors.As(err, &refused):
	case kind == fault.Passing:
		return err
	default:
		refused = RefusedError{Message: err.Error(), Final: kind == fault.Final}
	}
	if a.refusals == nil {
		a.refusals = map[string]refusal{}
	}
	a.refusals[node] = refusal{engine.Refusal(refused), time.Now()}
	a.news = a.news || earlier.Refusal != engine.Refusal(refused)
	return nil
}

// Outcome reports whether the refusals changed since it was last called, and whether any is still to be retried.
func (a *Attempts) Outcome() (changed, blocked bool) {
	changed, a.news = a.news, false
	for _, r := range a.refusals {
		blocked = blocked || !r.Final
	}
	return changed, blocked
}

// Start creates pods in batches that double. It stops at a passing error, and at a refusal that is repeated,
// so a full quota costs few requests. More is set if it stopped only to bound the pass.
func (m *Manager) Start(ctx context.Context, starts []engine.PodStart, build Builder, attempts *Attempts) (more bool, err error) {
	starts = attempts.order(starts)
	for size, done := firstBatch, 0; len(starts) > 0; size *= 2 {
		if done >= maxStartsPerPass {
			return true, nil
		}
		batch := starts[:min(size, len(starts))]
		starts, done = starts[len(batch):], done+len(batch)
		retried := attempts.anyRefused(batch)
		err := concurrently(batch, func(start engine.PodStart) error {
			return attempts.Record(start.NodeID, m.start(ctx, start, build, attempts))
		})
		if err != nil || (retried && attempts.anyRefused(batch)) {
			return false, err
		}
	}
	return false, nil
}

// order drops the refusals of nodes that no longer start, and puts the longest untried first.
func (a *Attempts) order(starts []engine.PodStart) []engine.PodStart {
	if len(a.refusals) == 0 {
		return starts
	}
	standing := map[string]refusal{}
	for _, start := range starts {
		if r, ok := a.refusals[start.NodeID]; ok {
			standing[start.NodeID] = r
		}
	}
	a.refusals = standing
	return slices.SortedStableFunc(slices.Values(starts), func(x, y engine.PodStart) int {
		return standing[x.NodeID].at.Compare(standing[y.NodeID].at)
	})
}

func (a *Attempts) anyRefused(starts []engine.PodStart) bool {
	return slices.ContainsFunc(starts, func(start engine.PodStart) bool { return !a.refusals[start.NodeID].at.IsZero() })
}

func (m *Manager) start(ctx context.Context, start engine.PodStart, build Builder, attempts *Attempts) (err error) {
	// This runs on a goroutine of its own, out of reach of the pass's recovery.
	defer func() {
		if cause := recover(); cause != nil {
			err = RefusedError{Message: fmt.Sprint("internal error while building the pod: ", cause), Final: true}
		}
	}()
	pod, err := build(ctx, start)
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
		attempts.doubt(cache.MetaObjectToName(pod))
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
		return RefusedError{Message: fmt.Sprintf("pod %q exists already and is not this workflow's", wanted.Name), Final: true}
	case ownerOf(existing) == ownerOf(wanted) && watched && !known.Stored:
		m.observeReply(existing)
		return nil
	case !(engine.Pod{Pod: existing}).Stopped():
		return ErrInTheWay
	}
	// Its outcome was stored, and then a client cleared the node to run it again, or it is a namesake's.
	return cmp.Or(m.finish(ctx, existing, Fate{Delete: true}), ErrInTheWay)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
