package harness

import (
	"context"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/localnode"
	"sluice.dev/sluice/internal/localcluster/simnode"
)

func (e *Env) startNode() {
	if e.options.RealPods {
		e.startLocalNode()
		return
	}
	node, err := simnode.Start(e.Context(), e.Config(), simnode.Options{Namespace: e.Namespace, Script: e.options.Script})
	require.NoError(e.t, err)
	e.t.Cleanup(node.Stop)
	e.node = node
}

// startLocalNode leaves the pods of an existing cluster to that cluster's nodes.
func (e *Env) startLocalNode() {
	if e.suite.local == nil {
		return
	}
	node, err := localnode.Start(e.Context(), e.suite.local, localnode.Options{Namespace: e.Namespace, Artifacts: true})
	require.NoError(e.t, err)
	e.t.Cleanup(node.Stop)
	e.noMounts, e.artifacts = !node.Sandboxed(), node.Store()
}

// NeedMounts skips a test whose real pods must see volumes and a private /tmp, on a machine without bubblewrap.
func (e *Env) NeedMounts() {
	e.t.Helper()
	if e.noMounts {
		e.t.Skip("this test's pods need bubblewrap")
	}
}

// Hold is a Script under which every pod runs until EndPod.
func Hold(*corev1.Pod) simnode.Outcome { return simnode.Outcome{Hold: true} }

// EndPod ends a simulated pod with an exit code.
func (e *Env) EndPod(name string, exitCode int32) {
	e.t.Helper()
	e.EndPodWith(name, simnode.Outcome{ExitCode: exitCode})
}

// EndPodWith ends a simulated pod with outputs, an eviction or the like.
func (e *Env) EndPodWith(name string, outcome simnode.Outcome) {
	e.t.Helper()
	require.NotNil(e.t, e.node, "this test's pods are real")
	require.NoError(e.t, e.node.End(e.Context(), e.Namespace, name, outcome))
}

// SetReady passes or fails the readiness probes of a simulated pod.
func (e *Env) SetReady(name string, ready bool) {
	e.t.Helper()
	require.NotNil(e.t, e.node, "this test's pods are real")
	require.NoError(e.t, e.node.SetReady(e.Context(), e.Namespace, name, ready))
}

// Logs returns what the main container of a real pod has printed.
func (e *Env) Logs(pod string) string {
	e.t.Helper()
	logs, err := e.Pods().GetLogs(pod, &corev1.PodLogOptions{Container: v1alpha1.MainContainerName}).DoRaw(e.Context())
	require.NoError(e.t, err, "%s", logs)
	return string(logs)
}

// unpinPods deletes a namespace's workflows and pods when no controller or simulated node is left to let them go.
func (e *Env) unpinPods(namespace string) {
	ctx, pods := context.Background(), e.Kube.CoreV1().Pods(namespace)
	assert.NoError(e.t, e.Argo.Workflows(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	assert.NoError(e.t, pods.DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
	list, err := pods.List(ctx, metav1.ListOptions{})
	require.NoError(e.t, err)
	for _, pod := range list.Items {
		_, err := pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		if !apierrors.IsNotFound(err) {
			assert.NoError(e.t, err)
		}
	}
}
