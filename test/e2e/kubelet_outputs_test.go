package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/e2e/harness"
)

// kubeletRestricted meets the restricted Pod Security profile, and has a read-only root.
const kubeletRestricted = `securityContext: {runAsUser: 1234, runAsNonRoot: true, readOnlyRootFilesystem: true,
        allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}`

func TestKubeletOutputsOfAUserWithAReadOnlyRoot(t *testing.T) {
	e := harness.OnKubelet(t, harness.Options{})
	e.Apply("apiVersion: v1\nkind: Namespace\nmetadata: {name: " + e.Namespace + ", labels: {pod-security.kubernetes.io/enforce: restricted}}")
	workflow := e.WaitPhase(e.Submit(`
entrypoint: main
volumes: [{name: out, emptyDir: {}}]
templates:
  - name: main
    steps:
      - - {name: produce, template: produce}
      - - name: consume
          template: consume
          arguments: {parameters: [{name: text, value: "{{steps.produce.outputs.result}} {{steps.produce.outputs.parameters.root}}"}]}
  - name: produce
    container:
      image: busybox:1.37
      command: [sh, -c, "id -u; touch /bin/new || echo read-only > /out/root"]
      volumeMounts: [{name: out, mountPath: /out}]
      `+kubeletRestricted+`
    outputs: {parameters: [{name: root, valueFrom: {path: /out/root}}]}
  - name: consume
    inputs: {parameters: [{name: text}]}
    script:
      image: busybox:1.37
      command: [sh]
      source: echo "{{inputs.parameters.text}}"
      `+kubeletRestricted), v1alpha1.WorkflowSucceeded)
	assert.Equal(t, "1234 read-only\n", e.Logs(workflow.PodName(e.Node(workflow, "consume"))))
}

// The executor's own image has nothing but its programs.
func TestKubeletOutputsOfAnImageWithoutAShell(t *testing.T) {
	image := harness.ExecutorImage(t)
	e := harness.OnKubelet(t, harness.Options{})
	workflow := e.WaitPhase(e.Submit(`
entrypoint: main
volumes: [{name: own, downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}}]
templates:
  - name: main
    steps: [[{name: bare, template: bare}, {name: shell, template: shell, continueOn: {failed: true}}]]
    outputs: {parameters: [{name: result, valueFrom: {parameter: "{{steps.bare.outputs.result}}"}}]}
  - name: bare
    container:
      image: `+image+`
      command: [workflow-executor, version]
      volumeMounts: [{name: own, mountPath: /own}]
      `+kubeletRestricted+`
    outputs: {parameters: [{name: namespace, valueFrom: {path: /own/namespace}}]}
  - name: shell
    container: {image: `+image+`, command: [sh]}`), v1alpha1.WorkflowSucceeded)
	outputs := e.Node(workflow, "bare").Outputs
	require.NotNil(t, outputs.Result)
	assert.Regexp(t, `^workflow-executor \S+`, *outputs.Result)
	assert.Equal(t, e.Namespace, outputs.Parameters[0].Value.String())
	assert.Contains(t, e.Node(workflow, "shell").Message, "main: StartError (exit code 128)")
}

func TestKubeletArgumentBeyondTheKernelsLimit(t *testing.T) {
	e := harness.OnKubelet(t, harness.Options{})
	name := e.Submit(`
entrypoint: main
templates:
  - name: main
    container: {image: "busybox:1.37", command: [sh, -c, 'wc -c < "${0#@}"'], args: [` + strings.Repeat("x", 140000) + `]}`)
	e.WaitPhase(name, v1alpha1.WorkflowSucceeded)
	assert.Equal(t, "140000\n", e.Logs(name))
}
