package controller

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
)

// startUpRequests is about how many requests a controller makes before its first pod exists.
const startUpRequests = 14

func TestShutdownAtAnyPointOfStartUpLeavesNothingRunning(t *testing.T) {
	f := newFixture(t)
	f.submit("wf", held, underMutex)
	ignored := []goleak.Option{
		goleak.IgnoreCurrent(),
		// Neither is the controller's: client-go keeps its connections for the process, and etcd runs in this one.
		goleak.IgnoreAnyFunction("golang.org/x/net/http2.(*ClientConn).readLoop"),
		goleak.IgnoreAnyFunction("google.golang.org/grpc.(*Server).serveStreams.func2.1"),
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var requests atomic.Int32
	last := 1 + rand.Int32N(startUpRequests)
	t.Logf("stopping at request %d", last)
	c, err := New(f.options(func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if requests.Add(1) == last {
			cancel()
		}
		return send()
	}))
	require.NoError(t, err)
	ended := make(chan error, 1)
	go func() { ended <- c.Run(ctx) }()
	go func() {
		select {
		case <-c.Started():
			cancel()
		case <-ctx.Done():
		}
	}()
	require.NoError(t, receive(t, ended, "Run to return"))
	goleak.VerifyNone(t, ignored...)
}

func TestInstanceIDEditMovesTheControllerWithoutARestart(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run(f.options(nil))
	f.submit("plain", "", "")
	f.waitPhase("plain", v1alpha1.WorkflowSucceeded)
	f.apply(`{apiVersion: argoproj.io/v1alpha1, kind: Workflow,
		metadata: {name: sharded, labels: {workflows.argoproj.io/controller-instanceid: blue}},
		spec: {entrypoint: main, templates: [{name: main, container: {image: image, command: ["true"]}}]}}`)

	f.configure("instanceID", "blue")
	f.waitPhase("sharded", v1alpha1.WorkflowSucceeded)
	pod := f.waitPod("sharded", "the pod", func(*corev1.Pod) bool { return true })
	assert.Equal(t, "blue", pod.Labels[v1alpha1.LabelInstanceID])
}

func TestEventsHaveArgosReasonsAndFollowTheSettings(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config string
		want   []string
	}{
		"default":   {"", []string{"WorkflowFailed", "WorkflowNodeFailed", "WorkflowNodeRunning", "WorkflowRunning"}},
		"no budget": {"sluice: {eventBudget: {perSecond: 0, burst: 0}}", []string{"WorkflowFailed", "WorkflowNodeFailed"}},
		"nodes off": {"nodeEvents: {enabled: false}", []string{"WorkflowFailed", "WorkflowRunning"}},
		"asked for": {"workflowEvents: {enabled: true}\nsluice: {eventBudget: {perSecond: 0, burst: 0}}", []string{"WorkflowFailed", "WorkflowNodeFailed", "WorkflowRunning"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.configure("config", c.config)
			f.run(f.options(nil))
			f.submit("wf", `sim.sluice.dev/exit-code: "3"`, "")
			clustertest.Wait(t, "exactly these Events", f.Kube.CoreV1().Events(f.namespace),
				metav1.ListOptions{FieldSelector: "involvedObject.name=wf"}, func(events []*corev1.Event) bool {
					var reasons []string
					for _, event := range events {
						reasons = append(reasons, event.Reason)
					}
					slices.Sort(reasons)
					return slices.Equal(reasons, c.want)
				})
		})
	}
}

func TestRateLimitOnPodsHoldsThemBackUntilItIsLifted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.configure("resourceRateLimit", "{limit: 0.0001, burst: 1}")
	f.run(f.options(nil))
	f.submit("first", "", "")
	f.waitPhase("first", v1alpha1.WorkflowSucceeded)
	f.submit("second", "", "")
	f.waitPhase("second", v1alpha1.WorkflowRunning)
	f.submit("invalid", "", "onExit: missing")
	f.waitPhase("invalid", v1alpha1.WorkflowFailed)
	assert.Equal(t, []string{"first"}, f.podNames())

	f.configure("resourceRateLimit", "{limit: 1000, burst: 10}")
	f.waitPhase("second", v1alpha1.WorkflowSucceeded)
}

func TestPodsOfAWorkflowRelabelledForAnotherInstanceAreLeftAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	confirmed := make(chan struct{}, 1)
	stop := f.run(f.options(func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		assert.NotEqual(t, http.MethodDelete, request.Method)
		if request.Method == http.MethodGet && request.URL.RawQuery == "" {
			defer signal(confirmed)
		}
		return send()
	}))
	f.submit("wf", held, "")
	f.waitPod("wf", "the pod", isRunning)
	_, err := f.Argo.Workflows(f.namespace).Patch(t.Context(), "wf", types.MergePatchType,
		[]byte(`{"metadata":{"labels":{"`+v1alpha1.LabelInstanceID+`":"other"}}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	receive(t, confirmed, "the read that confirms the absence")
	f.submit("later", "", "")
	f.waitPhase("later", v1alpha1.WorkflowSucceeded)
	stop()
}
