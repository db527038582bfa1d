package pods

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/podstate"
)

// Disposal is what becomes of a stopped pod. The zero one labels it completed and leaves it.
type Disposal struct {
	Delete bool
	// GraceSeconds goes with Delete, and may be nil.
	GraceSeconds *int64
	// At is the earliest moment to act.
	At time.Time
}

// Collection is what decides a pod's disposal, beside the podGC strategy that the pod itself carries.
type Collection struct {
	// Phase is that of the pod's workflow.
	Phase v1alpha1.WorkflowPhase
	// PodGC is the workflow's, for its selector. It may be nil.
	PodGC *v1alpha1.PodGC
	// Delay and GraceSeconds are the controller's defaults.
	Delay        time.Duration
	GraceSeconds *int64
	// Keep forbids deleting, whatever the strategy.
	Keep bool
}

// Disposal decides on a stopped pod. It returns false while the answer depends on how the workflow ends.
func (c Collection) Disposal(pod *corev1.Pod, now time.Time) (Disposal, bool) {
	keep := Disposal{At: now}
	if pod.DeletionTimestamp != nil || c.Keep || !c.selects(pod) {
		return keep, true
	}
	strategy, delayText, _ := strings.Cut(pod.Annotations[v1alpha1.AnnotationPodGCStrategy], "/")
	delay, err := time.ParseDuration(delayText)
	if err != nil || delay < 0 {
		delay = c.Delay
	}
	var collect bool
	switch v1alpha1.PodGCStrategy(strategy) {
	case v1alpha1.PodGCOnPodCompletion:
		collect = true
	case v1alpha1.PodGCOnPodSuccess:
		collect = podstate.Pod{Pod: pod}.Succeeded()
	case v1alpha1.PodGCOnWorkflowCompletion, v1alpha1.PodGCOnWorkflowSuccess:
		if !c.Phase.Completed() {
			return Disposal{}, false
		}
		collect = strategy == string(v1alpha1.PodGCOnWorkflowCompletion) || c.Phase == v1alpha1.WorkflowSucceeded
	}
	if !collect {
		return keep, true
	}
	return Disposal{Delete: true, GraceSeconds: c.GraceSeconds, At: now.Add(delay)}, true
}

func (c Collection) selects(pod *corev1.Pod) bool {
	if c.PodGC == nil || c.PodGC.LabelSelector == nil {
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(c.PodGC.LabelSelector)
	return err == nil && selector.Matches(labels.Set(pod.Labels))
}
