package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/internal/limits"
)

const leaf = `
  - {name: leaf, inputs: {parameters: [{name: a, default: ""}]}, container: {image: x, command: [x]}}`

func TestAWorkflowPastALimitFailsInItsFirstPass(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ templates, want string }{
		"loop": {`
  - {name: main, steps: [[{name: s, template: leaf, withParam: "{{=toJson(1..50001)}}"}]]}`, "limit of 50000 items"},
		"branching recursion": {`
  - {name: main, steps: [[{name: a, template: main}, {name: b, template: main}]]}`, "Maximum recursion depth exceeded"},
		"nested loops": {`
  - {name: main, steps: [[{name: s, template: inner, withSequence: {count: "40000"}}]]}
  - {name: inner, parallelism: 1, steps: [[{name: s, template: leaf, withSequence: {count: "40000"}}]]}`, "limit of 100000 nodes"},
		"large inputs": {`
  - name: main
    steps: [[{name: s, template: leaf, withSequence: {count: "9000"}, arguments: {parameters: [{name: a, value: "` +
			strings.Repeat("x", 200_000) + `{{item}}"}]}}]]`, "limit of 64 MiB"},
		"endless instant retries": {`
  - name: main
    retryStrategy: {retryPolicy: Always}
    steps: [[{name: s, template: leaf, withParam: "{{workflow.name}}"}]]`, "limit of 100000 nodes"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, false)
			w.unchecked = true
			r := w.submit("w", "spec:\n  entrypoint: main\n  templates:"+test.templates+leaf)
			r.reconcile()
			status := r.wf.Status
			require.Contains(t, []v1alpha1.WorkflowPhase{v1alpha1.WorkflowFailed, v1alpha1.WorkflowError}, status.Phase)
			assert.Contains(t, status.Message, test.want)
			assert.Empty(t, r.started)
			assert.Less(t, len(status.Nodes), limits.Depth)
		})
	}
}

func TestStepsWhoseNamesShareAHashBothRun(t *testing.T) {
	t.Parallel()
	first, second := collidingTasks()
	for _, restarts := range []bool{false, true} {
		w := newWorld(t, restarts)
		r := w.submit("w", fmt.Sprintf(`spec:
  entrypoint: main
  templates:
  - {name: main, dag: {tasks: [{name: %s, template: leaf}, {name: %s, template: leaf}]}}`, first, second)+leaf)
		w.settle()
		w.drain()
		assert.Equal(t, v1alpha1.Progress("2/2"), r.wf.Status.Progress)
		assert.Len(t, r.started, 2)
	}
}

func collidingTasks() (string, string) {
	seen := map[string]string{}
	for i := 0; ; i++ {
		task := fmt.Sprintf("t%x", uint32(i)*2654435761)
		id := v1alpha1.NodeID("w", "w."+task)
		if other, found := seen[id]; found {
			return other, task
		}
		seen[id] = task
	}
}

func TestAMalformedWorkflowFails(t *testing.T) {
	t.Parallel()
	r := newWorld(t, false).submit("w", "spec: {}")
	r.patch("spec: {parallelism: two}")
	r.settle()
	assert.Equal(t, v1alpha1.WorkflowFailed, r.wf.Status.Phase)
	assert.Regexp(t, "^invalid spec: spec.parallelism: ", r.wf.Status.Message)
}

func TestAFinishedWorkflowGetsItsLabelsBackAndRunsNothing(t *testing.T) {
	t.Parallel()
	r := newWorld(t, false).submit("w", fanOut(1, "mutexes: [{name: m}]")+"\nstatus: {phase: Failed}")
	before := r.wf.Status
	r.settle()
	assert.Equal(t, map[string]string{v1alpha1.LabelPhase: "Failed", v1alpha1.LabelCompleted: "true"}, r.wf.Labels)
	assert.Equal(t, before, r.wf.Status)
	assert.Empty(t, r.started)
}

func TestFailEndsEveryNodeAndClearsTheLocks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	r := w.submit("w", fanOut(3, "mutexes: [{name: m}]"))
	w.settle()
	require.NotNil(t, r.wf.Status.Synchronization)
	before := compact(r.wf)

	failed := engine.Fail(r.wf, w.now, "too large")

	assert.Equal(t, before, compact(r.wf))
	assert.Equal(t, "true", failed.Labels[v1alpha1.LabelCompleted])
	assert.Nil(t, failed.Status.Synchronization)
	require.Len(t, failed.Status.Nodes, 5)
	for _, node := range failed.Status.Nodes {
		assert.Equal(t, v1alpha1.NodeError, node.Phase)
		assert.Nil(t, node.SynchronizationStatus)
	}
}

func TestOnlyAVersionThatNothingWaitsOnIsDeferrable(t *testing.T) {
	t.Parallel()
	w := newWorld(t, false)
	r := w.submit("w", fanOut(2, "mutexes: [{name: m}]"))
	w.settle()
	holder := v1alpha1.NodeID("w", "w[0].s(0:0)")

	r.changePod("pod", holder, nil, "status: {phase: Running}")
	r.reconcile()
	assert.True(t, r.plan.Deferrable)
	r.end(holder, nil)
	r.reconcile()
	assert.False(t, r.plan.Deferrable)
}

func fanOut(steps int, locks string) string {
	return fmt.Sprintf(`spec:
  entrypoint: main
  templates:
  - name: main
    steps: [[{name: s, template: step, withSequence: {count: "%d"}, arguments: {parameters: [{name: i, value: "{{item}}"}]}}]]
  - name: step
    inputs: {parameters: [{name: i}]}
    synchronization: {%s}
    container: {image: x, command: [x], args: ["{{inputs.parameters.i}}"]}`, steps, locks)
}

func TestOffloadDoublesTheLimitOnALoop(t *testing.T) {
	t.Parallel()
	for steps, want := range map[int]v1alpha1.WorkflowPhase{100_000: v1alpha1.WorkflowRunning, 100_001: v1alpha1.WorkflowFailed} {
		w := newPoolWorld(t, true, 1)
		w.settings.Offloads = true
		r := w.submit("w", fanOut(steps, "mutexes: [{name: m}]"))
		w.settle()
		assert.Equal(t, want, r.wf.Status.Phase, r.wf.Status.Message)
	}
}
