package pods

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestAPendingPodThatHasRunAContainerGetsADeadlineAndKeepsItsLogs(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node"}, Status: corev1.PodStatus{
		Phase: corev1.PodPending, ContainerStatuses: []corev1.ContainerStatus{{Name: "main"}, {Name: "proxy"}},
	}}
	assert.False(t, heedsDeadline(pod))
	pod.Status.ContainerStatuses[0].ContainerID = "containerd://1"
	assert.True(t, heedsDeadline(pod))
}
