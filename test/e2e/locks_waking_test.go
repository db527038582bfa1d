package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/test/e2e/harness"
)

func TestRaisedLockLimitWakesExactlyThoseWhoFit(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetLimit("limits", "db", 0)
	e.submit(lockJob{own: lockDB}, "a", "b", "c", "d", "e")
	e.submit(lockJob{own: lockDB, spec: "priority: 1"}, "urgent")
	parked := e.version("e")

	e.SetLimit("limits", "db", 3)
	e.runs("a", "b", "urgent")
	e.finish("a", "b")
	e.runs("c", "d", "urgent")
	assert.Equal(t, parked, e.version("e"), "a waiter is written only when it parks and when it is granted")
}

func TestLockInAnotherNamespaceWakesItsWaiters(t *testing.T) {
	home := newLockEnv(t, harness.Options{})
	away := home.neighbour()
	home.SetConfigMap("limits", "", map[string]string{"db": "0"})
	away.submit(lockJob{step: lockIn(home.Namespace)}, "guest")
	home.submit(lockJob{own: lockDB}, "host")
	away.waits(home.Namespace+"/ConfigMap/limits/db", "guest")

	home.SetConfigMap("limits", "", map[string]string{"db": "1"})
	away.runs("guest")
	home.waits("Waiting for", "host")
	away.finish("guest")
	home.runs("host")
}

func TestComputedLockNames(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetLimit("limits", "db", 0)
	job := lockJob{
		own:  `{semaphores: [{configMapKeyRef: {name: "{{workflow.parameters.x}}", key: db}}]}`,
		step: `{mutexes: [{name: "m-{{workflow.parameters.x}}"}]}`,
		spec: `arguments: {parameters: [{name: x, value: limits}]}`,
	}
	e.submit(job, "a", "b")
	e.SetLimit("limits", "db", 2)
	first := e.WaitRunning(1)[0].Labels[v1alpha1.LabelWorkflow]
	second := map[string]string{"a": "b", "b": "a"}[first]
	e.WaitMessage(second, "/Mutex/m-limits lock")
	e.finish(first, second)
}

func TestLocksOnEveryKindOfTemplate(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	locked := "synchronization: " + lockDB
	e.SetLimit("limits", "db", 0)
	e.Apply(fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: library}
spec: {entrypoint: work, templates: [{name: work, %s, %s}]}`, locked, lockWork))
	e.SubmitAs("steps", fmt.Sprintf(`{entrypoint: main, templates: [
  {name: main, %[1]s, steps: [[{name: s, template: work}]]}, {name: work, %[2]s}]}`, locked, lockWork))
	e.SubmitAs("dag", fmt.Sprintf(`{entrypoint: main, templates: [
  {name: main, %[1]s, dag: {tasks: [{name: s, template: work}]}}, {name: work, %[2]s}]}`, locked, lockWork))
	e.SubmitAs("inline", fmt.Sprintf(`{entrypoint: main, templates: [{name: main, steps: [[{name: s, inline: {%s, %s}}]]}]}`, locked, lockWork))
	e.SubmitAs("step-ref", `{entrypoint: main, templates: [{name: main, steps: [[{name: s, templateRef: {name: library, template: work}}]]}]}`)
	e.SubmitAs("whole-ref", `{workflowTemplateRef: {name: library}}`)
	e.SubmitAs("suspend", fmt.Sprintf(`{entrypoint: main, templates: [{name: main, %s, suspend: {duration: "0"}}]}`, locked))
	withPods := []string{"dag", "inline", "step-ref", "steps", "whole-ref"}
	e.waits(" lock.", append(withPods, "suspend")...)

	e.SetLimit("limits", "db", 6)
	e.runs(withPods...)
	e.finish(withPods...)
	e.WaitPhase("suspend", v1alpha1.WorkflowSucceeded)
}

func TestLockSlotsFreedTogetherAllRefill(t *testing.T) {
	const limit, ending, total = 10, 6, 30
	e := newLockEnv(t, harness.Options{})
	e.SetLimit("limits", "db", limit)
	peak := e.peak()
	queue := lockNames("w", total)
	e.submit(lockJob{own: lockDB}, queue...)
	for len(queue) > 0 {
		pods := e.runs(queue[:min(limit, len(queue))]...)
		for _, pod := range pods[:ending] {
			e.EndPod(pod.Name, 0)
		}
		queue = queue[ending:]
	}
	assert.Equal(t, limit, peak())
}

func TestLockStragglerLeavesItsOtherSlots(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetLimit("limits", "db", 4)
	e.fanOut("first", 4, "")
	pods := e.runs("first", "first", "first", "first")
	e.fanOut("second", 6, "")
	e.parked("second", 6)
	for _, pod := range pods[1:] {
		e.EndPod(pod.Name, 0)
	}
	e.runs("first", "second", "second", "second")
}

func TestLockWaitersDoNotUseParallelism(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced, Config: "parallelism: 2"})
	e.submit(lockJob{}, "done1", "done2")
	e.finish("done1", "done2")
	e.submit(lockJob{own: lockMutex}, "a", "b", "c")
	e.submit(lockJob{step: lockMutex}, "d", "e")
	e.submit(lockJob{}, "unrelated")
	e.runs("a", "unrelated")

	// What waits for parallelism holds no lock.
	e.submit(lockJob{own: `{mutexes: [{name: free}]}`}, "postponed")
	e.waits(semaphore.MessagePostponed, "postponed")
	e.finish("a")
	e.runs("b", "unrelated")
	e.finish("unrelated")
	e.runs("b", "postponed")
	e.finish("b", "c", "d", "e")
}

func TestLockWaitersDoNotUseTheirWorkflowsParallelism(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetLimit("limits", "db", 1)
	e.SubmitAs("w", fmt.Sprintf(`{entrypoint: main, parallelism: 2, templates: [
  {name: main, steps: [[{name: locked, template: pair, withSequence: {count: "4"}}, {name: free, template: work}]]},
  {name: pair, synchronization: %s, steps: [[{name: one, template: work}], [{name: two, template: work}]]},
  {name: work, %s}]}`, lockDB, lockWork))
	free := e.WaitWorkflow("w", "the unlocked step", func(w *v1alpha1.Workflow) bool { return w.Status.Nodes[v1alpha1.NodeID("w", "w[0].free")] != nil })
	freePod := free.PodName(e.Node(free, "free"))
	for range 4 * 2 {
		for _, pod := range e.runs("w", "w") {
			if pod.Name != freePod {
				e.EndPod(pod.Name, 0)
			}
		}
	}
	e.runs("w")
	e.finish("w")
}

func TestFullNamespaceBlocksNoOtherAndKeepsNoLock(t *testing.T) {
	full := newLockEnv(t, harness.Options{Mode: harness.ClusterWide, Config: "namespaceParallelism: 1"})
	other := full.neighbour()
	full.SetLimit("limits", "db", 1)
	full.submit(lockJob{}, "occupant")
	full.submit(lockJob{own: lockDB}, "older")
	other.submit(lockJob{own: lockIn(full.Namespace)}, "younger")
	other.finish("younger")
	full.waits(semaphore.MessagePostponed, "older")

	full.Apply(fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s, labels: {%s: '2'}}", full.Namespace, v1alpha1.LabelParallelismLimit))
	full.runs("occupant", "older")
}
