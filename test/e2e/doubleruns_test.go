package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/e2e/harness"
	"sluice.dev/sluice/test/internal/proxy"
)

// startBehindProxy starts the test's controller behind a proxy, with its own credentials.
func startBehindProxy(t *testing.T, e *harness.Env) *proxy.Proxy {
	const flag = "--kubeconfig="
	argument := &e.Controller.Args[slices.IndexFunc(e.Controller.Args, func(arg string) bool { return strings.HasPrefix(arg, flag) })]
	config, err := clientcmd.BuildConfigFromFlags("", strings.TrimPrefix(*argument, flag))
	require.NoError(t, err)
	between, err := proxy.Start(config)
	require.NoError(t, err)
	t.Cleanup(between.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, between.WriteKubeconfig(path, e.ControllerNamespace))
	*argument = flag + path
	e.Controller.Start()
	t.Cleanup(e.Controller.Stop)
	return between
}

// While one kind's watch lags, steps end and their pods are collected. Old copies then reach the controller.
func TestALaggingViewRepeatsNoStepAndLosesNoOutput(t *testing.T) {
	t.Parallel()
	var (
		mu   sync.Mutex
		runs = map[string]int{}
	)
	e := harness.New(t, harness.Options{Mode: harness.Namespaced, Stopped: true, Script: func(pod *corev1.Pod) simnode.Outcome {
		mu.Lock()
		defer mu.Unlock()
		runs[pod.Name]++
		return simnode.Annotated(pod)
	}})
	between := startBehindProxy(t, e)

	for _, resource := range []string{v1alpha1.ResourceWorkflows, "pods", v1alpha1.ResourceWorkflowTaskResults} {
		e.SubmitAs(resource, `
entrypoint: main
podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s}
templates:
  - name: main
    steps:
      - - {name: first, template: held}
      - - {name: second, template: quick, when: "{{steps.first.outputs.result}} == kept"}
      - - {name: third, template: quick}
  - {name: held, container: {image: tool, command: [work]}, metadata: {annotations: {sim.sluice.dev/hold: "true"}}}
  - {name: quick, container: {image: tool}}`)
		first, lagged := e.WaitPodOf(resource), between.Hits()["watch lagged"]
		between.LagWatches(resource, 2*time.Second)
		e.EndPodWith(first.Name, simnode.Outcome{Result: new("kept")})
		final := e.WaitPhase(resource, v1alpha1.WorkflowSucceeded)
		assert.Equal(t, v1alpha1.NodeSucceeded, e.Node(final, "second").Phase)

		// A watch keeps its order, so by the end of this workflow every old copy has arrived.
		e.WaitPhase(e.Submit(podsOneStep+"podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s}"), v1alpha1.WorkflowSucceeded)
		e.WaitPods("no pod", func(pods []*corev1.Pod) bool { return len(pods) == 0 })
		assert.Greater(t, between.Hits()["watch lagged"], lagged)
		now, err := e.Workflows().Get(t.Context(), resource, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, final.Status, now.Status)
	}
	mu.Lock()
	defer mu.Unlock()
	assert.Len(t, runs, 3*4)
	for pod, count := range runs {
		assert.Equal(t, 1, count, pod)
	}
}
