package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster/podlife"
	"sluice.dev/sluice/test/e2e/harness"
)

func TestKubeletInjectedContainer(t *testing.T) {
	e := lockEnv{harness.OnKubelet(t, harness.Options{}), t}
	e.Inject(`{name: proxy, image: "busybox:1.37", command: [sleep, "3600"]}`)
	peak := e.peak()
	e.SetLimit("limits", "db", 1)
	queueOnLimit(e.Env, "synchronization: "+lockDB+"\n"+oneShellStep("true", ""), "good")
	queueOnLimit(e.Env, "synchronization: "+lockDB+"\n"+oneShellStep("exit 3", ""), "bad")

	assert.Empty(t, e.WaitPhase("good", v1alpha1.WorkflowSucceeded).Status.Message)
	assert.Equal(t, "main: Error (exit code 3)", e.WaitPhase("bad", v1alpha1.WorkflowFailed).Status.Message)
	for _, name := range []string{"good", "bad"} {
		pods := podsOfWorkflow(t, e.Env, name)
		require.Len(t, pods, 1, "the pod stays, with its logs")
		assert.EqualValues(t, "Failed", pods[0].Status.Phase, "the proxy was stopped, perhaps before it began")
	}
	assert.Equal(t, 1, peak())
}

func TestKubeletNativeSidecar(t *testing.T) {
	e := harness.OnKubelet(t, harness.Options{})
	const sidecar = `podSpecPatch: '{initContainers: [{name: proxy, restartPolicy: Always, image: "busybox:1.37", command: [sleep, "3600"]}]}'`
	e.SubmitAs("good", oneShellStep("true", "")+sidecar)
	e.SubmitAs("bad", oneShellStep("exit 3", "")+sidecar)

	assert.Empty(t, e.WaitPhase("good", v1alpha1.WorkflowSucceeded).Status.Message)
	assert.Equal(t, "main: Error (exit code 3)", e.WaitPhase("bad", v1alpha1.WorkflowFailed).Status.Message)
	for name, phase := range map[string]string{"good": "Succeeded", "bad": "Failed"} {
		pods := podsOfWorkflow(t, e, name)
		require.Len(t, pods, 1)
		assert.EqualValues(t, phase, pods[0].Status.Phase)
		assert.EqualValues(t, 143, exitCodeOf(t, &pods[0], "proxy"))
	}
}

func TestKubeletPodsReachEachOther(t *testing.T) {
	harness.NeedProgram(t, "busybox")
	e := harness.OnKubelet(t, harness.Options{})
	e.SubmitAs("server", oneShellStep("echo hello > /tmp/index.html; busybox httpd -f -p 8080 -h /tmp",
		"readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 30}"))
	address := e.WaitPod("server", "readiness", podlife.Ready).Status.PodIP
	e.SubmitAs("client", oneShellStep("busybox wget -q -O - http://"+address+":8080", ""))
	e.WaitPhase("client", v1alpha1.WorkflowSucceeded)
	assert.Equal(t, "hello\n", e.Logs("client"))
}
