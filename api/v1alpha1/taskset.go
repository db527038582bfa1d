package v1alpha1

import (
	"encoding/json"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WorkflowTaskSet carries a workflow's http and plugin steps to its agent, and their results back. It has the
// workflow's name. The controller writes only the spec, and the agent only the status.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=wfts
// +kubebuilder:subresource:status
type WorkflowTaskSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec WorkflowTaskSetSpec `json:"spec"`
	// +optional
	Status WorkflowTaskSetStatus `json:"status,omitzero"`
}

// WorkflowTaskSetSpec is what the agent is to do.
type WorkflowTaskSetSpec struct {
	// Tasks are resolved templates, by node ID.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +mapType=atomic
	Tasks map[string]Opaque `json:"tasks,omitempty"`
}

// WorkflowTaskSetStatus is what the agent has done.
type WorkflowTaskSetStatus struct {
	// +mapType=atomic
	Nodes map[string]NodeResult `json:"nodes,omitempty"`
}

// NodeResult is the state of one task, as the agent or a plugin gives it.
type NodeResult struct {
	Phase   NodePhase `json:"phase,omitempty"`
	Message string    `json:"message,omitempty"`
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Outputs  *Outputs `json:"outputs,omitempty"`
	Progress Progress `json:"progress,omitempty"`
}

// UnmarshalJSON reads a result with a wrongly typed field as that step's error, like [WorkflowTaskResult].
func (r *NodeResult) UnmarshalJSON(data []byte) error {
	type fields NodeResult
	err := json.Unmarshal(data, (*fields)(r))
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		*r = NodeResult{Phase: NodeError, Message: "the step's result is malformed: " + wrongType.Error()}
		return nil
	}
	return err
}

// WorkflowTaskSetList is a list of WorkflowTaskSet objects.
//
// +kubebuilder:object:root=true
type WorkflowTaskSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []WorkflowTaskSet `json:"items"`
}
