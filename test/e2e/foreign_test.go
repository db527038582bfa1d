package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/e2e/harness"
)

// In these tests something other than Sluice adds to a pod or takes it away. The test decides when each container ends.

func holdEvenWhenStopped(*corev1.Pod) simnode.Outcome {
	return simnode.Outcome{Hold: true, HoldStop: true}
}

func TestAnInjectedContainerKeepsTheSlotButNotTheOutcome(t *testing.T) {
	e := newLockEnv(t, harness.Options{Script: holdEvenWhenStopped})
	e.Inject(`{name: proxy, image: proxy}`)
	e.SetLimit("limits", "db", 1)
	e.SubmitAs("job", `{entrypoint: main, templates: [
  {name: main, steps: [[{name: first, template: locked}], [{name: second, template: free}]]},
  {name: locked, synchronization: `+lockDB+`, `+lockWork+`}, {name: free, `+lockWork+`}]}`)
	first := e.WaitPodOf("job").Name
	e.submit(lockJob{step: lockDB}, "waiter")

	e.EndPodWith(first, simnode.Outcome{Linger: true})
	e.WaitNode("job", "first", v1alpha1.NodeSucceeded)
	e.WaitPod(first, "a deadline", func(pod *corev1.Pod) bool { return pod.Spec.ActiveDeadlineSeconds != nil })
	for _, pod := range e.runs("job", "job") {
		if pod.Name != first {
			e.EndPod(pod.Name, 0)
		}
	}
	e.WaitNode("job", "second", v1alpha1.NodeSucceeded)
	e.WaitPhase("job", v1alpha1.WorkflowRunning)
	e.waits("Waiting for", "waiter")

	e.EndPodWith(first, simnode.Outcome{OthersExitCode: 137, PodReason: "DeadlineExceeded", PodMessage: "Pod was active too long"})
	assert.Empty(t, e.Node(e.WaitPhase("job", v1alpha1.WorkflowSucceeded), "first").Message)
	e.runs("waiter")
}

func TestAPodThatOutlastsItsGracePeriodIsDeleted(t *testing.T) {
	e := newLockEnv(t, harness.Options{Script: holdEvenWhenStopped})
	e.Inject(`{name: proxy, image: proxy}`)
	e.submit(lockJob{spec: `podSpecPatch: "{terminationGracePeriodSeconds: 1}"`}, "job")
	e.EndPodWith(e.WaitPodOf("job").Name, simnode.Outcome{Linger: true})
	e.WaitPod("job", "its deletion", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	e.EndPodWith("job", simnode.Outcome{OthersExitCode: 137})
	e.WaitPhase("job", v1alpha1.WorkflowSucceeded)
}

func TestANativeSidecarIsNotBlamed(t *testing.T) {
	e := newLockEnv(t, harness.Options{Script: holdEvenWhenStopped})
	e.SetLimit("limits", "db", 1)
	job := lockJob{own: lockDB, spec: `podSpecPatch: "{initContainers: [{name: proxy, image: proxy, restartPolicy: Always}]}"`}
	e.submit(job, "a-slowly", "b-at-once")
	const message = "main: Error (exit code 3)"

	e.EndPodWith(e.WaitPodOf("a-slowly").Name, simnode.Outcome{ExitCode: 3, Linger: true})
	assert.Equal(t, message, e.WaitNode("a-slowly", "a-slowly", v1alpha1.NodeFailed).Message)
	e.waits("Waiting for", "b-at-once")
	e.EndPod("a-slowly", 0)
	assert.Equal(t, message, e.WaitPhase("a-slowly", v1alpha1.WorkflowFailed).Status.Message)

	e.EndPod(e.WaitPodOf("b-at-once").Name, 3)
	assert.Equal(t, message, e.WaitPhase("b-at-once", v1alpha1.WorkflowFailed).Status.Message)
}

// A controller that is away sees only a pod's last version, which is the other order in which statuses can arrive.
func TestADisruptedPodEndsTheSameWhateverIsSeenOfIt(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced, Script: holdEvenWhenStopped})
	remove := func(pod string) { require.NoError(t, e.Pods().Delete(t.Context(), pod, metav1.DeleteOptions{})) }
	drain := func(pod string) {
		require.NoError(t, e.Pods().EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod}}))
	}
	const drained, preempted = "pod deleted: EvictionByEvictionAPI: Eviction API: evicting", "pod deleted: PreemptionByScheduler"
	cases := map[string]struct {
		strike  func(pod string)
		message string
	}{
		"deleted":          {func(pod string) { remove(pod); e.EndPod(pod, 143) }, "pod deleted"},
		"forced":           {func(pod string) { require.NoError(t, e.Pods().Delete(t.Context(), pod, *metav1.NewDeleteOptions(0))) }, "pod deleted"},
		"drained":          {func(pod string) { drain(pod); e.EndPod(pod, 143) }, drained},
		"drained-trapping": {func(pod string) { drain(pod); e.EndPod(pod, 1) }, drained},
		"preempted": {func(pod string) {
			remove(pod)
			e.EndPodWith(pod, simnode.Outcome{ExitCode: 137, Disruption: corev1.PodReasonPreemptionByScheduler})
		}, preempted},
		"preempted-status-first": {func(pod string) {
			e.EndPodWith(pod, simnode.Outcome{ExitCode: 137, Disruption: corev1.PodReasonPreemptionByScheduler})
			remove(pod)
		}, preempted},
	}
	for _, view := range []string{"watched", "missed"} {
		pods := map[string]string{}
		for name := range cases {
			e.create(lockJob{template: "retryStrategy: {limit: 1, retryPolicy: OnError}"}, view+"-"+name)
		}
		for name := range cases {
			e.WaitNode(view+"-"+name, view+"-"+name+"(0)", v1alpha1.NodeRunning)
			pods[name] = e.WaitPodOf(view + "-" + name).Name
		}
		if view == "missed" {
			e.Controller.Stop()
		}
		for name, c := range cases {
			c.strike(pods[name])
		}
		if view == "missed" {
			e.Controller.Start()
		}
		for name, c := range cases {
			name = view + "-" + name
			assert.Equal(t, c.message, e.WaitNode(name, name+"(0)", v1alpha1.NodeError).Message, name)
			e.WaitNode(name, name+"(1)", v1alpha1.NodeRunning)
		}
	}
}

func TestAPrivateExecutorImageHoldsUpOnlyTheStepsThatNeedIt(t *testing.T) {
	const image = "registry.example/private/executor:1"
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced, Args: []string{"--executor-image=" + image}, Script: func(pod *corev1.Pod) simnode.Outcome {
		needs := slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool { return c.Image == image })
		if needs && !slices.Contains(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: "pull"}) {
			return simnode.Outcome{Pending: "ImagePullBackOff", Message: "Back-off pulling image " + image}
		}
		return simnode.Outcome{}
	}})
	reports := lockJob{template: "outputs: {parameters: [{name: out, valueFrom: {path: /out}}]}"}
	e.submit(reports, "without")
	e.waits("ImagePullBackOff: Back-off pulling image "+image, "without")
	e.submit(lockJob{}, "plain")
	e.WaitPhase("plain", v1alpha1.WorkflowSucceeded)

	e.SetConfig("workflowDefaults: {spec: {imagePullSecrets: [{name: pull}]}}")
	e.Controller.WaitLog("ConfigApplied", "workflowDefaults")
	e.submit(reports, "with")
	e.WaitPhase("with", v1alpha1.WorkflowSucceeded)
}
