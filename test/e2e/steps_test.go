package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

// These tests really run the pods of resource, data, http and plugin steps.

func needPython(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("the examples' servers need python3")
	}
}

func stepExample(t *testing.T, kind string) string {
	return filepath.Join(harness.Root(t), "examples", "steps", kind+".yaml")
}

func TestStepExamplesRun(t *testing.T) {
	needPython(t)
	outputsEnv(t)
	output, code := runSluice(t, "", "run", stepExample(t, "resource"), stepExample(t, "data"), stepExample(t, "http"), stepExample(t, "plugin"))
	require.Zero(t, code, output)
	for _, want := range []string{`finished: ["north-`, "3 rows", "5 rows", "prices: [3,4,5,6,7,8]", " lifts off"} {
		assert.Contains(t, output, want)
	}
}

func TestResourceHoldsItsSlotUntilItsConditionAcrossARestart(t *testing.T) {
	e := newArtifactsEnv(t, harness.Options{Mode: harness.Namespaced})
	grantDefaultAccount(e.Env, "", "configmaps", "create, get, watch")
	e.SetLimit("limits", "jobs", 1)
	name := e.Submit(`
entrypoint: main
templates:
  - name: main
    steps: [[{name: job, template: job, withItems: [a, b], arguments: {parameters: [{name: name, value: "{{item}}"}]}}]]
  - name: job
    synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: jobs}}]}
    inputs:
      parameters: [{name: name}]
      artifacts:
        - {name: manifest, path: /tmp/job.yaml, raw: {data: "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{inputs.parameters.name}} }}"}}
    resource: {action: create, manifestFrom: {artifact: {name: manifest}}, successCondition: data.state == done, failureCondition: data.state == lost}
    outputs: {parameters: [{name: state, valueFrom: {jqFilter: .data.state}}]}`)
	configMaps := e.Kube.CoreV1().ConfigMaps(e.Namespace)
	clustertest.WaitFor(t, "the first object", configMaps, "a", func(*corev1.ConfigMap) bool { return true })
	e.Controller.Restart()
	assert.Contains(t, e.WaitNode(name, "job(1:b)", v1alpha1.NodePending).Message, "Waiting for")

	e.SetConfigMap("a", "", map[string]string{"state": "done"})
	assert.Equal(t, "done", e.WaitNode(name, "job(0:a)", v1alpha1.NodeSucceeded).Outputs.Parameters[0].Value.String())
	clustertest.WaitFor(t, "the second object", configMaps, "b", func(*corev1.ConfigMap) bool { return true })
	e.SetConfigMap("b", "", map[string]string{"state": "lost"})
	assert.Contains(t, e.WaitNode(name, "job(1:b)", v1alpha1.NodeFailed).Message, "failure condition 'data.state==lost' evaluated true")
}

func TestDataListsAWholeBucketAndNamesWhatIsMissing(t *testing.T) {
	e := newArtifactsEnv(t, harness.Options{})
	e.put("a/main.log", "")
	e.put("ab/other.txt", "")
	workflow := e.WaitPhase(e.Submit(fmt.Sprintf(`
entrypoint: main
templates:
  - name: main
    dag:
      failFast: false
      tasks:
        - {name: all, inline: {data: {source: {artifactPaths: {s3: {bucket: %s}}}}}}
        - {name: missing, inline: {data: {source: {artifactPaths: {name: logs, s3: {key: nowhere}}}}}}
        - {name: wrong, inline: {data: {source: {artifactPaths: {s3: {key: a}}}, transformation: [{expression: "data[1]"}]}}}`,
		e.store.Repository().S3.Bucket)), v1alpha1.WorkflowFailed)
	assert.Equal(t, `["a/main.log","ab/other.txt"]`, *e.Node(workflow, "all").Outputs.Result)
	assert.Regexp(t, `artifact "logs": list s3://.*/nowhere`, e.Node(workflow, "missing").Message)
	assert.Contains(t, e.Node(workflow, "wrong").Message, "data.transformation[0]: ")
}

func TestPluginsComeFromConfigMapsAndABadEditHarmsNothing(t *testing.T) {
	needPython(t)
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Managed, RealPods: true, Env: []string{"ARGO_EXECUTOR_PLUGINS=true"}})
	e.NeedMounts()
	example, err := os.ReadFile(stepExample(t, "plugin"))
	require.NoError(t, err)
	plugin, workflow, _ := strings.Cut(string(example), "\n---\n")
	// It says whether it can see the workflow's token.
	plugin = strings.Replace(plugin, `job["name"] + " lifts off"`, `"shared " + str(__import__("os").path.exists("/var/run/secrets/kubernetes.io/serviceaccount/token"))`, 1)
	said := func(name string) string {
		return e.WaitNode(name, "count", v1alpha1.NodeSucceeded).Outputs.Parameters[0].Value.String()
	}

	first := e.Apply(workflow)
	e.WaitMessage(first, "Waiting for a plugin")
	_, err = e.Client.Apply(e.Context(), e.ControllerNamespace, []byte(plugin))
	require.NoError(t, err)
	assert.Equal(t, "shared False", said(first))

	// The namespace's own wins, and stays after an edit that breaks it.
	e.Apply(strings.Replace(plugin, "shared ", "own ", 1))
	e.Apply(strings.Replace(strings.Replace(plugin, "countdown-executor", "broken-executor", 1), "ports:", "port:", 1))
	e.WaitEvent(e.Namespace, "ConfigRefused", `unknown field "port"`)
	e.Apply(strings.Replace(plugin, "image:", "imag:", 1))
	e.WaitEvent(e.Namespace, "ConfigRefused", `unknown field "imag"`)
	assert.Equal(t, "own False", said(e.Apply(workflow)))

	awaitLastGood(t, e, v1alpha1.ConfigMapTypeExecutorPlugin, "own ")
	e.Controller.Restart()
	assert.Equal(t, "own False", said(e.Apply(workflow)))
	e.Apply(plugin)
	awaitLastGood(t, e, v1alpha1.ConfigMapTypeExecutorPlugin)
}

func TestAnAgentWithoutItsRoleSaysSo(t *testing.T) {
	e := outputsEnv(t)
	require.NoError(t, e.CreateServiceAccount(e.Context(), e.Namespace, "bare"))
	name := e.Submit(`{entrypoint: main, serviceAccountName: bare, templates: [{name: main, http: {url: "http://never-sent.invalid"}}]}`)
	e.WaitMessage(name, "the workflow's service account needs list and watch on workflowtasksets")
}
