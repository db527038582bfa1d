package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/test/e2e/harness"
)

const harnessRelay = `
entrypoint: main
templates:
- name: main
  steps:
  - [{name: first, template: say, arguments: {parameters: [{name: text, value: ping}]}}]
  - [{name: second, template: say, arguments: {parameters: [{name: text, value: "{{steps.first.outputs.result}} pong"}]}}]
- name: say
  inputs: {parameters: [{name: text}]}
  container: {image: "busybox:1.37", command: [echo, "{{inputs.parameters.text}}"]}`

// Each base grants enough to run real pods with outputs, and the controller's account has no more than it grants.
func TestEachInstallRunsRealPods(t *testing.T) {
	t.Parallel()
	for _, mode := range harness.Modes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			e := harness.New(t, harness.Options{Mode: mode, RealPods: true})
			workflow := e.WaitPhase(e.Submit(harnessRelay), v1alpha1.WorkflowSucceeded)
			assert.Equal(t, "ping pong\n", e.Logs(workflow.PodName(e.Node(workflow, "second"))))

			config, err := e.ServiceAccountConfig(e.Context(), e.ControllerNamespace, "argo")
			require.NoError(t, err)
			account, err := localcluster.Connect(config)
			require.NoError(t, err)
			_, err = account.Kube.CoreV1().Secrets(e.Namespace).List(e.Context(), metav1.ListOptions{})
			assert.True(t, apierrors.IsForbidden(err), "listing Secrets: %v", err)
			_, err = account.Kube.CoreV1().Pods("default").List(e.Context(), metav1.ListOptions{})
			assert.Equal(t, mode != harness.ClusterWide, apierrors.IsForbidden(err), "listing pods elsewhere: %v", err)
		})
	}
}
