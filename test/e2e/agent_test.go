package e2e

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/agent/plugin"
	"sluice.dev/sluice/internal/agent/request"
	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/agent/taskset"
	"sluice.dev/sluice/internal/compressednodes"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

// In these tests the agent's pod is simulated, and its program runs in this process under the shipped role. It sends
// its requests to a server of the test's.

type agentEnv struct {
	*harness.Env
	*httpTarget

	t *testing.T
}

// httpTarget is the server, which counts requests by their query.
type httpTarget struct {
	url string
	// held has each request to /hold, which lasts until it is answered or cancelled.
	held chan heldRequest

	mu    sync.Mutex
	calls map[string]int
}

type heldRequest struct {
	name      string
	answer    chan struct{}
	cancelled <-chan struct{}
}

func newAgentEnv(t *testing.T, mode harness.Mode) *agentEnv {
	t.Parallel()
	return &agentEnv{Env: harness.New(t, harness.Options{Mode: mode, Script: harness.Hold}), httpTarget: newHTTPTarget(t), t: t}
}

func newHTTPTarget(t *testing.T) *httpTarget {
	target := &httpTarget{held: make(chan heldRequest, 16), calls: map[string]int{}}
	server := httptest.NewServer(target)
	t.Cleanup(server.Close)
	target.url = server.URL
	return target
}

func (e *httpTarget) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := r.URL.RawQuery
	e.mu.Lock()
	e.calls[name]++
	e.mu.Unlock()
	switch r.URL.Path {
	case "/hold":
		held := heldRequest{name, make(chan struct{}), r.Context().Done()}
		e.held <- held
		select {
		case <-held.answer:
		case <-held.cancelled:
		}
	case "/large":
		fmt.Fprint(w, strings.Repeat(name, 510<<10))
	}
	fmt.Fprint(w, name)
}

func (e *httpTarget) counted() map[string]int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.calls
}

func (e *agentEnv) submit(name, spec string) {
	e.SubmitAs(name, strings.ReplaceAll(spec, "URL", e.url))
}

func receive[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatal("waited in vain for " + what)
	}
	return value
}

func (e *agentEnv) serve(workflow string, lossy bool) {
	serveAgent(e.t, e.Client, e.WaitPodOf(workflow), nil, lossy)
}

// serveAgent runs the program of an agent's pod. If lossy, the reply to every other write is lost.
func serveAgent(t *testing.T, cluster *localcluster.Client, pod *corev1.Pod, plugins *plugin.Client, lossy bool) {
	owner := pod.OwnerReferences[0]
	config, err := cluster.ServiceAccountConfig(t.Context(), pod.Namespace, "default")
	require.NoError(t, err)
	var writes atomic.Int32
	config.QPS = -1
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if err == nil && lossy && r.Method == http.MethodPatch && writes.Add(1)%2 == 1 {
				return nil, errors.Join(response.Body.Close(), io.ErrUnexpectedEOF)
			}
			return response, err
		})
	})
	options := taskset.Options{
		Workflow: task.Workflow{Name: owner.Name, Namespace: pod.Namespace, UID: string(owner.UID)},
		Workers:  16, Plugins: plugins, Requests: request.NewSender(nil, nil), Log: log.New(io.Discard, "", 0),
	}
	options.Client, err = v1alpha1.NewClient(config)
	require.NoError(t, err)
	ended := make(chan error)
	go func() { ended <- taskset.Serve(t.Context(), options) }()
	t.Cleanup(func() {
		assert.NoError(t, <-ended)
		options.Requests.Close()
	})
}

func TestHTTPStepsKeepALimitAndAreSentOnceAcrossARestart(t *testing.T) {
	e := newAgentEnv(t, harness.Namespaced)
	e.SetLimit("limits", "api", 1)
	const spec = `
entrypoint: main
templates:
  - name: main
    synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: api}}]}
    http: {method: POST, url: "URL/hold?{{workflow.name}}"}`
	e.submit("first", spec)
	e.serve("first", true)
	first := receive(t, "the first request", e.held)
	e.submit("second", spec)
	e.WaitMessage("second", "Waiting for")

	// The reply comes while no controller runs.
	e.Controller.Kill()
	close(first.answer)
	clustertest.WaitFor(t, "the stored reply", e.Argo.WorkflowTaskSets(e.Namespace), "first", func(set *v1alpha1.WorkflowTaskSet) bool {
		return set.Status.Nodes["first"].Phase.Finished()
	})
	e.Controller.Start()
	assert.Equal(t, "first", *e.Node(e.WaitPhase("first", v1alpha1.WorkflowSucceeded), "first").Outputs.Result)

	// A stop cancels the request, and only then is the slot free.
	e.serve("second", false)
	second := receive(t, "the second request", e.held)
	e.submit("third", spec)
	e.WaitMessage("third", "Waiting for")
	e.PatchWorkflow("second", "spec: {shutdown: Stop}")
	receive(t, "the cancellation", second.cancelled)
	e.WaitPhase("second", v1alpha1.WorkflowFailed)

	// So does a deletion.
	e.serve("third", false)
	third := receive(t, "the third request", e.held)
	e.DeleteWorkflow("third")
	receive(t, "the cancellation", third.cancelled)
	e.WaitPods("no agent", func(pods []*corev1.Pod) bool { return len(pods) == 0 })
	clustertest.Wait(t, "no task set", e.Argo.WorkflowTaskSets(e.Namespace), metav1.ListOptions{}, func(sets []*v1alpha1.WorkflowTaskSet) bool { return len(sets) == 0 })
	assert.Equal(t, map[string]int{"first": 1, "second": 1, "third": 1}, e.counted())
}

func TestHTTPRepliesLargerTogetherThanOneObjectAllArrive(t *testing.T) {
	e := newAgentEnv(t, "")
	e.submit("wide", `
entrypoint: main
templates:
  - name: main
    steps:
      - - {name: large, template: get, withItems: [a, b, c], arguments: {parameters: [{name: path, value: "large?{{item}}"}]}}
        - {name: small, template: get, withSequence: {count: 100}, arguments: {parameters: [{name: path, value: "?{{item}}"}]}}
        - {name: escaped, template: get, continueOn: {failed: true}, arguments: {parameters: [{name: path, value: "large?&"}]}}
  - {name: get, inputs: {parameters: [{name: path}]}, http: {method: POST, url: "URL/{{inputs.parameters.path}}"}}`)
	e.serve("wide", false)
	workflow := e.WaitPhase("wide", v1alpha1.WorkflowSucceeded)
	var err error
	workflow.Status.Nodes, err = compressednodes.Expand(workflow.Status.CompressedNodes)
	require.NoError(t, err)
	assert.Equal(t, v1alpha1.Progress("103/104"), workflow.Status.Progress)
	assert.True(t, strings.Repeat("c", 510<<10+1) == *e.Node(workflow, "large(2:c)").Outputs.Result)
	assert.Equal(t, "the reply takes 3060 KiB as JSON, which is over the limit of 768 KiB", e.Node(workflow, "escaped").Message)
	for name, count := range e.counted() {
		assert.Equal(t, 1, count, name)
	}
}

func TestHTTPAfterAnAgentsEndOnlyWhatIsSafeIsSentAgain(t *testing.T) {
	e := newAgentEnv(t, harness.Namespaced)
	e.submit("w", `
entrypoint: main
templates:
  - name: main
    steps:
      - - {name: stored, inline: {http: {url: "URL/?stored"}}}
        - {name: get, inline: {http: {url: "URL/?get"}}}
        - {name: post, inline: {http: {method: POST, url: "URL/?post"}}}
        - {name: unsent, inline: {http: {method: POST, url: "URL/?unsent"}}}`)
	e.WaitPodOf("w")
	e.Controller.Kill()
	id := func(step string) string { return v1alpha1.NodeID("w", "w[0]."+step) }
	left := fmt.Sprintf(`{"status": {"nodes": {%q: {"phase": "Succeeded"}, %q: {"phase": "Running"}, %q: {"phase": "Running"}}}}`, id("stored"), id("get"), id("post"))
	sets := e.Argo.WorkflowTaskSets(e.Namespace)
	_, err := sets.Patch(e.Context(), "w", types.MergePatchType, []byte(left), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
	e.serve("w", true)
	clustertest.WaitFor(t, "all replies", sets, "w", func(set *v1alpha1.WorkflowTaskSet) bool {
		return set.Status.Nodes[id("get")].Phase.Finished() && set.Status.Nodes[id("unsent")].Phase.Finished()
	})
	e.Controller.Start()

	post := e.WaitNode("w", "post", v1alpha1.NodeError)
	assert.Equal(t, "the agent ended during this POST request, which may have arrived and is not sent again", post.Message)
	assert.Equal(t, map[string]int{"get": 1, "unsent": 1}, e.counted())
}

func TestHTTPIgnoresTheRepliesOfAnEarlierRun(t *testing.T) {
	e := newAgentEnv(t, harness.Namespaced)
	e.Controller.Kill()
	for name, metadata := range map[string]string{"retried": "annotations: {sluice.dev/run: '1'}", "by-argo": "labels: {workflows.argoproj.io/completed: 'true'}"} {
		e.submit(name, `{entrypoint: main, templates: [{name: main, http: {url: "URL/?{{workflow.name}}"}}]}`)
		workflow, err := e.Workflows().Get(e.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		e.Apply(fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTaskSet
metadata: {name: %[1]s, %[2]s, ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Workflow, name: %[1]s, uid: %[3]s}]}
spec: {tasks: {%[1]s: {}}}`, name, metadata, workflow.UID))
		left := fmt.Sprintf(`{"status": {"nodes": {%q: {"phase": "Failed"}}}}`, name)
		_, err = e.Argo.WorkflowTaskSets(e.Namespace).Patch(e.Context(), name, types.MergePatchType, []byte(left), metav1.PatchOptions{}, "status")
		require.NoError(t, err)
	}
	e.Controller.Start()
	for _, name := range []string{"retried", "by-argo"} {
		e.serve(name, false)
		assert.Equal(t, name, *e.Node(e.WaitPhase(name, v1alpha1.WorkflowSucceeded), name).Outputs.Result)
	}
}
