package podspec

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/step"
)

func agentRequest(t *testing.T, spec, plugins string, patches ...string) Request {
	r := request(t, spec, "{}", patches...)
	r.Node, r.Plugins = &v1alpha1.NodeStatus{ID: AgentID}, *parse[[]step.ExecutorPlugin](t, plugins)
	return r
}

func TestAgentTakesTheWorkflowsFieldsAndTheControllersLimits(t *testing.T) {
	const spec = "{serviceAccountName: etl, nodeSelector: {pool: a}, podMetadata: {annotations: {workflows.argoproj.io/node-id: x}}, podResources: {limits: {cpu: 8}}}"
	settings := Settings{Agent: AgentSettings{Workers: 3, Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("5m")}}}
	pod := build(t, agentRequest(t, spec, "[]", "containers: [{name: main, env: [{name: HTTPS_PROXY, value: p}]}, {name: wait}]"), settings)
	assert.True(t, IsAgent(pod))
	assert.Empty(t, pod.Finalizers)
	assert.Empty(t, pod.Spec.InitContainers)
	assert.Nil(t, pod.Spec.Resources)
	assert.Equal(t, []string{"etl", "a"}, []string{pod.Spec.ServiceAccountName, pod.Spec.NodeSelector["pool"]})
	require.Len(t, pod.Spec.Containers, 1)
	main := &pod.Spec.Containers[0]
	assert.Equal(t, "p", variable(main, "HTTPS_PROXY"))
	assert.Equal(t, 3, agentTaskOf(t, main).Agent.Workers)
	assertYAML(t, "{requests: {cpu: 5m, memory: 32Mi}, limits: {cpu: 5m, memory: 256Mi}}", main.Resources)
}

func TestEachPluginSeesOnlyItsOwnTokens(t *testing.T) {
	pod := build(t, agentRequest(t, "{}", `
- {metadata: {name: plain}, spec: {sidecar: {container: {name: a, image: i, ports: [{containerPort: 1}]}}}}
- {metadata: {name: kube}, spec: {sidecar: {automountServiceAccountToken: true, container: {name: b, image: i, ports: [{containerPort: 2}]}}}}`), Settings{})
	assert.False(t, *pod.Spec.AutomountServiceAccountToken)
	assert.Equal(t, []task.Plugin{{Name: "a", Port: 1}, {Name: "b", Port: 2}}, agentTaskOf(t, &pod.Spec.InitContainers[0]).Agent.Plugins)
	assertYAML(t, "[{name: var-run-argo, mountPath: /var/run/argo, subPath: a, readOnly: true}]", pod.Spec.Containers[1].VolumeMounts)
	own := pod.Spec.Containers[2].VolumeMounts
	require.Len(t, own, 2)
	assert.Equal(t, podTokenDir, own[1].MountPath)
	assert.Equal(t, "kube-executor-plugin.service-account-token", findVolume(pod.Spec.Volumes, own[1].Name).Secret.SecretName)
}

func TestOnlyTheListerOfADataStepHasTheStoresCredentials(t *testing.T) {
	pod := build(t, request(t, "{}", "data: {source: {artifactPaths: {gcs: {bucket: b, serviceAccountKeySecret: {name: s, key: k}}}}}"), Settings{})
	for container := range allContainers(pod) {
		assert.Equal(t, container.Name == listerName, mounts(container, credentialsDir), container.Name)
	}
	assert.Len(t, pod.Spec.InitContainers, 2)
}
