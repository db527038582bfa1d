package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CronWorkflow starts workflows on a schedule.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=cwf;cronwf
// +kubebuilder:printcolumn:name="Schedule",type=string,JSONPath=".spec['schedules','schedule']"
// +kubebuilder:printcolumn:name="Timezone",type=string,JSONPath=".spec.timezone",priority=1
// +kubebuilder:printcolumn:name="Suspend",type=boolean,JSONPath=".spec.suspend"
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=".status.phase"
// +kubebuilder:printcolumn:name="Last Run",type=date,JSONPath=".status.lastScheduledTime"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Error",type=string,JSONPath=".status.conditions[0].type"
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=".status.conditions[0].message"
type CronWorkflow struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +mapType=atomic
	Spec CronWorkflowSpec `json:"spec"`
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +mapType=atomic
	Status CronWorkflowStatus `json:"status,omitzero"`
}

// CronWorkflowList is a list of CronWorkflow objects.
//
// +kubebuilder:object:root=true
type CronWorkflowList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []CronWorkflow `json:"items"`
}

// CronWorkflowSpec says what runs, and when.
type CronWorkflowSpec struct {
	WorkflowSpec     WorkflowSpec       `json:"workflowSpec"`
	WorkflowMetadata *metav1.ObjectMeta `json:"workflowMetadata,omitempty"`
	Schedules        []string           `json:"schedules,omitempty"`
	// Schedule is Argo v3's singular form. It counts as one more of Schedules.
	Schedule                   string            `json:"schedule,omitempty"`
	Timezone                   string            `json:"timezone,omitempty"`
	When                       string            `json:"when,omitempty"`
	Suspend                    bool              `json:"suspend,omitempty"`
	ConcurrencyPolicy          ConcurrencyPolicy `json:"concurrencyPolicy,omitempty"`
	StartingDeadlineSeconds    *int64            `json:"startingDeadlineSeconds,omitempty"`
	SuccessfulJobsHistoryLimit *int32            `json:"successfulJobsHistoryLimit,omitempty"`
	FailedJobsHistoryLimit     *int32            `json:"failedJobsHistoryLimit,omitempty"`
	StopStrategy               *StopStrategy     `json:"stopStrategy,omitempty"`
}

// ConcurrencyPolicy says what a tick does while an earlier run is active. Empty means Allow.
type ConcurrencyPolicy string

// The concurrency policies.
const (
	ConcurrencyAllow   ConcurrencyPolicy = "Allow"
	ConcurrencyForbid  ConcurrencyPolicy = "Forbid"
	ConcurrencyReplace ConcurrencyPolicy = "Replace"
)

// StopStrategy ends the scheduling once its expression is true.
type StopStrategy struct {
	Expression string `json:"expression"`
}

// CronWorkflowStatus records the runs of a CronWorkflow.
type CronWorkflowStatus struct {
	Active            []corev1.ObjectReference `json:"active,omitempty"`
	LastScheduledTime *metav1.Time             `json:"lastScheduledTime,omitempty"`
	Conditions        []Condition              `json:"conditions,omitempty"`
	Succeeded         int64                    `json:"succeeded"`
	Failed            int64                    `json:"failed"`
	Phase             CronWorkflowPhase        `json:"phase,omitempty"`
}

// CronWorkflowPhase says whether a CronWorkflow still schedules.
type CronWorkflowPhase string

// The phases of a CronWorkflow.
const (
	CronActive  CronWorkflowPhase = "Active"
	CronStopped CronWorkflowPhase = "Stopped"
)
