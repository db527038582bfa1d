package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/e2e/harness"
)

func TestContainerExamples(t *testing.T) {
	t.Parallel()
	for _, example := range []struct{ file, program, step, log string }{
		{"sidecar.yaml", "sh", "", "the sidecar has shipped it\n"},
		{"daemon.yaml", "python3", "[1].client", "hello from the daemon\n"},
		{"container-set.yaml", "sh", "", "3 words in 2 lines\n"},
	} {
		t.Run(example.file, func(t *testing.T) {
			t.Parallel()
			harness.NeedProgram(t, example.program)
			e := harness.New(t, harness.Options{RealPods: true})
			e.NeedMounts()
			name := e.Apply(string(readFile(t, filepath.Join("..", "..", "examples", "steps", example.file))))

			wf := e.WaitPhase(name, v1alpha1.WorkflowSucceeded)
			assert.Contains(t, e.Logs(wf.PodName(wf.Status.Nodes[v1alpha1.NodeID(name, name+example.step)])), example.log)
			for _, node := range wf.Status.Nodes {
				assert.Equal(t, v1alpha1.NodeSucceeded, node.Phase, node.Name)
			}
		})
	}
}

func TestKubeletSidecarsDoNotChangeTheOutcome(t *testing.T) {
	e := harness.OnKubelet(t, harness.Options{})
	const sidecars = `sidecars: [{name: stays, image: "busybox:1.37", command: [sleep, "3600"]}, {name: fails, image: "busybox:1.37", command: ["false"]}]`
	for name, script := range map[string]string{"good": "true", "bad": "exit 3"} {
		e.SubmitAs(name, `{entrypoint: main, templates: [{name: main, container: {image: "busybox:1.37", command: [sh, -c, "`+script+`"]}, `+sidecars+`}]}`)
	}
	assert.Empty(t, e.WaitPhase("good", v1alpha1.WorkflowSucceeded).Status.Message)
	assert.Equal(t, "main: Error (exit code 3)", e.WaitPhase("bad", v1alpha1.WorkflowFailed).Status.Message)
}

func TestKubeletContainerSetRetriesAndStopsAtAFailure(t *testing.T) {
	e := harness.OnKubelet(t, harness.Options{})
	e.SubmitAs("set", `
entrypoint: main
templates:
- name: main
  volumes: [{name: work, emptyDir: {}}]
  containerSet:
    retryStrategy: {retries: 2}
    volumeMounts: [{name: work, mountPath: /work}]
    containers:
    - {name: flaky, image: &image "busybox:1.37", command: [sh, -c, "[ -e /work/tried ] || { touch /work/tried; exit 1; }"]}
    - {name: broken, dependencies: [flaky], image: *image, command: [sh, -c, "exit 3"]}
    - {name: after, dependencies: [broken], image: *image, command: ["true"]}
    - {name: endless, image: *image, command: [sleep, "3600"]}`)

	wf := e.WaitPhase("set", v1alpha1.WorkflowFailed)
	assert.Equal(t, "broken: Error (exit code 3)", wf.Status.Message)
	assert.Equal(t, v1alpha1.NodeSucceeded, e.Node(wf, "flaky").Phase)
	assert.Equal(t, v1alpha1.NodeFailed, e.Node(wf, "broken").Phase)
	assert.True(t, e.Node(wf, "after").Phase.Unsuccessful())
	assert.Contains(t, e.Node(wf, "endless").Message, "exit code 143")
}

func TestKubeletDaemonReportsAsItStops(t *testing.T) {
	e := harness.OnKubelet(t, harness.Options{})
	e.SubmitAs("daemon", `
entrypoint: main
templates:
- {name: main, steps: [[{name: server, template: server}], [{name: client, template: client}]]}
- {name: client, container: {image: &image "busybox:1.37", command: ["true"]}}
- name: server
  daemon: true
  outputs: {parameters: [{name: last, globalName: last, valueFrom: {path: /tmp/last}}]}
  container:
    image: *image
    command: [sh, -c, "trap 'printf goodbye > /tmp/last; exit' TERM; touch /tmp/up; sleep 3600 & wait"]
    readinessProbe: {exec: {command: [test, -e, /tmp/up]}, periodSeconds: 1, timeoutSeconds: 30}`)

	wf := e.WaitPhase("daemon", v1alpha1.WorkflowSucceeded)
	assert.Equal(t, v1alpha1.NodeSucceeded, e.Node(wf, "server").Phase)
	require.NotNil(t, wf.Status.Outputs)
	assert.Equal(t, "goodbye", wf.Status.Outputs.Parameters[0].Value.String())
}

func TestDaemonKeepsItsSlotThroughARetryAndRestartsUntilItHasStopped(t *testing.T) {
	e := newLockEnv(t, harness.Options{Mode: harness.Namespaced, Script: func(pod *corev1.Pod) simnode.Outcome {
		daemon := pod.Annotations["sluice.dev/daemon"] == "true"
		return simnode.Outcome{Hold: true, Unready: daemon, HoldStop: daemon}
	}})
	restart := func() {
		e.Controller.Kill()
		e.Controller.Start()
	}
	podOf := func(step string, phase v1alpha1.NodePhase) *corev1.Pod {
		node := e.WaitNode("w", step, phase)
		name := e.WaitWorkflow("w", "any version", func(*v1alpha1.Workflow) bool { return true }).PodName(node)
		return e.WaitPod(name, "an address", func(pod *corev1.Pod) bool { return pod.Status.PodIP != "" })
	}
	e.SubmitAs("w", `
entrypoint: main
templates:
- name: main
  steps:
  - - {name: db, template: db}
  - - {name: first, template: use, arguments: &ip {parameters: [{name: ip, value: "{{steps.db.ip}}"}]}}
  - - {name: second, template: use, arguments: *ip}
- {name: db, daemon: true, retryStrategy: {limit: 1}, synchronization: `+lockMutex+`, `+lockWork+`}
- {name: use, inputs: {parameters: [{name: ip}]}, container: {image: busybox, command: [work], args: ["{{inputs.parameters.ip}}"]}}`)
	e.WaitMessage("w", "Waiting for the readiness of main")
	e.submit(lockJob{step: lockMutex}, "waiter")
	db := podOf("db(0)", v1alpha1.NodePending)
	e.SetReady(db.Name, true)
	first := podOf("first", v1alpha1.NodeRunning)
	assert.Equal(t, []string{db.Status.PodIP}, mainArgs(first))

	e.EndPod(db.Name, 1)
	db = podOf("db(1)", v1alpha1.NodePending)
	e.EndPod(first.Name, 0)
	e.WaitNode("w", "first", v1alpha1.NodeSucceeded)
	restart()
	e.SetReady(db.Name, true)
	second := podOf("second", v1alpha1.NodeRunning)
	assert.Equal(t, []string{db.Status.PodIP}, mainArgs(second))

	e.EndPod(second.Name, 0)
	e.WaitNode("w", "db", v1alpha1.NodeSucceeded)
	restart()
	e.submit(lockJob{}, "marker")
	e.runs("marker", "w")
	e.waits("Waiting for", "waiter")
	e.EndPod(db.Name, 143)
	e.WaitPhase("w", v1alpha1.WorkflowSucceeded)
	e.finish("waiter")
}
