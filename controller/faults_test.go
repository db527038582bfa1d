package controller

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

const (
	held       = `sim.sluice.dev/hold: "true"`
	slowToStop = held + `, sim.sluice.dev/hold-stop: "true"`
	underMutex = `synchronization: {mutexes: [{name: one}]}`
)

func TestEveryReplyLostStillRunsEachStepOnceUnderTheLimit(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var creations atomic.Int32
	f.run(f.options(func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		reply, err := send()
		podCreation := request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "/pods")
		if podCreation {
			creations.Add(1)
		}
		if err == nil && (podCreation || request.Method == http.MethodPut) {
			return nil, errors.Join(errors.New("the reply was lost"), reply.Body.Close())
		}
		return reply, err
	}))
	f.submit("first", held, underMutex)
	f.waitPod("first", "the holder's pod", isRunning)
	f.submit("second", "", underMutex)
	f.waitPhase("second", v1alpha1.WorkflowPending)
	assert.Equal(t, []string{"first"}, f.podNames())

	f.endPod("first")
	f.waitPhase("second", v1alpha1.WorkflowSucceeded)
	assert.EqualValues(t, 2, creations.Load())
}

func TestSlotIsNotHandedOnUntilItsReleaseIsStored(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var refusing atomic.Bool
	refused := make(chan struct{}, 100)
	f.run(f.options(func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if refusing.Load() && writes(request, "first") {
			signal(refused)
			return nil, errors.New("the request was lost")
		}
		return send()
	}))
	f.submit("first", held, underMutex)
	f.waitPod("first", "the holder's pod", isRunning)
	f.submit("second", "", underMutex)
	f.waitPhase("second", v1alpha1.WorkflowPending)

	refusing.Store(true)
	f.endPod("first")
	for range 5 {
		receive(t, refused, "a write to be refused")
	}
	assert.Equal(t, []string{"first"}, f.podNames())
	refusing.Store(false)
	f.waitPhase("second", v1alpha1.WorkflowSucceeded)
}

func TestDeletedHolderKeepsItsSlotUntilItsPodStopsEvenAcrossARestart(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	stop := f.run(f.options(nil))
	f.submit("holder", slowToStop, underMutex)
	f.waitPod("holder", "the holder's pod", isRunning)
	require.NoError(t, f.Argo.Workflows(f.namespace).Delete(t.Context(), "holder", metav1.DeleteOptions{}))
	f.waitPod("holder", "the pod's deletion", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	f.submit("before", "", underMutex)
	f.waitPhase("before", v1alpha1.WorkflowPending)

	stop()
	f.run(f.options(nil))
	f.submit("after", "", underMutex)
	f.waitPhase("after", v1alpha1.WorkflowPending)
	assert.Equal(t, []string{"holder"}, f.podNames())

	f.endPod("holder")
	f.waitPhase("before", v1alpha1.WorkflowSucceeded)
	f.waitPhase("after", v1alpha1.WorkflowSucceeded)
}

func TestWorkflowsSubmittedWhileDownAreServedByPriority(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.submit("low", held, underMutex)
	f.submit("high", held, underMutex+", priority: 5")
	f.submit("middle", held, underMutex+", priority: 1")
	f.run(f.options(nil))
	for _, name := range []string{"high", "middle", "low"} {
		f.waitPod(name, "its turn", isRunning)
		f.endPod(name)
	}
}

func TestPanicFailsOneWorkflowAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var panicked atomic.Bool
	f.run(f.options(func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if writes(request, "cursed") && !panicked.Swap(true) {
			panic("a bug")
		}
		return send()
	}))
	f.submit("cursed", "", underMutex)
	assert.Equal(t, "internal error in the controller: a bug", f.waitPhase("cursed", v1alpha1.WorkflowError).Status.Message)
	f.submit("next", "", underMutex)
	f.waitPhase("next", v1alpha1.WorkflowSucceeded)
}

func TestWorkflowThatOutgrowsItsObjectFailsAndLeavesNoPod(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	options := f.options(nil)
	options.MaxWorkflowBytes = 8 << 10
	f.run(options)
	f.apply(`
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: huge}
spec:
  entrypoint: main
  templates:
  - name: main
    dag:
      tasks:
      - {name: long, template: hold}
      - {name: short, template: quick}
      - {name: wide, template: hold, depends: short, withSequence: {count: "2000"}}
  - {name: quick, container: {image: image, command: ["true"]}}
  - {name: hold, metadata: {annotations: {` + held + `}}, container: {image: image, command: ["true"]}}`)
	assert.Contains(t, f.waitPhase("huge", v1alpha1.WorkflowError).Status.Message, "too large to store")
	clustertest.Wait(t, "only the finished pod to be left", f.Kube.CoreV1().Pods(f.namespace), metav1.ListOptions{},
		func(pods []*corev1.Pod) bool { return len(pods) == 1 && pods[0].Status.Phase == corev1.PodSucceeded })
}

// testLease is valid when the test says so.
type testLease struct {
	valid    atomic.Bool
	lost     chan struct{}
	released chan struct{}
}

func (l *testLease) Valid() bool           { return l.valid.Load() }
func (l *testLease) Lost() <-chan struct{} { return l.lost }
func (l *testLease) Release()              { close(l.released) }

func TestLeaderWhoseLeaseLapsesMidPassCreatesNoPod(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	lease := &testLease{lost: make(chan struct{}), released: make(chan struct{})}
	lease.valid.Store(true)
	options := f.options(func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if writes(request, "late") {
			lease.valid.Store(false)
		}
		return send()
	})
	options.Lead = func(context.Context, string) (Lease, error) { return lease, nil }
	c, err := New(options)
	require.NoError(t, err)
	ended := make(chan error, 1)
	go func() { ended <- c.Run(t.Context()) }()

	f.submit("late", "", "")
	f.waitPhase("late", v1alpha1.WorkflowRunning)
	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Deadline)
	defer cancel()
	deadline, _ := ctx.Deadline()
	c.yield(ctx, deadline)
	close(lease.lost)
	require.ErrorIs(t, receive(t, ended, "Run to return"), ErrLeaseLost)
	receive(t, lease.released, "the lease's release")
	assert.Empty(t, f.podNames())

	f.run(f.options(nil))
	f.waitPhase("late", v1alpha1.WorkflowSucceeded)
}
