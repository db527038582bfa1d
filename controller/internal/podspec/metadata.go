package podspec

import (
	"fmt"
	"maps"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/step"
)

const annotationDefaultContainer = "kubectl.kubernetes.io/default-container"

// metadata lays the controller's labels and annotations over the user's, since it finds its pods by them.
func (b *builder) metadata() metav1.ObjectMeta {
	meta := ownedBy(b.Workflow, b.Workflow.PodName(b.Node))
	labels := map[string]string{}
	annotations := map[string]string{annotationDefaultContainer: b.primaryName()}
	for _, user := range []*v1alpha1.Metadata{b.Spec.PodMetadata, &b.Template.Metadata} {
		if user != nil {
			maps.Copy(labels, user.Labels)
			maps.Copy(annotations, user.Annotations)
		}
	}
	maps.Copy(labels, meta.Labels)
	labels[v1alpha1.LabelCompleted] = "false"
	setIf(labels, v1alpha1.LabelOnExit, "true", b.OnExit)
	setIf(labels, v1alpha1.LabelInstanceID, b.settings.InstanceID, b.settings.InstanceID != "")
	annotations[v1alpha1.AnnotationNodeName] = b.Node.Name
	annotations[v1alpha1.AnnotationNodeID] = b.Node.ID
	setIf(annotations, AnnotationReports, "true", b.reports)
	setIf(annotations, AnnotationDaemon, "true", step.IsDaemon(b.Template))
	setIf(annotations, AnnotationContainers, strings.Join(b.own, ","), b.set != nil)
	if gc := b.Spec.PodGC; gc != nil {
		delay, err := time.ParseDuration(gc.DeleteDelayDuration)
		if err != nil || delay < 0 {
			delay = b.settings.PodGCDelay
		}
		annotations[v1alpha1.AnnotationPodGCStrategy] = fmt.Sprintf("%s/%s", gc.Strategy, delay)
	}
	meta.Labels, meta.Annotations = labels, annotations
	if !b.settings.NoFinalizer {
		meta.Finalizers = []string{v1alpha1.FinalizerPodStatus}
	}
	return meta
}

func setIf(values map[string]string, key, value string, present bool) {
	if present {
		values[key] = value
	} else {
		delete(values, key)
	}
}

func ownedBy(workflow *v1alpha1.Workflow, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:      name,
		Namespace: workflow.Namespace,
		Labels:    map[string]string{v1alpha1.LabelWorkflow: workflow.Name},
		OwnerReferences: []metav1.OwnerReference{
			*metav1.NewControllerRef(workflow, v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflow)),
		},
	}
}
