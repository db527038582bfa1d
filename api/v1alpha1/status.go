package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WorkflowStatus is all that the controller knows of a run.
type WorkflowStatus struct {
	Phase             WorkflowPhase     `json:"phase,omitempty"`
	Message           string            `json:"message,omitempty"`
	StartedAt         metav1.Time       `json:"startedAt,omitzero"`
	FinishedAt        metav1.Time       `json:"finishedAt,omitzero"`
	EstimatedDuration int               `json:"estimatedDuration,omitempty"`
	Progress          Progress          `json:"progress,omitempty"`
	Conditions        []Condition       `json:"conditions,omitempty"`
	ResourcesDuration ResourcesDuration `json:"resourcesDuration,omitempty"`
	Outputs           *Outputs          `json:"outputs,omitempty"`

	Nodes Nodes `json:"nodes,omitempty"`
	// CompressedNodes stands in for Nodes in a large workflow: base64 of their compressed JSON.
	CompressedNodes string `json:"compressedNodes,omitempty"`

	StoredTemplates             map[string]Template    `json:"storedTemplates,omitempty"`
	StoredWorkflowTemplateSpec  *WorkflowSpec          `json:"storedWorkflowTemplateSpec,omitempty"`
	Synchronization             *SynchronizationStatus `json:"synchronization,omitempty"`
	PersistentVolumeClaims      []corev1.Volume        `json:"persistentVolumeClaims,omitempty"`
	TaskResultsCompletionStatus map[string]bool        `json:"taskResultsCompletionStatus,omitempty"`

	OffloadNodeStatusVersion string `json:"offloadNodeStatusVersion,omitempty"`
	ArtifactRepositoryRef    Opaque `json:"artifactRepositoryRef,omitempty"`
	ArtifactGCStatus         Opaque `json:"artifactGCStatus,omitempty"`
}

// WorkflowPhase is the state of a workflow. It is empty until the controller has seen it.
type WorkflowPhase string

// The phases of a workflow.
const (
	WorkflowPending   WorkflowPhase = "Pending"
	WorkflowRunning   WorkflowPhase = "Running"
	WorkflowSucceeded WorkflowPhase = "Succeeded"
	WorkflowFailed    WorkflowPhase = "Failed"
	WorkflowError     WorkflowPhase = "Error"
)

// Completed reports whether the phase is final.
func (p WorkflowPhase) Completed() bool {
	return p == WorkflowSucceeded || p == WorkflowFailed || p == WorkflowError
}

// Progress is "done/total".
type Progress string

// ResourcesDuration is the use of each resource, in seconds of a standard amount.
type ResourcesDuration map[corev1.ResourceName]int64

// Condition is one fact about a workflow or a CronWorkflow.
type Condition struct {
	Type    ConditionType          `json:"type,omitempty"`
	Status  metav1.ConditionStatus `json:"status,omitempty"`
	Message string                 `json:"message,omitempty"`
}

// ConditionType names a condition.
type ConditionType string

// The condition types. Deadlock is Sluice's own.
const (
	ConditionCompleted       ConditionType = "Completed"
	ConditionPodRunning      ConditionType = "PodRunning"
	ConditionSpecWarning     ConditionType = "SpecWarning"
	ConditionSpecError       ConditionType = "SpecError"
	ConditionMetricsError    ConditionType = "MetricsError"
	ConditionSubmissionError ConditionType = "SubmissionError"
	ConditionArtifactGCError ConditionType = "ArtifactGCError"
	ConditionDeadlock        ConditionType = "Deadlock"
)
