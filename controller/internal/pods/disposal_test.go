package pods

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

func TestDisposal(t *testing.T) {
	const running, succeeded, failed = v1alpha1.WorkflowRunning, v1alpha1.WorkflowSucceeded, v1alpha1.WorkflowFailed
	others := &v1alpha1.PodGC{LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"tidy": "yes"}}}
	now := time.Now()
	keep, undecided := Disposal{At: now}, Disposal{}
	deleteIn := func(delay time.Duration) Disposal { return Disposal{Delete: true, At: now.Add(delay)} }

	for name, c := range map[string]struct {
		strategy   string
		pod        corev1.PodPhase
		collection Collection
		want       Disposal
	}{
		"no strategy":             {"", corev1.PodSucceeded, Collection{Phase: succeeded}, keep},
		"own delay":               {"OnPodCompletion/3s", corev1.PodFailed, Collection{Phase: running, Delay: time.Hour}, deleteIn(3 * time.Second)},
		"default delay":           {"OnPodSuccess", corev1.PodSucceeded, Collection{Phase: running, Delay: time.Hour}, deleteIn(time.Hour)},
		"failed pod is kept":      {"OnPodSuccess/0s", corev1.PodFailed, Collection{Phase: running}, keep},
		"workflow still runs":     {"OnWorkflowCompletion/0s", corev1.PodSucceeded, Collection{Phase: running}, undecided},
		"workflow ended":          {"OnWorkflowCompletion/0s", corev1.PodSucceeded, Collection{Phase: failed}, deleteIn(0)},
		"workflow succeeded":      {"OnWorkflowSuccess/0s", corev1.PodFailed, Collection{Phase: succeeded}, deleteIn(0)},
		"workflow failed":         {"OnWorkflowSuccess/0s", corev1.PodSucceeded, Collection{Phase: failed}, keep},
		"selector picks others":   {"OnPodCompletion/0s", corev1.PodSucceeded, Collection{Phase: running, PodGC: others}, keep},
		"logs are to be archived": {"OnPodCompletion/0s", corev1.PodSucceeded, Collection{Phase: running, Keep: true}, keep},
	} {
		pod := &corev1.Pod{Status: corev1.PodStatus{Phase: c.pod}}
		pod.Annotations = map[string]string{v1alpha1.AnnotationPodGCStrategy: c.strategy}
		got, decided := c.collection.Disposal(pod, now)
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, c.want != undecided, decided, name)
	}
}
