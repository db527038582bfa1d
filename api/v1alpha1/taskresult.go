package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// WorkflowTaskResultList is a list of WorkflowTaskResult objects.
//
// +kubebuilder:object:root=true
type WorkflowTaskResultList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []WorkflowTaskResult `json:"items"`
}
