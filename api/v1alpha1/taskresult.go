package v1alpha1

import (
	"encoding/json"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WorkflowTaskResult carries a step's outputs from its executor to the controller. It is named by node ID.
//
// +kubebuilder:object:root=true
type WorkflowTaskResult struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Phase   NodePhase `json:"phase,omitempty"`
	Message string    `json:"message,omitempty"`
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +mapType=atomic
	Outputs  *Outputs `json:"outputs,omitempty"`
	Progress Progress `json:"progress,omitempty"`
}

// UnmarshalJSON reads a report with a wrongly typed field as that step's error. Steps write these objects
// themselves, and one that could not be decoded would stop every list and watch of them.
func (r *WorkflowTaskResult) UnmarshalJSON(data []byte) error {
	type fields WorkflowTaskResult
	err := json.Unmarshal(data, (*fields)(r))
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		r.Phase, r.Message, r.Outputs = NodeError, "the step's report is malformed: "+wrongType.Error(), nil
		return nil
	}
	return err
}

// WorkflowTaskResultList is a list of WorkflowTaskResult objects.
//
// +kubebuilder:object:root=true
type WorkflowTaskResultList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []WorkflowTaskResult `json:"items"`
}
