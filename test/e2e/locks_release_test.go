package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/e2e/harness"
)

func lockSlowToStop(*corev1.Pod) simnode.Outcome { return simnode.Outcome{Hold: true, HoldStop: true} }

func TestMassDeleteLeaksNoLock(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetLimit("limits", "db", 3)
	for i, name := range lockNames("old", 40) {
		e.create([]lockJob{{own: lockDB}, {step: lockDB}}[i%2], name)
	}
	e.WaitRunning(3)
	require.NoError(t, e.Workflows().DeleteCollection(e.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	e.submit(lockJob{own: lockDB}, "a", "b", "c", "d")
	e.runs("a", "b", "c")
}

func TestStoppedLockWaiterLeavesAtOnce(t *testing.T) {
	for level, job := range map[string]lockJob{"workflow": {own: lockMutex}, "step": {step: lockMutex}} {
		t.Run(level, func(t *testing.T) {
			e := newLockEnv(t, harness.Options{})
			e.submit(job, "holder")
			job.spec = "onExit: other"
			e.submit(job, "stopped", "terminated")
			// A deadline counts from a workflow's start, so it ends only the wait of a step.
			job.spec = "activeDeadlineSeconds: 1"
			e.submit(lockJob{step: lockMutex, spec: job.spec}, "late")
			job.spec = ""
			e.submit(job, "next")

			e.PatchWorkflow("terminated", "spec: {shutdown: Terminate}")
			assert.Nil(t, e.WaitPhase("terminated", v1alpha1.WorkflowFailed).Status.Synchronization)
			e.WaitPhase("late", v1alpha1.WorkflowFailed)
			e.PatchWorkflow("stopped", "spec: {shutdown: Stop}")
			handler := e.runs("holder", "stopped")[1]
			assert.Equal(t, "true", handler.Labels[v1alpha1.LabelOnExit])

			e.finish("holder")
			e.runs("next", "stopped")
			e.EndPod(handler.Name, 0)
			assert.Contains(t, e.WaitPhase("stopped", v1alpha1.WorkflowFailed).Status.Message, "Stopped")
		})
	}
}

func TestStoppedFanOutGivesItsLocksToOthers(t *testing.T) {
	e := newLockEnv(t, harness.Options{})
	e.SetLimit("limits", "db", 2)
	e.fanOut("fan", 8, "")
	e.parked("fan", 6)
	e.runs("fan", "fan")
	e.submit(lockJob{own: lockDB}, "x", "y")
	e.PatchWorkflow("fan", "spec: {shutdown: Stop}")
	e.WaitPhase("fan", v1alpha1.WorkflowFailed)
	e.runs("x", "y")
	assert.Len(t, podsOfWorkflow(t, e.Env, "fan"), 2, "no stopped sibling may start")
}

func TestLockIsKeptUntilItsPodHasStopped(t *testing.T) {
	for name, end := range map[string]func(lockEnv){
		"terminate": func(e lockEnv) { e.PatchWorkflow("a", "spec: {shutdown: Terminate}") },
		"delete":    func(e lockEnv) { e.DeleteWorkflow("a") },
	} {
		t.Run(name, func(t *testing.T) {
			e := newLockEnv(t, harness.Options{Script: lockSlowToStop})
			peak := e.peak()
			e.submit(lockJob{own: lockMutex}, "a")
			pod := e.WaitPodOf("a")
			end(e)
			e.WaitPods("the pod to be told to stop", func(pods []*corev1.Pod) bool {
				return pods[0].DeletionTimestamp != nil || pods[0].Spec.ActiveDeadlineSeconds != nil
			})
			e.submit(lockJob{own: lockMutex}, "b")
			e.waits("Waiting for", "b")
			e.EndPod(pod.Name, 143)
			e.runs("b")
			assert.Equal(t, 1, peak())
		})
	}
}

func TestEveryEndingOfAStepReleasesItsLocks(t *testing.T) {
	const three = `{mutexes: [{name: m}, {name: p}, {name: q}]}`
	for name, c := range map[string]struct {
		template string
		end      func(e lockEnv, pod string)
	}{
		"success": {end: func(e lockEnv, pod string) { e.EndPod(pod, 0) }},
		"failure": {end: func(e lockEnv, pod string) { e.EndPod(pod, 1) }},
		"error": {end: func(e lockEnv, pod string) {
			require.NoError(e.t, e.Pods().Delete(e.Context(), pod, metav1.DeleteOptions{}))
		}},
		"timeout": {template: "timeout: 3s"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newLockEnv(t, harness.Options{})
			// The exit handler keeps the workflow running after the step has ended.
			e.submit(lockJob{step: three, template: c.template, spec: "onExit: other"}, "a")
			for _, mutex := range []string{"m", "p", "q"} {
				e.submit(lockJob{own: fmt.Sprintf("{mutexes: [{name: %s}]}", mutex)}, mutex)
			}
			if c.end != nil {
				c.end(e, e.runs("a")[0].Name)
			}
			e.runs("a", "m", "p", "q")
			assert.Empty(t, lockHoldings(e.WaitPhase("a", v1alpha1.WorkflowRunning)))
		})
	}
}

func TestLocksSurviveARestart(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced})
	e.SetLimit("limits", "db", 1)
	peak := e.peak()
	e.submit(lockJob{own: lockDB}, "a", "z")
	e.submit(lockJob{step: lockDB}, "y")
	e.submit(lockJob{own: lockDB}, "x", "w", "v")
	e.runs("a")
	parked := e.version("v")

	// The holder is kept, and so is the order.
	e.Controller.Restart()
	e.finish("a")
	e.runs("z")

	// One holder ends, and the next is deleted, while nobody watches.
	e.Controller.Kill()
	e.EndPod(e.WaitPodOf("z").Name, 0)
	e.Controller.Start()
	e.runs("y")
	e.Controller.Kill()
	e.DeleteWorkflow("y")
	e.Controller.Start()
	e.runs("x")

	// A closed gate stays closed.
	e.SetLimit("limits", "db", 0)
	e.WaitEvent(e.Namespace, "LimitChanged", "from 1 to 0")
	e.finish("x")
	e.Controller.Restart()
	e.waits("Waiting for", "w", "v")
	assert.Equal(t, parked, e.version("v"), "a restart rewrites no waiter")
	e.SetLimit("limits", "db", 1)
	e.finish("w", "v")
	assert.Equal(t, 1, peak())
}

func TestWeightsAndStoppingPodsSurviveARestart(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced, Script: lockSlowToStop})
	e.SetLimit("limits", "db", 5)
	e.submit(lockJob{step: lockDB, template: lockAnnotated("lock-weight", "3")}, "heavy")
	e.submit(lockJob{own: lockDB, metadata: lockAnnotated("lock-weight", "2")}, "deleted")
	pod := e.runs("deleted", "heavy")[0]
	e.DeleteWorkflow("deleted")

	e.Controller.Restart()
	e.submit(lockJob{own: lockDB}, "a", "b", "c")
	e.waits("Waiting for", "a", "b", "c")
	e.EndPod(pod.Name, 143)
	e.runs("a", "b", "heavy")
}
