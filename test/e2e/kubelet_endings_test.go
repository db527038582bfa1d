package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/podlife"
	"sluice.dev/sluice/test/e2e/harness"
)

// oneShellStep is a workflow that runs a script. The further fields are its container's.
func oneShellStep(script, fields string) string {
	return fmt.Sprintf("entrypoint: main\ntemplates: [{name: main, container: {image: 'busybox:1.37', command: [sh, -c, %q], %s}}]\n", script, fields)
}

// trapping is the script and the fields of a step that is ready once it answers SIGTERM with an exit code.
func trapping(code int) (script, fields string) {
	return fmt.Sprintf(`trap "echo bye; exit %d" TERM; touch /tmp/up; sleep 3600 & wait`, code),
		`readinessProbe: {exec: {command: [test, -e, /tmp/up]}, periodSeconds: 1, timeoutSeconds: 30}`
}

func exitCodeOf(t *testing.T, pod *corev1.Pod, container string) int32 {
	t.Helper()
	end := podlife.StateOf(pod, container).Terminated
	require.NotNil(t, end, "container %s has not ended", container)
	return end.ExitCode
}

func TestKubeletOutOfMemory(t *testing.T) {
	harness.NeedKubelet(t)
	e := harness.OnKubelet(t, harness.Options{})
	// The pause lets the runtime begin to watch for the kill.
	name := e.Submit(oneShellStep("sleep 3; dd if=/dev/zero of=/dev/null bs=200M count=1", "resources: {limits: {memory: 48Mi}}"))
	assert.Equal(t, "main: OOMKilled (exit code 137)", e.WaitPhase(name, v1alpha1.WorkflowFailed).Status.Message)
}

func TestKubeletImageThatCannotBePulled(t *testing.T) {
	harness.NeedKubelet(t)
	e := harness.OnKubelet(t, harness.Options{})
	e.SetLimit("limits", "db", 1)
	queueOnLimit(e, "synchronization: "+lockDB+`
entrypoint: main
templates: [{name: main, container: {image: "registry.invalid/absent:1", command: [work]}}]`, "absent")
	queueOnLimit(e, kubeletHolder, "next")
	node := e.WaitMessage("absent", "registry.invalid/absent:1").Status.Nodes["absent"]
	assert.Equal(t, v1alpha1.NodePending, node.Phase)
	assert.Regexp(t, "^(ErrImagePull|ImagePullBackOff): ", node.Message)

	terminateWorkflow(e, "absent")
	assert.Contains(t, e.WaitPhase("absent", v1alpha1.WorkflowFailed).Status.Message, "Terminate")
	e.WaitPodOf("next")
}

func TestKubeletEvictsAPodThatFillsItsVolume(t *testing.T) {
	harness.NeedKubelet(t)
	e := harness.OnKubelet(t, harness.Options{})
	name := e.Submit("volumes: [{name: scratch, emptyDir: {sizeLimit: 1Mi}}]\n" +
		oneShellStep("dd if=/dev/zero of=/scratch/full bs=1M count=4; sleep 3600", "volumeMounts: [{name: scratch, mountPath: /scratch}]"))
	assert.Contains(t, e.WaitPhase(name, v1alpha1.WorkflowFailed).Status.Message, `EmptyDir volume "scratch" exceeds the limit`)
}

// A command that answers SIGTERM with 0 has still not done its work.
func TestKubeletDrainedPod(t *testing.T) {
	e := harness.OnKubelet(t, harness.Options{})
	name := e.Submit(oneShellStep(trapping(0)))
	e.WaitPod(name, "readiness", podlife.Ready)
	require.NoError(t, e.Pods().EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	assert.Regexp(t, "^pod deleted: .*Eviction API", e.WaitPhase(name, v1alpha1.WorkflowError).Status.Message)
	e.WaitPods("the pod to go", func(pods []*corev1.Pod) bool { return len(pods) == 0 })
}

func TestKubeletDeadlines(t *testing.T) {
	e := harness.OnKubelet(t, harness.Options{})
	deadline := 3
	if harness.HasKubelet() {
		deadline = 30 // It must leave a slow node the time to start the command.
	}
	e.SubmitAs("step", fmt.Sprintf("entrypoint: main\ntemplates: [{name: main, activeDeadlineSeconds: %d, %s}]", deadline, kubeletSleep))
	e.SubmitAs("whole", fmt.Sprintf("entrypoint: main\nactiveDeadlineSeconds: %d\ntemplates: [{name: main, %s}]", deadline, kubeletSleep))
	assert.Equal(t, podlife.MessageDeadline, e.WaitPhase("step", v1alpha1.WorkflowFailed).Status.Message)
	assert.Contains(t, e.WaitPhase("whole", v1alpha1.WorkflowFailed).Status.Message, "deadline")
	assert.Equal(t, podlife.ReasonDeadline, podsOfWorkflow(t, e, "step")[0].Status.Reason)
}

func TestKubeletShutdown(t *testing.T) {
	t.Parallel()
	for strategy, pods := range map[string]int{"Stop": 2, "Terminate": 1} {
		t.Run(strategy, func(t *testing.T) {
			e := harness.OnKubelet(t, harness.Options{})
			script, fields := trapping(0)
			name := e.Submit(fmt.Sprintf(`
entrypoint: main
onExit: exit
templates:
  - {name: main, container: {image: "busybox:1.37", command: [sh, -c, %q], %s}}
  - {name: exit, container: {image: "busybox:1.37", command: ["true"]}}`, script, fields))
			e.WaitPod(name, "readiness", podlife.Ready)
			e.PatchWorkflow(name, "spec: {shutdown: "+strategy+"}")
			assert.Contains(t, e.WaitPhase(name, v1alpha1.WorkflowFailed).Status.Message, strategy)
			assert.Len(t, podsOfWorkflow(t, e, name), pods, "only Stop runs the exit handler")
			pod := e.WaitPod(name, "its end", podlife.Ended)
			assert.Equal(t, []any{corev1.PodFailed, podlife.ReasonDeadline}, []any{pod.Status.Phase, pod.Status.Reason})
			assert.Zero(t, exitCodeOf(t, pod, "main"))
			assert.Equal(t, "bye\n", e.Logs(name))
		})
	}
}

// sleep has no handler for SIGTERM, and the kernel drops such a signal to PID 1. The log has the times.
func TestKubeletStopsACommandWithoutASignalHandler(t *testing.T) {
	t.Parallel()
	grace := ""
	if !harness.HasKubelet() {
		grace = ", terminationGracePeriodSeconds: 2"
	}
	for name, c := range map[string]struct {
		spec     string
		exitCode int32
	}{
		"by default": {"", 143},
		"as PID 1":   {"podSpecPatch: '{shareProcessNamespace: false" + grace + "}'", 137},
	} {
		t.Run(name, func(t *testing.T) {
			e := harness.OnKubelet(t, harness.Options{})
			e.SetLimit("limits", "db", 1)
			queueOnLimit(e, kubeletHolder+c.spec, "holder")
			queueOnLimit(e, "synchronization: "+lockDB+"\n"+oneShellStep("true", ""), "waiter")
			e.WaitPodOf("holder")

			asked := time.Now()
			terminateWorkflow(e, "holder")
			e.WaitPod("waiter", "its creation", func(*corev1.Pod) bool { return true })
			t.Logf("the slot stayed taken for %.1f s", time.Since(asked).Seconds())
			pods := podsOfWorkflow(t, e, "holder")
			require.Len(t, pods, 1, "the pod was deleted, and its log with it")
			assert.Equal(t, c.exitCode, exitCodeOf(t, &pods[0], "main"))
		})
	}
}
