package pods

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/fault"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

// fixture is a manager with no watch: each test tells it what a watch would.
type fixture struct {
	*Manager

	workflow    cache.ObjectName
	admin       corev1client.PodInterface
	attempts    Attempts
	loseReplies atomic.Bool
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func newFixture(t *testing.T) *fixture {
	cluster := clustertest.Shared(t)
	f := &fixture{workflow: cache.NewObjectName(clustertest.Namespace(t), "wf")}
	f.admin = cluster.Kube.CoreV1().Pods(f.workflow.Namespace)
	config := cluster.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			reply, err := next.RoundTrip(request)
			if err == nil && f.loseReplies.Load() {
				return nil, errors.Join(errors.New("the reply was lost"), reply.Body.Close())
			}
			return reply, err
		})
	})
	f.Manager = NewManager(Options{
		Client: corev1client.NewForConfigOrDie(config), Log: logrus.NewEntry(logrus.New()),
		Wake: func(cache.ObjectName, bool) {}, Yield: func(context.Context, time.Time) {},
	})
	stopped := make(chan struct{})
	go func() { f.Run(t.Context(), 1); close(stopped) }()
	t.Cleanup(func() { <-stopped })
	return f
}

func (f *fixture) pod(node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: f.workflow.Namespace, Name: node,
			Labels:      map[string]string{v1alpha1.LabelWorkflow: "wf", v1alpha1.LabelCompleted: "false"},
			Annotations: map[string]string{v1alpha1.AnnotationNodeID: node},
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindWorkflow, Name: "wf", UID: "uid", Controller: new(true),
			}},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "image"}}},
	}
}

func (f *fixture) startNodes(t *testing.T, nodes ...string) (Remainder, error) {
	build := func(_ context.Context, request podspec.Request) (*corev1.Pod, error) {
		return f.pod(request.Node.ID), nil
	}
	return f.Start(t.Context(), requestsFor(nodes...), build, &f.attempts)
}

func requestsFor(nodes ...string) (requests []podspec.Request) {
	for _, node := range nodes {
		requests = append(requests, podspec.Request{Node: &v1alpha1.NodeStatus{ID: node}})
	}
	return requests
}

func (f *fixture) confirmed(t *testing.T) []Tracked {
	pods, err := f.Confirmed(t.Context(), f.workflow, &f.attempts)
	require.NoError(t, err)
	return pods
}

func TestCreationWhoseReplyIsLostIsFoundBeforeTheNextDecision(t *testing.T) {
	f := newFixture(t)
	f.loseReplies.Store(true)
	_, err := f.startNodes(t, "a")
	require.Error(t, err)
	_, err = f.Confirmed(t.Context(), f.workflow, &f.attempts)
	require.Error(t, err, "nothing is decided while the creation is unconfirmed")

	f.loseReplies.Store(false)
	require.Len(t, f.confirmed(t), 1)
	assert.Empty(t, f.attempts.Refusals())
}

func TestExistingPodIsAdoptedOnlyIfItIsOurs(t *testing.T) {
	f := newFixture(t)
	foreign := f.pod("foreign")
	foreign.Labels, foreign.OwnerReferences = nil, nil
	for _, pod := range []*corev1.Pod{f.pod("ours"), foreign} {
		_, err := f.admin.Create(t.Context(), pod, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	_, err := f.startNodes(t, "ours", "foreign")
	require.NoError(t, err)
	require.Len(t, f.confirmed(t), 1)
	assert.Equal(t, "ours", f.confirmed(t)[0].Node)
	assert.Equal(t, map[string]fault.Refusal{
		"foreign": {Message: `pod "foreign" exists already and is not this workflow's`, Final: true},
	}, f.attempts.Refusals())
}

func TestStandingRefusalsCostOneSmallBatchAfterABackoffAndNoTokens(t *testing.T) {
	f := newFixture(t)
	f.RateLimit.Set(0.0001, 100)
	nodes := make([]string, 500)
	for i := range nodes {
		nodes[i] = strconv.Itoa(i)
	}
	refuse := func(context.Context, podspec.Request) (*corev1.Pod, error) {
		return nil, fault.Refusal{Message: "no room"}
	}
	left, err := f.Start(t.Context(), requestsFor(nodes...), refuse, &f.attempts)
	require.NoError(t, err)
	require.Zero(t, left.Throttled)
	require.Len(t, f.attempts.Refusals(), len(nodes))

	now := time.Now()
	_, first := f.attempts.Schedule(now)
	assert.Empty(t, f.attempts.Retries(now))
	assert.Len(t, f.attempts.Retries(first), firstBatch)
	_, second := f.attempts.Schedule(first)
	assert.Equal(t, 2*first.Sub(now), second.Sub(first))

	_, err = f.startNodes(t, slices.Collect(maps.Keys(f.attempts.Retries(second)))...)
	require.NoError(t, err)
	_, third := f.attempts.Schedule(second)
	assert.Len(t, f.attempts.Retries(second), 2*firstBatch, "once there is room, the rest follow at once and in growing batches")
	assert.Equal(t, second, third)
}

func TestPodThatOnlyLostItsLabelIsNotTakenForGone(t *testing.T) {
	f := newFixture(t)
	_, err := f.startNodes(t, "relabelled", "deleted")
	require.NoError(t, err)
	_, err = f.admin.Patch(t.Context(), "relabelled", types.MergePatchType, []byte(`{"metadata":{"labels":null}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	require.NoError(t, f.admin.Delete(t.Context(), "deleted", metav1.DeleteOptions{}))
	for _, pod := range f.Of(f.workflow) {
		f.Observe(informers.Change[*corev1.Pod]{Object: pod.Pod.Pod, Deleted: true})
	}

	gone := map[string]bool{}
	for _, pod := range f.confirmed(t) {
		gone[pod.Node] = pod.Gone
	}
	assert.Equal(t, map[string]bool{"relabelled": false, "deleted": true}, gone)
	mended, err := f.admin.Get(t.Context(), "relabelled", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, f.pod("relabelled").Labels, mended.Labels)
}

func TestOnlyAPodUnderAContainerRuntimeIsStoppedByADeadline(t *testing.T) {
	f := newFixture(t)
	for name, containerID := range map[string]string{"real": "containerd://1", "simulated": ""} {
		pod := f.pod(name)
		pod.Spec.NodeName = "node"
		pod, err := f.admin.Create(t.Context(), pod, metav1.CreateOptions{})
		require.NoError(t, err)
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{Name: "main", ContainerID: containerID}}}
		f.observeReply(pod)
	}
	_, err := f.Stop(t.Context(), f.Of(f.workflow))
	require.NoError(t, err)

	pods, err := f.admin.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, pods.Items, 2)
	for _, pod := range pods.Items {
		assert.Equal(t, pod.Name == "real", pod.Spec.ActiveDeadlineSeconds != nil, pod.Name)
		assert.Equal(t, pod.Name == "simulated", pod.DeletionTimestamp != nil, pod.Name)
	}
}

func TestCleanUpSparesALaterPodOfTheSameName(t *testing.T) {
	f := newFixture(t)
	later, err := f.admin.Create(t.Context(), f.pod("a"), metav1.CreateOptions{})
	require.NoError(t, err)
	earlier := later.DeepCopy()
	earlier.UID, earlier.Finalizers = "earlier", []string{v1alpha1.FinalizerPodStatus}
	for _, disposal := range []Disposal{{}, {Delete: true}} {
		require.NoError(t, f.finish(t.Context(), earlier, disposal))
	}
	after, err := f.admin.Get(t.Context(), "a", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, later.ResourceVersion, after.ResourceVersion)
}
