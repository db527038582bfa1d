package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/e2e/harness"
)

// kubeletSleep is a container that runs until it is stopped.
const kubeletSleep = `container: {image: "busybox:1.37", command: [sleep, "3600"]}`

// kubeletHolder is a workflow that takes the semaphore, and keeps it until it is stopped.
const kubeletHolder = `
entrypoint: main
synchronization: ` + lockDB + `
templates: [{name: main, ` + kubeletSleep + `}]
`

// queueOnLimit submits workflows one by one, each once the controller has taken up the one before.
func queueOnLimit(e *harness.Env, spec string, names ...string) {
	for _, name := range names {
		e.SubmitAs(name, spec)
		e.WaitWorkflow(name, "a first pass", func(w *v1alpha1.Workflow) bool { return w.Status.Phase != "" })
	}
}

func terminateWorkflow(e *harness.Env, name string) {
	e.PatchWorkflow(name, "spec: {shutdown: Terminate}")
}

// The story of the README and of `make demo`.
func TestKubeletLimitsAndConfigChangeWithoutARestart(t *testing.T) {
	e := lockEnv{harness.OnKubelet(t, harness.Options{Mode: harness.Managed, Config: "workflowDefaults: " + revisionDefaults("one")}), t}
	instances, peak := e.Controller.Instances(), e.peak()
	e.SetLimit("limits", "db", 1)
	queueOnLimit(e.Env, kubeletHolder, "a", "b", "c")
	e.runs("a")
	e.waits("Waiting for", "b", "c")

	e.SetLimit("limits", "db", 2)
	e.runs("a", "b")

	e.SetConfig("workflowDefaults: " + revisionDefaults("two"))
	e.WaitEvent(e.ControllerNamespace, "ConfigApplied", "generation 2")
	e.SetConfig("workflowDefaults: [")
	e.WaitEvent(e.ControllerNamespace, "ConfigRefused", "not valid YAML")
	queueOnLimit(e.Env, kubeletHolder, "d")

	terminateWorkflow(e.Env, "a")
	e.runs("b", "c")
	terminateWorkflow(e.Env, "b")
	pods := e.runs("c", "d")
	assert.Equal(t, []string{"one", "two"}, []string{pods[0].Labels["rev"], pods[1].Labels["rev"]})
	assert.Equal(t, 2, peak())
	assert.Equal(t, instances, e.Controller.Instances(), "the controller was restarted")
}

func TestKubeletLocksOutliveTheLeader(t *testing.T) {
	e := lockEnv{harness.OnKubelet(t, harness.Options{Mode: harness.Managed}), t}
	instances, peak := e.Controller.Instances(), e.peak()
	e.SetLimit("limits", "db", 1)
	queueOnLimit(e.Env, kubeletHolder, "a", "b", "c")
	holder := e.runs("a")[0]

	e.Controller.ReplaceLeader()
	queueOnLimit(e.Env, kubeletHolder, "d")
	e.waits("Waiting for", "b", "c", "d")
	assert.Equal(t, holder.UID, e.runs("a")[0].UID)

	terminateWorkflow(e.Env, "a")
	e.runs("b")
	assert.Equal(t, corev1.PodFailed, podsOfWorkflow(t, e.Env, "a")[0].Status.Phase)
	assert.Equal(t, 1, peak())
	assert.NotEqual(t, instances, e.Controller.Instances())
}
