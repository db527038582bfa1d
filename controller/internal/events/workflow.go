package events

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
)

// Reference points to an object of this API group.
func Reference(kind string, object metav1.Object) corev1.ObjectReference {
	return reference(v1alpha1.GroupVersion.String(), kind, object)
}

// ConfigMapReference points to a ConfigMap.
func ConfigMapReference(configMap *corev1.ConfigMap) corev1.ObjectReference {
	return reference("v1", "ConfigMap", configMap)
}

func reference(apiVersion, kind string, object metav1.Object) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: apiVersion, Kind: kind,
		Namespace: object.GetNamespace(), Name: object.GetName(),
		UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
	}
}

// WorkflowPhase records that a workflow has entered its phase, with Argo's reasons.
func (r *Recorder) WorkflowPhase(wf *v1alpha1.Workflow, settings config.WorkflowEvents) {
	var event Event
	switch wf.Status.Phase {
	case v1alpha1.WorkflowRunning:
		event = Event{Reason: "WorkflowRunning", Message: "Workflow Running"}
	case v1alpha1.WorkflowSucceeded:
		event = Event{Reason: "WorkflowSucceeded", Message: "Workflow completed"}
	case v1alpha1.WorkflowFailed, v1alpha1.WorkflowError:
		event = Event{Reason: "WorkflowFailed", Message: wf.Status.Message, Warning: true}
	default:
		return
	}
	if r.admits(settings.Enabled, event.Warning) {
		event.Object = Reference(v1alpha1.KindWorkflow, wf)
		r.Record(event)
	}
}

// NodePhase records that a node has entered its phase. Before is its earlier one, and pod the UID of its pod, if any.
func (r *Recorder) NodePhase(wf *v1alpha1.Workflow, node *v1alpha1.NodeStatus, before v1alpha1.NodePhase, pod types.UID, settings config.NodeEvents) {
	ended := node.Phase == v1alpha1.NodeSucceeded || node.Phase.Unsuccessful()
	// A quick node is never stored as Running, but those who follow Events expect both.
	if node.Phase == v1alpha1.NodeRunning || (ended && before != v1alpha1.NodeRunning) {
		r.node(wf, node, v1alpha1.NodeRunning, "", pod, settings)
	}
	if ended {
		r.node(wf, node, node.Phase, node.Message, pod, settings)
	}
}

func (r *Recorder) node(wf *v1alpha1.Workflow, node *v1alpha1.NodeStatus, phase v1alpha1.NodePhase, detail string, pod types.UID, settings config.NodeEvents) {
	if !r.admits(settings.Enabled, phase.Unsuccessful()) {
		return
	}
	event := Event{
		Object:  Reference(v1alpha1.KindWorkflow, wf),
		Warning: phase.Unsuccessful(),
		Reason:  "WorkflowNode" + string(phase),
		Message: fmt.Sprintf("%s node %s", phase, node.Name),
		Annotations: map[string]string{
			v1alpha1.AnnotationNodeName:      node.Name,
			v1alpha1.AnnotationNodeID:        node.ID,
			v1alpha1.AnnotationNodeType:      string(node.Type),
			v1alpha1.AnnotationNodeStartTime: strconv.FormatInt(node.StartedAt.UnixNano(), 10),
		},
	}
	if detail != "" {
		event.Message += ": " + detail
	}
	if settings.SendAsPod && pod != "" {
		event.Object = corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: wf.Namespace, Name: wf.PodName(node), UID: pod}
		event.Annotations["workflows.argoproj.io/workflow-name"] = wf.Name
		event.Annotations["workflows.argoproj.io/workflow-uid"] = string(wf.UID)
	}
	r.Record(event)
}
