package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/e2e/harness"
)

func TestLanguageExamples(t *testing.T) {
	t.Parallel()
	for _, example := range []struct{ file, step, log string }{
		{"hello.yaml", "[1].shout", "HELLO, WORLD"},
		{"map-reduce.yaml", ".total", "the squares add up to 30"},
		{"retry-and-exit-handler.yaml", ".onExit", "ended as Succeeded"},
		{"shared-template.yaml", "[1].long", "a long text"},
	} {
		t.Run(example.file, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t, harness.Options{RealPods: true})
			e.NeedMounts()
			manifest, err := os.ReadFile(filepath.Join("..", "..", "examples", example.file))
			require.NoError(t, err)

			wf := e.WaitPhase(e.Apply(string(manifest)), v1alpha1.WorkflowSucceeded)

			node := wf.Status.Nodes[v1alpha1.NodeID(wf.Name, wf.Name+example.step)]
			require.NotNil(t, node)
			assert.Contains(t, e.Logs(wf.PodName(node)), example.log)
		})
	}
}

func TestLanguagePassesTextThroughALoopAResultAndAPatch(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{RealPods: true})
	e.NeedMounts()
	const text = "\"}], \"hostPID\": true\n\t{{ .Values.name }} \\n é"
	quoted, err := json.Marshal(text)
	require.NoError(t, err)

	name := e.Submit(`
entrypoint: main
arguments: {parameters: [{name: text, value: ` + string(quoted) + `}]}
templates:
- name: main
  steps:
  - - name: first
      template: print
      withItems: ["{{workflow.parameters.text}}"]
      arguments: {parameters: [{name: text, value: "{{item}}"}]}
  - - name: second
      template: print
      arguments: {parameters: [{name: text, value: "{{=fromJSON(steps.first.outputs.result)[0]}}"}]}
- name: print
  inputs: {parameters: [{name: text}]}
  podSpecPatch: '{"containers": [{"name": "main", "env": [{"name": "TEXT", "value": "{{inputs.parameters.text}}"}]}]}'
  container: {image: busybox, command: [sh, -c, 'printf %s "$TEXT"']}`)

	wf := e.WaitPhase(name, v1alpha1.WorkflowSucceeded)
	assert.Equal(t, text, e.Logs(wf.PodName(e.Node(wf, "second"))))
}

func TestLanguageWakesForItsTimers(t *testing.T) {
	t.Parallel()
	e := harness.Shared(t)

	name := e.Submit(`
entrypoint: main
templates:
- name: main
  dag:
    tasks:
    - {name: nap, template: nap}
    - {name: stuck, template: stuck, depends: nap}
    - {name: mend, template: mend, depends: stuck.Failed}
- {name: nap, suspend: {duration: 1s}}
- name: stuck
  pendingTimeout: 1s
  metadata: {annotations: {sim.sluice.dev/pending: ImagePullBackOff}}
  container: {image: x, command: [x]}
- {name: mend, container: {image: x, command: [x]}}`)

	wf := e.WaitPhase(name, v1alpha1.WorkflowSucceeded)
	assert.Equal(t, v1alpha1.NodeFailed, e.Node(wf, "stuck").Phase)
	assert.Equal(t, "timeout", e.Node(wf, "stuck").Message)
}

func TestLanguageGoesOnAfterARestartInARecursion(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Mode: harness.Namespaced, Script: harness.Hold})
	name := e.Submit(`
entrypoint: count
templates:
- name: count
  inputs: {parameters: [{name: left, default: "2"}]}
  steps:
  - - {name: work, template: work}
  - - name: again
      template: count
      when: "{{inputs.parameters.left}} > 0"
      arguments: {parameters: [{name: left, value: "{{=asInt(inputs.parameters.left) - 1}}"}]}
- {name: work, container: {image: x, command: [x]}}`)

	e.EndPod(e.WaitPodOf(name).Name, 0)
	second := e.WaitPodOf(name)
	e.Controller.Kill()
	e.EndPod(second.Name, 0)
	e.Controller.Start()
	e.EndPod(e.WaitPodOf(name).Name, 0)

	assert.Equal(t, v1alpha1.Progress("3/3"), e.WaitPhase(name, v1alpha1.WorkflowSucceeded).Status.Progress)
}
