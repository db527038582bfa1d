package controller

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/simnode"
)

// fixture runs controllers inside the test's process, where their requests and their lease can be tampered with.
type fixture struct {
	*localcluster.Cluster

	t         *testing.T
	namespace string
	node      *simnode.Node
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Cluster: clustertest.Shared(t), t: t, namespace: clustertest.Namespace(t)}
	var err error
	f.node, err = simnode.Start(t.Context(), f.Config(), simnode.Options{Namespace: f.namespace})
	require.NoError(t, err)
	t.Cleanup(f.node.Stop)
	return f
}

// intercept stands in for the transport. It calls send to pass the request on.
type intercept func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error)

type interceptor struct {
	next      http.RoundTripper
	intercept intercept
}

func (i interceptor) RoundTrip(request *http.Request) (*http.Response, error) {
	return i.intercept(request, func() (*http.Response, error) { return i.next.RoundTrip(request) })
}

func (f *fixture) options(tamper intercept) Options {
	config := f.Config()
	if tamper != nil {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return interceptor{next, tamper} })
	}
	log := logrus.New()
	log.SetOutput(io.Discard)
	return Options{REST: config, Namespace: f.namespace, ManagedNamespaces: []string{f.namespace}, Log: logrus.NewEntry(log)}
}

// run starts a controller, and returns what stops it and requires a clean end.
func (f *fixture) run(options Options) (stop func()) {
	c, err := New(options)
	require.NoError(f.t, err)
	ctx, cancel := context.WithCancel(f.t.Context())
	ended := make(chan error, 1)
	go func() { ended <- c.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(f.t, <-ended)
	})
	f.t.Cleanup(stop)
	receive(f.t, c.Started(), "the controller to start")
	return stop
}

func receive[T any](t *testing.T, from <-chan T, what string) (value T) {
	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Deadline)
	defer cancel()
	select {
	case value = <-from:
	case <-ctx.Done():
		require.FailNow(t, "gave up waiting for "+what)
	}
	return value
}

func (f *fixture) apply(manifest string) {
	_, err := f.Apply(f.t.Context(), f.namespace, []byte(manifest))
	require.NoError(f.t, err)
}

func (f *fixture) configure(key, value string) {
	f.apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: workflow-controller-configmap}, data: {%s: %q}}", key, value))
}

// submit makes a one-pod workflow. The pod's annotations steer the simulated node, and more adds to the spec.
func (f *fixture) submit(name, annotations, more string) {
	f.apply(fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: %s}, spec: {entrypoint: main,
		templates: [{name: main, metadata: {annotations: {%s}}, container: {image: image, command: ["true"]}}], %s}}`,
		name, annotations, more))
}

func (f *fixture) waitPhase(name string, phase v1alpha1.WorkflowPhase) *v1alpha1.Workflow {
	return clustertest.WaitFor(f.t, "phase "+string(phase), f.Argo.Workflows(f.namespace), name,
		func(wf *v1alpha1.Workflow) bool { return wf.Status.Phase == phase })
}

func (f *fixture) waitPod(name, what string, done func(*corev1.Pod) bool) *corev1.Pod {
	return clustertest.WaitFor(f.t, what, f.Kube.CoreV1().Pods(f.namespace), name, done)
}

func (f *fixture) podNames() []string {
	pods, err := f.Kube.CoreV1().Pods(f.namespace).List(f.t.Context(), metav1.ListOptions{})
	require.NoError(f.t, err)
	var names []string
	for _, pod := range pods.Items {
		names = append(names, pod.Name)
	}
	return names
}

func (f *fixture) endPod(name string) {
	require.NoError(f.t, f.node.End(f.t.Context(), f.namespace, name, simnode.Outcome{}))
}

func isRunning(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }

func writes(request *http.Request, workflow string) bool {
	return request.Method == http.MethodPut && strings.HasSuffix(request.URL.Path, "/workflows/"+workflow)
}
