//go:build peer

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/agent/plugin"
	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/localcluster/clustertest"
	"sluice.dev/sluice/test/e2e/harness"
)

// One agent serves each controller in turn, under Argo's CRDs and roles.
func TestPeerTakeoverDuringARequestSendsNothingTwice(t *testing.T) {
	e := newPeerEnv(t, startPeerCluster(t, peerV4), peerV4, "agents")
	e.startNode(harness.Hold)
	target := newHTTPTarget(t)
	e.apply(fmt.Sprintf(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: agent}, rules: [
  {apiGroups: [argoproj.io], resources: [workflowtasksets], verbs: [list, watch]},
  {apiGroups: [argoproj.io], resources: [workflowtasksets/status], verbs: [patch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: agent},
 roleRef: {kind: Role, name: agent}, subjects: [{kind: ServiceAccount, name: default}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: p-executor-plugin, labels: {workflows.argoproj.io/configmap-type: ExecutorPlugin}}
data: {sidecar.container: "{name: p, image: i, ports: [{containerPort: 1}], resources: {requests: {}, limits: {}}, securityContext: {}}"}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: w}
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - [{name: a, template: post, arguments: {parameters: [{name: text, value: a}]}}]
        - [{name: b, template: post, arguments: {parameters: [{name: text, value: "{{steps.a.outputs.result}}b"}]}}]
        - [{name: odd, template: ask, continueOn: {error: true}}]
        - [{name: c, template: post, arguments: {parameters: [{name: text, value: "{{steps.b.outputs.result}}c"}]}}]
    - {name: post, inputs: {parameters: [{name: text}]}, http: {method: POST, url: "%s/hold?{{inputs.parameters.text}}"}}
    - {name: ask, plugin: {any: {}}}`, target.url))

	// Argo's CRD refuses this name of an output.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"node": {"phase": "Succeeded", "outputs": {"parameters": [{"name": "two words", "value": "v"}]}}}`)
	}))
	t.Cleanup(server.Close)
	dir, servers := t.TempDir(), []task.Plugin{{Name: "p", Port: int32(server.Listener.Addr().(*net.TCPAddr).Port)}}
	require.NoError(t, plugin.WriteTokens(dir, servers))
	plugins, err := plugin.NewClient(task.Workflow{}, dir, servers)
	require.NoError(t, err)

	stop := e.start(peerArgo)
	pods := e.cluster.Kube.CoreV1().Pods(e.namespace)
	agent := clustertest.Wait(t, "the agent's pod", pods, metav1.ListOptions{}, func(all []*corev1.Pod) bool { return len(all) == 1 })[0]
	serveAgent(t, e.cluster.Client, agent, plugins, false)
	first := receive(t, "the first request", target.held)
	stop()
	stop = e.start(peerSluice, "ARGO_EXECUTOR_PLUGINS=true")
	e.waitLeader(peerSluice)
	close(first.answer)
	close(receive(t, "the second request", target.held).answer)
	last := receive(t, "the last request", target.held)
	stop()
	now, err := pods.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, now.Items, 1)
	assert.Equal(t, agent.UID, now.Items[0].UID)
	e.start(peerArgo)
	close(last.answer)

	workflow := clustertest.WaitFor(t, "its end", e.cluster.Argo.Workflows(e.namespace), "w", func(w *v1alpha1.Workflow) bool { return w.Status.Phase.Completed() })
	assert.Equal(t, v1alpha1.WorkflowSucceeded, workflow.Status.Phase, workflow.Status.Message)
	assert.Contains(t, workflow.Status.Nodes[v1alpha1.NodeID("w", "w[2].odd")].Message, "the step's result cannot be stored")
	assert.Equal(t, map[string]int{"a": 1, "ab": 1, "abc": 1}, target.counted())
}
