package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/internal/localcluster/podlife"
	"sluice.dev/sluice/test/e2e/harness"
)

// meshedByArgo is a workflow that holds a mutex, and whose pod has Argo's wait container and an injected proxy.
const meshedByArgo = `# In the form of a record.
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: meshed, labels: {workflows.argoproj.io/phase: Running, workflows.argoproj.io/completed: "false"}}
spec: ` + meshedSpec + `
status:
  phase: Running
  startedAt: "2025-01-01T00:00:00Z"
  synchronization: {mutex: {holding: [{mutex: recorded/Mutex/release, holder: recorded/meshed}]}}
  nodes:
    meshed: {id: meshed, name: meshed, displayName: meshed, type: Pod, phase: Running, templateName: main, templateScope: local/meshed}
---
apiVersion: v1
kind: Pod
metadata:
  name: meshed
  labels: {workflows.argoproj.io/workflow: meshed, workflows.argoproj.io/completed: "false"}
  annotations: {workflows.argoproj.io/node-id: meshed, workflows.argoproj.io/node-name: meshed, sim.sluice.dev/hold: "true"}
spec:
  restartPolicy: Never
  containers: [{name: wait, image: tool}, {name: main, image: tool}, {name: proxy, image: tool}]
`

const meshedSpec = `{entrypoint: main, synchronization: {mutexes: [{name: release}]}, templates: [{name: main, container: {image: tool, command: [run]}}]}`

func TestASidecarThatArgoWouldHaveStoppedIsStopped(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Namespaced, Stopped: true})
	restoreRecord(t, e, meshedByArgo)
	exit := func(container string) {
		pod := e.WaitPodOf("meshed")
		for i, status := range pod.Status.ContainerStatuses {
			if status.Name == container {
				pod.Status.ContainerStatuses[i].State = podlife.Exited(time.Now(), 0, "")
			}
		}
		_, err := e.Pods().UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
		require.NoError(t, err)
	}
	exit("main")
	e.Controller.Start()
	e.SubmitAs("next", meshedSpec)
	e.WaitMessage("next", "release")
	pod := e.WaitPodOf("meshed")
	assert.True(t, pod.Spec.ActiveDeadlineSeconds == nil && pod.DeletionTimestamp == nil, "the wait container is still saving outputs")

	exit("wait")
	e.WaitPhase("meshed", v1alpha1.WorkflowSucceeded)
	e.WaitPhase("next", v1alpha1.WorkflowSucceeded)
	e.WaitRunning(0)
}

func removeFinalizers(t *testing.T, e *harness.Env, flags ...string) string {
	t.Helper()
	output, code := runSluice(t, "", append([]string{"remove-finalizers", "--kubeconfig", e.Kubeconfig, "-n", e.Namespace}, flags...)...)
	require.Zero(t, code, output)
	return output
}

func TestOneCommandFreesThePodsOfAControllerThatIsGone(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Namespaced, Script: harness.Hold})
	e.SubmitAs("running", oneStepSpec)
	e.WaitRunning(1)
	e.Controller.Stop()
	e.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: shared, finalizers: [example.com/audit, workflows.argoproj.io/status]},
		spec: {containers: [{name: main, image: tool}]}}`)
	elsewhere := e.NewNamespace()
	elsewhere.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: spared, finalizers: [workflows.argoproj.io/status]},
		spec: {containers: [{name: main, image: tool}]}}`)
	// This is what the deletion of a namespace does to its pods.
	require.NoError(t, e.Pods().DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	e.WaitRunning(0)

	assert.Contains(t, removeFinalizers(t, e, "--dry-run"), "/running: would remove")
	assert.Contains(t, removeFinalizers(t, e), "/running: removed")
	left := e.WaitPods("one to go", func(pods []*corev1.Pod) bool { return len(pods) == 1 })
	assert.Equal(t, []string{"example.com/audit"}, left[0].Finalizers)
	assert.Equal(t, "No finalizer to remove.\n", removeFinalizers(t, e))
	assert.NotEmpty(t, clustertest.WaitFor(t, "the pod", elsewhere.Pods(), "spared", func(*corev1.Pod) bool { return true }).Finalizers)

	output, code := runSluice(t, "", "remove-finalizers", "--kubeconfig", e.Kubeconfig, "-n", "")
	assert.Equal(t, 2, code)
	assert.Contains(t, output, "pass either --namespace NAME or --all-namespaces")
}
