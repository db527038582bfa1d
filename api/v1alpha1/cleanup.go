package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TTLStrategy says how long a finished workflow is kept.
type TTLStrategy struct {
	SecondsAfterCompletion *int32 `json:"secondsAfterCompletion,omitempty"`
	SecondsAfterSuccess    *int32 `json:"secondsAfterSuccess,omitempty"`
	SecondsAfterFailure    *int32 `json:"secondsAfterFailure,omitempty"`
}

// PodGC says which finished pods are deleted, and when.
type PodGC struct {
	Strategy            PodGCStrategy         `json:"strategy,omitempty"`
	LabelSelector       *metav1.LabelSelector `json:"labelSelector,omitempty"`
	DeleteDelayDuration string                `json:"deleteDelayDuration,omitempty"`
}

// PodGCStrategy names the moment at which pods are deleted. Empty keeps them.
type PodGCStrategy string

// The pod collection strategies.
const (
	PodGCOnPodCompletion      PodGCStrategy = "OnPodCompletion"
	PodGCOnPodSuccess         PodGCStrategy = "OnPodSuccess"
	PodGCOnWorkflowCompletion PodGCStrategy = "OnWorkflowCompletion"
	PodGCOnWorkflowSuccess    PodGCStrategy = "OnWorkflowSuccess"
)

// VolumeClaimGC says when the claims made from volumeClaimTemplates are deleted.
type VolumeClaimGC struct {
	Strategy VolumeClaimGCStrategy `json:"strategy,omitempty"`
}

// VolumeClaimGCStrategy names the moment at which claims are deleted. Empty means on success.
type VolumeClaimGCStrategy string

// The claim collection strategies.
const (
	VolumeClaimGCOnCompletion VolumeClaimGCStrategy = "OnWorkflowCompletion"
	VolumeClaimGCOnSuccess    VolumeClaimGCStrategy = "OnWorkflowSuccess"
)
