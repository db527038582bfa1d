package e2e

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	strictjson "sigs.k8s.io/json"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/compressednodes"
	"sluice.dev/sluice/internal/executor"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

const (
	releasedWork = "testdata/takeover/released-work.yaml"
	// leftByRelease is that work as the first release stored it. Every later release must finish it.
	leftByRelease = "testdata/takeover/left-by-release.yaml"
	// wideNodes counts the root, the groups, the skipped steps and the last step of the workflow "wide".
	wideNodes = 1 + 2 + 150 + 1

	oneStepSpec = `{entrypoint: main, templates: [{name: main, container: {image: tool, command: [run]}}]}`
)

func TestTakingOverWhatTheReleaseLeft(t *testing.T) {
	t.Parallel()
	state := string(readFile(t, leftByRelease))
	for _, format := range []string{"sluice.dev/lock-state:", "sluice.dev/holds:", "sluice/pinned-parameters:", "compressedNodes:", "lastScheduledTime:", "configmap-type: Cache"} {
		require.Contains(t, state, format)
	}
	e := harness.New(t, harness.Options{Mode: harness.Namespaced, Stopped: true})
	restoreRecord(t, e, state)
	e.SetConfigMap("settings", v1alpha1.ConfigMapTypeParameter, map[string]string{"colour": "blue"})
	e.DeleteWorkflow("deploy-1")
	held := e.WaitRunning(5)
	e.Controller.Start()

	// Waiters are served before new work, so by the end of this they would have pods.
	e.WaitPhase(e.SubmitAs("newcomer", oneStepSpec), v1alpha1.WorkflowSucceeded)
	for _, pod := range e.WaitPods("any pods", func([]*corev1.Pod) bool { return true }) {
		assert.NotContains(t, []string{"train-2", "deploy-2"}, pod.Labels[v1alpha1.LabelWorkflow], "it passed its limit")
	}
	for _, pod := range held {
		e.EndPod(pod.Name, 0)
	}

	painted := e.WaitPhase("paint", v1alpha1.WorkflowSucceeded).Status.Nodes[v1alpha1.NodeID("paint", "paint[2].paint")]
	require.NotNil(t, painted)
	assert.Equal(t, "red 42", painted.Inputs.Parameters[0].Value.String(), "the pinned value, and the cached one")
	assert.Len(t, e.WaitPhase("wide", v1alpha1.WorkflowSucceeded).Status.Nodes, wideNodes)
	schedule := clustertest.WaitFor(t, "the schedule to stop", e.Argo.CronWorkflows(e.Namespace), "nightly",
		func(c *v1alpha1.CronWorkflow) bool { return c.Status.Phase == "Stopped" })
	assert.EqualValues(t, 1, schedule.Status.Succeeded)
	assert.Len(t, e.WaitWorkflows("all to succeed", func(all []*v1alpha1.Workflow) bool {
		return !slices.ContainsFunc(all, func(w *v1alpha1.Workflow) bool { return w.Status.Phase != v1alpha1.WorkflowSucceeded })
	}), 8, "both of train, deploy-2, wide, warm, paint, newcomer and one scheduled run")
	pods := len(e.WaitPods("every pod to be let go", allLetGo))
	assert.Equal(t, 9, pods, "no step ran twice")
}

// Today's types have a field for everything that the release wrote, so nothing is lost when it is stored again.
func TestWhatTheReleaseLeftOpensWhole(t *testing.T) {
	t.Parallel()
	objects, err := localcluster.Decode(readFile(t, leftByRelease))
	require.NoError(t, err)
	opened := map[string]int{}
	for _, object := range objects {
		text, err := object.MarshalJSON()
		require.NoError(t, err)
		switch object.GetKind() {
		case v1alpha1.KindWorkflow:
			if packed := openWhole[v1alpha1.Workflow](t, text).Status.CompressedNodes; packed != "" {
				nodes, err := compressednodes.Expand(packed)
				require.NoError(t, err)
				opened["compressed nodes"] += len(nodes)
			}
		case v1alpha1.KindCronWorkflow:
			opened["scheduled runs"] += len(openWhole[v1alpha1.CronWorkflow](t, text).Status.Active)
		case "Pod":
			for _, container := range openWhole[corev1.Pod](t, text).Spec.InitContainers {
				carried := container.Env[0]
				task, err := executor.TaskFromEnvironment(func(name string) string { return map[string]string{carried.Name: carried.Value}[name] })
				require.NoError(t, err)
				written, err := base64.StdEncoding.DecodeString(carried.Value)
				require.NoError(t, err)
				read, err := json.Marshal(task)
				require.NoError(t, err)
				assert.JSONEq(t, string(written), string(read))
				opened["tasks"]++
			}
		}
	}
	assert.Equal(t, map[string]int{"compressed nodes": wideNodes, "scheduled runs": 1, "tasks": 1}, opened)
}

func openWhole[T any](t *testing.T, text []byte) (object T) {
	t.Helper()
	unknown, err := strictjson.UnmarshalStrict(text, &object)
	require.NoError(t, err)
	assert.Empty(t, unknown)
	return object
}
