package simnode_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/podlife"
	"sluice.dev/sluice/internal/localcluster/simnode"
)

func TestNode(t *testing.T) {
	cluster, namespace, ctx := clustertest.Shared(t), clustertest.Namespace(t), t.Context()
	node, err := simnode.Start(ctx, cluster.Config(), simnode.Options{Namespace: namespace})
	require.NoError(t, err)
	t.Cleanup(node.Stop)
	pods := cluster.Kube.CoreV1().Pods(namespace)

	create := func(t *testing.T, script map[string]string, containers ...string) string {
		name := clustertest.Name(t)
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{v1alpha1.AnnotationNodeID: name}}}
		for key, value := range script {
			pod.Annotations[simnode.AnnotationPrefix+key] = value
		}
		for _, container := range append(containers, "main") {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: container, Image: "none"})
		}
		_, err := pods.Create(ctx, pod, metav1.CreateOptions{})
		require.NoError(t, err)
		return name
	}
	running := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }

	t.Run("a plain pod succeeds unbound", func(t *testing.T) {
		pod := clustertest.WaitFor(t, "the end", pods, create(t, map[string]string{"after": "5ms"}), podlife.Ended)
		assert.Equal(t, corev1.PodSucceeded, pod.Status.Phase)
		assert.Empty(t, pod.Spec.NodeName)
	})
	t.Run("only main takes the exit code, and outputs are reported first", func(t *testing.T) {
		name := create(t, map[string]string{"exit-code": "3", "result": "heads", "parameter.a": "1"}, "wait")
		pod := clustertest.WaitFor(t, "the end", pods, name, podlife.Ended)
		assert.Equal(t, corev1.PodFailed, pod.Status.Phase)
		assert.EqualValues(t, 0, pod.Status.ContainerStatuses[0].State.Terminated.ExitCode)
		assert.EqualValues(t, 3, pod.Status.ContainerStatuses[1].State.Terminated.ExitCode)
		result, err := cluster.Argo.WorkflowTaskResults(namespace).Get(ctx, name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, ptr.To("heads"), result.Outputs.Result)
		assert.Equal(t, "a", result.Outputs.Parameters[0].Name)
	})
	t.Run("a misspelt annotation fails the pod", func(t *testing.T) {
		pod := clustertest.WaitFor(t, "the end", pods, create(t, map[string]string{"exitcode": "3"}), podlife.Ended)
		assert.Contains(t, pod.Status.Message, "sim.sluice.dev/exitcode")
	})
	t.Run("a deadline ends a held pod", func(t *testing.T) {
		name := create(t, map[string]string{"hold": "true"})
		clustertest.WaitFor(t, "the start", pods, name, running)
		_, err := pods.Patch(ctx, name, types.MergePatchType, []byte(`{"spec":{"activeDeadlineSeconds":1}}`), metav1.PatchOptions{})
		require.NoError(t, err)
		assert.Equal(t, podlife.ReasonDeadline, clustertest.WaitFor(t, "the end", pods, name, podlife.Ended).Status.Reason)
	})
	t.Run("a lingering container outlives main until the pod is stopped", func(t *testing.T) {
		name := create(t, map[string]string{"linger": "true"}, "proxy")
		pod := clustertest.WaitFor(t, "main's end", pods, name, func(pod *corev1.Pod) bool { return podlife.StateOf(pod, "main").Terminated != nil })
		assert.True(t, running(pod))
		_, err := pods.Patch(ctx, name, types.MergePatchType, []byte(`{"spec":{"activeDeadlineSeconds":1}}`), metav1.PatchOptions{})
		require.NoError(t, err)
		pod = clustertest.WaitFor(t, "the end", pods, name, podlife.Ended)
		assert.Equal(t, []int32{0, 143}, []int32{podlife.StateOf(pod, "main").Terminated.ExitCode, podlife.StateOf(pod, "proxy").Terminated.ExitCode})
	})
	t.Run("a pod is ready when it is told to be", func(t *testing.T) {
		name := create(t, map[string]string{"hold": "true", "unready": "true"})
		pod := clustertest.WaitFor(t, "the start", pods, name, running)
		assert.False(t, podlife.Ready(pod))
		assert.NotEmpty(t, pod.Status.PodIP)
		require.NoError(t, node.SetReady(ctx, namespace, name, true))
		clustertest.WaitFor(t, "readiness", pods, name, podlife.Ready)
	})
	t.Run("a deleted pod stays until it has stopped", func(t *testing.T) {
		name := create(t, map[string]string{"hold": "true", "hold-stop": "true"})
		clustertest.WaitFor(t, "the start", pods, name, running)
		require.NoError(t, pods.Delete(ctx, name, metav1.DeleteOptions{}))
		require.NoError(t, node.End(ctx, namespace, name, simnode.Outcome{ExitCode: 137}))
		clustertest.Wait(t, "the pod to go", pods, clustertest.Named(name), func(pods []*corev1.Pod) bool { return len(pods) == 0 })
	})
}
