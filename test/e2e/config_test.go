package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/e2e/harness"
)

const postponedMessage = "too many workflows are already running"

func TestConfigSteersParallelismFromTheFirstWorkflowOn(t *testing.T) {
	t.Parallel()
	const rest = "\nworkflowDefaults: {spec: {podMetadata: {labels: {rev: one}}}}"
	e := harness.New(t, harness.Options{Mode: harness.Managed, Config: "parallelism: 2" + rest, Stopped: true, Script: harness.Hold})
	for range 7 {
		e.Submit(probeSpec)
	}
	expectRunning := func(count int) {
		t.Helper()
		e.WaitWorkflows(fmt.Sprintf("%d running and the rest postponed", count), func(workflows []*v1alpha1.Workflow) bool {
			running, postponed := 0, 0
			for _, workflow := range workflows {
				if workflow.Status.Phase == v1alpha1.WorkflowRunning {
					running++
				} else if strings.Contains(workflow.Status.Message, postponedMessage) {
					postponed++
				}
			}
			return running == count && running+postponed == len(workflows)
		})
		for _, pod := range e.WaitRunning(count) {
			assert.Equal(t, "one", pod.Labels["rev"])
		}
	}
	e.Controller.Start()
	expectRunning(2)

	e.SetConfig("parallelism: 5" + rest)
	expectRunning(5)

	for broken, want := range map[string]string{"parallelism: [9": "not valid YAML", "paralellism: 9": `did you mean "parallelism"?`} {
		e.SetConfig(broken)
		assert.Equal(t, corev1.EventTypeWarning, e.WaitEvent(e.ControllerNamespace, "ConfigRefused", want).Type)
	}
	assert.Contains(t, e.Controller.Metrics(), "sluice_config_rejected_total 2\n")
	e.DeleteConfig()
	e.Controller.WaitLog("ConfigMap deleted")
	e.WaitMessage(e.Submit(probeSpec), postponedMessage)
	expectRunning(5)

	e.SetConfig("namespaceParallelism: 6" + rest)
	expectRunning(6)
}

func TestConfigInvalidAtStartRunsNothingUntilMended(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Namespaced, Config: "parallelism: two", Stopped: true, Script: harness.Hold})
	name := e.Submit(probeSpec)
	e.Controller.Launch()
	e.WaitEvent(e.ControllerNamespace, "ConfigRefused", "nothing runs until there is a valid one")
	status, body := e.Controller.Probe("/readyz")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.Contains(t, body, "data.config.parallelism")
	status, _ = e.Controller.Probe("/healthz")
	assert.Equal(t, http.StatusOK, status)
	status, _ = e.Controller.Probe("/debug/pprof/")
	assert.Equal(t, http.StatusNotFound, status)

	e.SetConfig("workflowDefaults: " + revisionDefaults("mended"))
	assert.Equal(t, "mended", e.WaitPodOf(name).Labels["rev"])
	e.Controller.WaitReady()
}

func TestConfigEditsUnderLoadNeverMix(t *testing.T) {
	t.Parallel()
	version := func(n int) string {
		return fmt.Sprintf("workflowDefaults: %s\nmainContainer: {env: [{name: A, value: v%d}, {name: B, value: v%[2]d}]}",
			revisionDefaults(fmt.Sprint("v", n)), n)
	}
	e := harness.New(t, harness.Options{Mode: harness.Namespaced, Config: version(0)})
	const count = 25
	for n := 1; n <= count; n++ {
		e.Submit(probeSpec)
		e.SetConfig(version(n))
	}
	e.WaitWorkflows("all to succeed", func(workflows []*v1alpha1.Workflow) bool {
		for _, workflow := range workflows {
			if workflow.Status.Phase != v1alpha1.WorkflowSucceeded {
				return false
			}
		}
		return true
	})
	for _, pod := range e.WaitPods("every pod", func(pods []*corev1.Pod) bool { return len(pods) == count }) {
		values := map[string]string{}
		for _, variable := range pod.Spec.Containers[0].Env {
			values[variable.Name] = variable.Value
		}
		require.NotEmpty(t, values["A"])
		assert.Equal(t, values["A"], values["B"], pod.Name)
		assert.NotEmpty(t, pod.Labels["rev"], pod.Name)
	}
}

func TestConfigAbsentAtStartThenNamesAnInstance(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Namespaced, Script: harness.Hold})
	blue := *e
	blue.InstanceID = "blue"
	theirs := blue.Submit(probeSpec)
	probePod(e)
	assert.Empty(t, podsOfWorkflow(t, e, theirs))

	e.SetConfig("instanceID: blue")
	assert.Equal(t, "blue", e.WaitPodOf(theirs).Labels[v1alpha1.LabelInstanceID])
	e.Controller.WaitLog("Leading", "workflow-controller-blue")
}

func TestJSONLogsNameTheWorkflowAndNoValue(t *testing.T) {
	t.Parallel()
	const secret = "s3cr3t"
	e := harness.New(t, harness.Options{
		Mode: harness.Namespaced, Args: []string{"--loglevel=debug", "--gloglevel=10"}, Env: []string{"DEFAULT_REQUEUE_TIME=1s"},
		Config: "workflowDefaults: {spec: {arguments: {parameters: [{name: d, value: " + secret + "}]}}}",
	})
	setParameter(e, secret)
	good := e.Submit(parameterSpec(asInput, ""))
	e.WaitPhase(good, v1alpha1.WorkflowSucceeded)
	for _, step := range []string{`when: "{{workflow.parameters.d}} =="`, `withParam: "{{workflow.parameters.d}}"`} {
		bad := e.Submit(probeSpec + "  - {name: steps, steps: [[{name: a, template: main, " + step + "}]]}\nonExit: steps")
		e.WaitWorkflow(bad, "its end", func(w *v1alpha1.Workflow) bool { return w.Status.Phase.Completed() })
	}
	e.SetConfig("workflowDefaults: {spec: {arguments: {parameters: [{name: d, value: " + secret + ", enum: [other]}, {name: d}]}}}")
	e.Controller.WaitLog("Config refused")
	e.Controller.Stop()

	log := e.Controller.Log()
	assert.Contains(t, log, "DEFAULT_REQUEUE_TIME has no effect")
	named := false
	for line := range strings.Lines(log) {
		var fields map[string]any
		require.NoError(t, json.Unmarshal([]byte(line), &fields), line)
		assert.NotContains(t, line, secret)
		named = named || fields["namespace"] == e.Namespace && fields["workflow"] == good
	}
	assert.True(t, named, "no line carries the namespace and the workflow")
}
