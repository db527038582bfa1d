package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/test/e2e/harness"
)

// forEachLockLevel runs a test with an annotated mutex on the workflow, and then on its template.
func forEachLockLevel(t *testing.T, name, value string, test func(e lockEnv, job lockJob)) {
	annotations := lockAnnotated(name, value)
	for level, job := range map[string]lockJob{
		"workflow": {own: lockMutex, metadata: annotations},
		"template": {step: lockMutex, template: annotations},
		"metadata": {step: lockMutex, template: "metadata: {" + annotations + "}"},
	} {
		t.Run(level, func(t *testing.T) { test(newLockEnv(t, harness.Options{}), job) })
	}
}

func TestLockPolicySkip(t *testing.T) {
	t.Parallel()
	forEachLockLevel(t, "lock-policy", "skip", func(e lockEnv, job lockJob) {
		e.submit(job, "a", "b")
		e.WaitPhase("b", v1alpha1.WorkflowSucceeded)
		e.WaitMessage("b", "Skipped because "+e.Namespace+"/Mutex/m lock is taken")
		e.runs("a")
		e.finish("a")
		e.submit(job, "c")
		e.runs("c")
	})
}

func TestLockPolicyReplaceWaiting(t *testing.T) {
	t.Parallel()
	forEachLockLevel(t, "lock-policy", "replace-waiting", func(e lockEnv, job lockJob) {
		e.submit(job, "a", "b", "c")
		e.WaitPhase("b", v1alpha1.WorkflowFailed)
		e.WaitMessage("b", "Replaced by workflow c")
		e.finish("a", "c")
	})
}

func TestLockPolicyReplace(t *testing.T) {
	t.Parallel()
	forEachLockLevel(t, "lock-policy", "replace", func(e lockEnv, job lockJob) {
		peak := e.peak()
		e.submit(job, "a")
		e.runs("a")
		e.submit(job, "b")
		e.WaitPhase("a", v1alpha1.WorkflowFailed)
		e.WaitEvent(e.Namespace, "WorkflowReplaced", "workflow b")
		e.finish("b")
		assert.Equal(e.t, 1, peak())
	})
}

func TestLockPolicyReplacesNothingInAnotherNamespace(t *testing.T) {
	home := newLockEnv(t, harness.Options{})
	away := home.neighbour()
	home.SetLimit("limits", "db", 1)
	home.submit(lockJob{own: lockDB}, "holder", "waiter")
	away.submit(lockJob{own: lockIn(home.Namespace), metadata: lockAnnotated("lock-policy", "replace")}, "guest")
	home.finish("holder", "waiter")
	away.finish("guest")
}

func TestLockTimeout(t *testing.T) {
	t.Parallel()
	forEachLockLevel(t, "lock-timeout", "2s", func(e lockEnv, job lockJob) {
		e.submit(job, "a", "b")
		e.WaitPhase("b", v1alpha1.WorkflowFailed)
		e.WaitMessage("b", "Timed out after 2s waiting for "+e.Namespace+"/Mutex/m lock")
		e.finish("a") // The timeout is not for a holder.
	})
}

func TestLockSpansRetriesUnlessReleasedDuringBackoff(t *testing.T) {
	const retry = `retryStrategy: {limit: 1, backoff: {duration: 1s}}, `
	t.Run("spans", func(t *testing.T) {
		e := newLockEnv(t, harness.Options{})
		e.submit(lockJob{step: lockMutex, template: retry}, "a", "b")
		e.EndPod(e.runs("a")[0].Name, 1)
		e.runs("a")
		e.waits("Waiting for", "b")
		e.finish("a", "b")
	})
	t.Run("released", func(t *testing.T) {
		e := newLockEnv(t, harness.Options{})
		e.submit(lockJob{step: lockMutex, template: `retryStrategy: {limit: 1, backoff: {duration: 3s}}, ` +
			lockAnnotated("lock-release-during-backoff", "true")}, "a", "b")
		e.EndPod(e.runs("a")[0].Name, 1)
		e.runs("b")
		e.waits("Waiting for", "a")
		e.finish("b", "a")
	})
}

func TestLightStepsCannotStarveAHeavyLock(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetLimit("limits", "db", 4)
	e.submit(lockJob{step: lockDB, template: lockAnnotated("lock-weight", "5")}, "huge")
	e.submit(lockJob{step: lockDB}, "a", "b", "c")
	e.submit(lockJob{step: lockDB, template: lockAnnotated("lock-weight", "db=3")}, "heavy")
	e.submit(lockJob{step: lockDB}, "light")
	e.waits("It needs 5 slots, but the limit is 4", "huge")
	e.finish("a")
	e.waits(" lock.", "heavy", "light")
	e.finish("b")
	e.runs("c", "heavy")
	e.finish("c")
	e.runs("heavy", "light")
}

func (e lockEnv) setAnnotatedLimit(annotation, value, data string) {
	e.t.Helper()
	e.Apply(fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: limits, %s}\ndata: %s", lockAnnotated(annotation, value), data))
}

func TestLockFairShareByLabel(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.setAnnotatedLimit("fair-share", "label:team", `{db: "2"}`)
	e.submit(lockJob{own: lockDB, metadata: "labels: {team: red}"}, "red1", "red2", "red3", "red4")
	e.submit(lockJob{own: lockDB, metadata: "labels: {team: blue}"}, "blue1", "blue2")
	e.finish("red1")
	e.runs("blue1", "red2")
	e.finish("red2")
	e.runs("blue1", "red3")
	e.finish("blue1")
	e.runs("blue2", "red3")
}

func TestLockFairShareByNamespace(t *testing.T) {
	home := newLockEnv(t, harness.Options{})
	away := home.neighbour()
	home.setAnnotatedLimit("fair-share", "namespace", `{db: "2"}`)
	home.submit(lockJob{own: lockDB}, "a", "b", "c")
	away.submit(lockJob{step: lockIn(home.Namespace)}, "guest")
	home.finish("a")
	away.runs("guest")
	home.runs("b")
}

func TestDefaultLockLimitCoversEachUnlistedKey(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.setAnnotatedLimit("default-limit", "1", `{big: "2"}`)
	for _, customer := range []string{"acme", "big", "globex"} {
		e.submit(lockJob{
			step:     `{semaphores: [{configMapKeyRef: {name: limits, key: "{{inputs.parameters.customer}}"}}]}`,
			template: "inputs: {parameters: [{name: customer, value: " + customer + "}]}",
		}, customer+"1", customer+"2")
	}
	e.runs("acme1", "big1", "big2", "globex1")
	e.setAnnotatedLimit("default-limit", "2", `{big: "2"}`)
	e.WaitRunning(6)
}

func lockDeadlocked(w *v1alpha1.Workflow) bool {
	return slices.ContainsFunc(w.Status.Conditions, func(c v1alpha1.Condition) bool { return c.Type == v1alpha1.ConditionDeadlock })
}

func TestDeadlockWithinAWorkflow(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetLimit("limits", "db", 1)
	e.submit(lockJob{own: lockDB, step: lockDB}, "a")
	e.WaitWorkflow("a", "a deadlock", lockDeadlocked)
	e.WaitMessage("a", "never end, because of "+e.Namespace+"/ConfigMap/limits/db")
	e.SetLimit("limits", "db", 2)
	e.runs("a")
	assert.False(t, lockDeadlocked(e.WaitPhase("a", v1alpha1.WorkflowRunning)))
}

func TestDeadlockAroundACycle(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	for name, other := range map[string]string{"left": "right", "right": "left"} {
		e.SubmitAs(name, fmt.Sprintf(`{entrypoint: main, templates: [
  {name: main, synchronization: {mutexes: [{name: %s}]}, steps: [[{name: first, template: work}], [{name: second, template: locked}]]},
  {name: work, %[3]s}, {name: locked, synchronization: {mutexes: [{name: %[2]s}]}, %[3]s}]}`, name, other, lockWork))
	}
	pods := e.runs("left", "right")
	e.EndPod(pods[0].Name, 0)
	assert.False(t, lockDeadlocked(e.parked("left", 1)), "the other may still finish")

	e.EndPod(pods[1].Name, 0)
	for _, name := range []string{"left", "right"} {
		e.WaitWorkflow(name, "a deadlock", lockDeadlocked)
		e.WaitMessage(name, fmt.Sprintf("%[1]s/Mutex/left, %[1]s/Mutex/right", e.Namespace))
	}
	e.PatchWorkflow("right", "spec: {shutdown: Terminate}")
	e.finish("left")
}

func TestEarmarkedSlotGoesToTheHolderThatNeedsIt(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetLimit("limits", "db", 0)
	e.submit(lockJob{own: lockMutex, step: lockDB}, "holder")
	e.submit(lockJob{own: lockBoth, spec: "priority: 1"}, "both")
	e.SetLimit("limits", "db", 1)
	e.finish("holder", "both")
}
