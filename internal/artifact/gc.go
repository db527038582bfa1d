package artifact

// GCFinalizer keeps a workflow until its artifacts have been collected.
const GCFinalizer = "workflows.argoproj.io/artifact-gc"

// MarkedAnnotation is "true" on a workflow all of whose objects carry its UID. On any other, Argo may have saved some.
const MarkedAnnotation = "artifacts.sluice.dev/marked"

// GCStrategy says when an artifact is deleted. The empty one defers to the workflow's, and then means never.
type GCStrategy string

// The strategies.
const (
	GCOnWorkflowCompletion GCStrategy = "OnWorkflowCompletion"
	GCOnWorkflowDeletion   GCStrategy = "OnWorkflowDeletion"
	GCNever                GCStrategy = "Never"
)

// GC is an artifact's artifactGC.
type GC struct {
	Strategy GCStrategy `json:"strategy,omitempty"`
	// PodMetadata and ServiceAccountName are those of the pod that deletes.
	PodMetadata        *PodMetadata `json:"podMetadata,omitempty"`
	ServiceAccountName string       `json:"serviceAccountName,omitempty"`
}

// PodMetadata has the fields of the API's Metadata, and converts to it.
type PodMetadata struct {
	Annotations map[string]string `json:"annotations,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
}

// WorkflowGC is spec.artifactGC.
type WorkflowGC struct {
	GC `json:",inline"`

	// ForceFinalizerRemoval lets the workflow go even if the collection failed.
	ForceFinalizerRemoval bool   `json:"forceFinalizerRemoval,omitempty"`
	PodSpecPatch          string `json:"podSpecPatch,omitempty"`
}

// GCStatus is status.artifactGCStatus.
type GCStatus struct {
	// StrategiesProcessed holds the strategies whose pods have been started.
	StrategiesProcessed map[GCStrategy]bool `json:"strategiesProcessed,omitempty"`
	// PodsRecouped says, by name, whether the outcome of each of those pods has been recorded.
	PodsRecouped map[string]bool `json:"podsRecouped,omitempty"`
	// NotSpecified records that the workflow has nothing to collect.
	NotSpecified bool `json:"notSpecified,omitempty"`
}

// GCStrategy returns the artifact's own strategy, or else the workflow's, or else [GCNever].
func (a Artifact) GCStrategy(workflow *WorkflowGC) GCStrategy {
	switch {
	case a.ArtifactGC != nil && a.ArtifactGC.Strategy != "":
		return a.ArtifactGC.Strategy
	case workflow != nil && workflow.Strategy != "":
		return workflow.Strategy
	}
	return GCNever
}
