package podspec

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/agent/task"
)

const getPods = "resource: {action: get, flags: [pods]}\n"

func agentTaskOf(t *testing.T, container *corev1.Container) task.Task {
	t.Helper()
	given, err := task.FromEnvironment(func(name string) string { return variable(container, name) })
	require.NoError(t, err)
	return given
}

func TestResourceStepIsOneRestrictedContainer(t *testing.T) {
	pod := build(t, request(t, "serviceAccountName: etl", getPods), Settings{ExecutorImage: "executor"})
	require.Len(t, pod.Spec.Containers, 1)
	assert.Empty(t, pod.Spec.InitContainers)
	main := &pod.Spec.Containers[0]
	assert.Equal(t, "etl", pod.Spec.ServiceAccountName)
	assert.Equal(t, "executor", main.Image)
	assert.True(t, *main.SecurityContext.ReadOnlyRootFilesystem)
	assert.Equal(t, []string{"pods"}, agentTaskOf(t, main).Resource.Flags)
}

func TestResourceAttemptSurvivesStorageAndChangesWithARetry(t *testing.T) {
	attempt := func(started time.Time) string {
		r := request(t, "{}", getPods)
		r.Node.StartedAt = metav1.NewTime(started)
		return agentTaskOf(t, &build(t, r, Settings{}).Spec.Containers[0]).Resource.Attempt
	}
	assert.Equal(t, attempt(time.Unix(7, 0)), attempt(time.Unix(7, 500)))
	assert.NotEqual(t, attempt(time.Unix(7, 0)), attempt(time.Unix(8, 0)))
}

func TestResourceStepActsAsTheExecutorsAccountIfThereIsOne(t *testing.T) {
	const outputs = "outputs: {parameters: [{name: a, valueFrom: {jqFilter: .a}}]}"
	pod := build(t, request(t, "{automountServiceAccountToken: false, executor: {serviceAccountName: bot}}", getPods+outputs), Settings{})
	require.Len(t, pod.Spec.Containers, 1)
	assert.Contains(t, pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: executorTokenVolume, MountPath: podTokenDir})
	assert.Equal(t, ".a", taskOf(t, pod).Parameters[0].ValueFrom.JQFilter)

	_, err := Build(request(t, "automountServiceAccountToken: false", getPods), Settings{})
	assert.ErrorContains(t, err, "executor.serviceAccountName must not be empty")
}
