package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/e2e/harness"
)

const holdsTheMutex = "synchronization: {mutexes: [{name: m}]}\n"

const nextInLine = holdsTheMutex + `entrypoint: main
templates: [{name: main, suspend: {duration: "0"}}]`

func TestAWorkflowThatNeverStopsComputingCanBeEndedAndFreesItsMutex(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{})
	const hog = holdsTheMutex + `
entrypoint: main
templates:
- name: main
  steps: [[{name: a, template: stay, withSequence: {count: 50000}, when: "{{=len(filter(1..50000, # == asInt(item))) < 0}}"}]]
- {name: stay, suspend: {}}`
	computes := func(wf *v1alpha1.Workflow) bool { return len(wf.Status.Nodes) > 3 }
	for _, end := range []func(name string){e.DeleteWorkflow, func(name string) { e.PatchWorkflow(name, `{spec: {shutdown: Terminate}}`) }} {
		name := e.Submit(hog)
		e.WaitWorkflow(name, "its progress to be stored", computes)
		waiter := e.Submit(nextInLine)
		e.WaitPhase(waiter, v1alpha1.WorkflowPending)
		end(name)
		e.WaitPhase(waiter, v1alpha1.WorkflowSucceeded)
	}
}

func TestOutputsThatOutgrowTheirReportOnceEscapedEndTheStep(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{RealPods: true})
	e.NeedMounts()
	name := e.Submit(holdsTheMutex + `
entrypoint: main
templates:
- name: main
  container: {image: busybox, command: [sh, -c, 'head -c 250000 /dev/zero | tr "\0" "<" > /tmp/o']}
  outputs: {parameters: [{name: a, valueFrom: {path: /tmp/o}}, {name: b, valueFrom: {path: /tmp/o}}]}`)
	wf := e.WaitWorkflow(name, "its end", func(wf *v1alpha1.Workflow) bool { return wf.Status.Phase.Completed() })
	assert.Regexp(t, `\d+.* limit`, wf.Status.Message)
	e.WaitPhase(e.Submit(nextInLine), v1alpha1.WorkflowSucceeded)
}

func TestAMistypedPatchIsWarnedOfAndDestroysNothing(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Script: harness.Hold})
	name := e.Submit(holdsTheMutex + `
entrypoint: main
onExit: clean-up
templates:
- {name: main, container: {image: busybox, command: ["true"]}}
- {name: clean-up, suspend: {duration: "0"}}`)
	pod := e.WaitRunning(1)[0]
	waiter := e.Submit(nextInLine)
	e.WaitPhase(waiter, v1alpha1.WorkflowPending)

	// The typed client could not read the reply.
	_, err := e.Dynamic.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.ResourceWorkflows)).Namespace(e.Namespace).
		Patch(e.Context(), name, types.MergePatchType, []byte(`{"spec": {"priority": "9"}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	e.PatchWorkflow(waiter, `{spec: {priorty: 9}}`)
	e.WaitEvent(e.Namespace, "SpecWarning", "spec.priority: expected a whole number")
	e.WaitEvent(e.Namespace, "SpecWarning", `did you mean "priority"?`)
	e.PatchWorkflow(name, `{spec: {priority: 9}}`)

	e.EndPod(pod.Name, 0)
	wf := e.WaitPhase(name, v1alpha1.WorkflowSucceeded)
	assert.Equal(t, v1alpha1.NodeSucceeded, e.Node(wf, name+".onExit").Phase)
	e.WaitPhase(waiter, v1alpha1.WorkflowSucceeded)
}
