package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Workflow is one run of a graph of templates.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=wf
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=.status.phase
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=.status.message
type Workflow struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +mapType=atomic
	Spec WorkflowSpec `json:"spec"`
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +mapType=atomic
	Status WorkflowStatus `json:"status,omitzero"`
}

// WorkflowList is a list of Workflow objects.
//
// +kubebuilder:object:root=true
type WorkflowList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Workflow `json:"items"`
}

// WorkflowSpec says what a workflow runs, and how.
type WorkflowSpec struct {
	Entrypoint          string               `json:"entrypoint,omitempty"`
	Templates           []Template           `json:"templates,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	TemplateDefaults    *Template            `json:"templateDefaults,omitempty"`
	WorkflowTemplateRef *WorkflowTemplateRef `json:"workflowTemplateRef,omitempty"`
	Arguments           Arguments            `json:"arguments,omitzero"`
	OnExit              string               `json:"onExit,omitempty"`
	Hooks               LifecycleHooks       `json:"hooks,omitempty"`

	Parallelism           *int64           `json:"parallelism,omitempty"`
	Priority              *int32           `json:"priority,omitempty"`
	Synchronization       *Synchronization `json:"synchronization,omitempty"`
	RetryStrategy         *RetryStrategy   `json:"retryStrategy,omitempty"`
	ActiveDeadlineSeconds *int64           `json:"activeDeadlineSeconds,omitempty"`
	Suspend               *bool            `json:"suspend,omitempty"`
	Shutdown              ShutdownStrategy `json:"shutdown,omitempty"`

	ServiceAccountName           string                            `json:"serviceAccountName,omitempty"`
	AutomountServiceAccountToken *bool                             `json:"automountServiceAccountToken,omitempty"`
	Executor                     *ExecutorConfig                   `json:"executor,omitempty"`
	Volumes                      []corev1.Volume                   `json:"volumes,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	VolumeClaimTemplates         []corev1.PersistentVolumeClaim    `json:"volumeClaimTemplates,omitempty"`
	NodeSelector                 map[string]string                 `json:"nodeSelector,omitempty"`
	Affinity                     *corev1.Affinity                  `json:"affinity,omitempty"`
	Tolerations                  []corev1.Toleration               `json:"tolerations,omitempty" patchStrategy:"merge" patchMergeKey:"key"`
	ImagePullSecrets             []corev1.LocalObjectReference     `json:"imagePullSecrets,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	HostNetwork                  *bool                             `json:"hostNetwork,omitempty"`
	DNSPolicy                    *corev1.DNSPolicy                 `json:"dnsPolicy,omitempty"`
	DNSConfig                    *corev1.PodDNSConfig              `json:"dnsConfig,omitempty"`
	SchedulerName                string                            `json:"schedulerName,omitempty"`
	PodPriorityClassName         string                            `json:"podPriorityClassName,omitempty"`
	HostAliases                  []corev1.HostAlias                `json:"hostAliases,omitempty" patchStrategy:"merge" patchMergeKey:"ip"`
	SecurityContext              *corev1.PodSecurityContext        `json:"securityContext,omitempty"`
	PodSpecPatch                 string                            `json:"podSpecPatch,omitempty"`
	PodMetadata                  *Metadata                         `json:"podMetadata,omitempty"`
	PodResources                 *corev1.ResourceRequirements      `json:"podResources,omitempty"`
	ResourceClaims               []corev1.PodResourceClaim         `json:"resourceClaims,omitempty"`
	PodDisruptionBudget          *policyv1.PodDisruptionBudgetSpec `json:"podDisruptionBudget,omitempty"`

	TTLStrategy      *TTLStrategy      `json:"ttlStrategy,omitempty"`
	PodGC            *PodGC            `json:"podGC,omitempty"`
	VolumeClaimGC    *VolumeClaimGC    `json:"volumeClaimGC,omitempty"`
	Metrics          *Metrics          `json:"metrics,omitempty"`
	WorkflowMetadata *WorkflowMetadata `json:"workflowMetadata,omitempty"`

	ArchiveLogs           *bool    `json:"archiveLogs,omitempty"`
	ArtifactRepositoryRef Opaque   `json:"artifactRepositoryRef,omitempty"`
	ArtifactGC            Opaque   `json:"artifactGC,omitempty"`
	ExecutorPlugins       []Opaque `json:"executorPlugins,omitempty"`
}

// WorkflowTemplateRef names the template whose whole spec a workflow runs.
type WorkflowTemplateRef struct {
	Name         string `json:"name,omitempty"`
	ClusterScope bool   `json:"clusterScope,omitempty"`
}

// ShutdownStrategy says how a workflow is ended early.
type ShutdownStrategy string

// Stop runs exit handlers; Terminate does not.
const (
	ShutdownStop      ShutdownStrategy = "Stop"
	ShutdownTerminate ShutdownStrategy = "Terminate"
)

// ExecutorConfig sets the identity that reports a step's outputs.
type ExecutorConfig struct {
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
}

// Metadata is put on pods.
type Metadata struct {
	Annotations map[string]string `json:"annotations,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
}

// WorkflowMetadata is put on the workflow when it is first seen.
type WorkflowMetadata struct {
	Labels      map[string]string         `json:"labels,omitempty"`
	Annotations map[string]string         `json:"annotations,omitempty"`
	LabelsFrom  map[string]LabelValueFrom `json:"labelsFrom,omitempty"`
}

// LabelValueFrom computes a label's value.
type LabelValueFrom struct {
	Expression string `json:"expression"`
}

// ExecSpec returns the spec that runs: the one pinned from workflowTemplateRef, or else the workflow's own.
func (w *Workflow) ExecSpec() *WorkflowSpec {
	if w.Status.StoredWorkflowTemplateSpec != nil {
		return w.Status.StoredWorkflowTemplateSpec
	}
	return &w.Spec
}

// Template returns the template of that name, or nil.
func (s *WorkflowSpec) Template(name string) *Template {
	for i := range s.Templates {
		if s.Templates[i].Name == name {
			return &s.Templates[i]
		}
	}
	return nil
}
