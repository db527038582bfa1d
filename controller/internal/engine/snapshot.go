package engine

import (
	"regexp"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/fault"
	"sluice.dev/sluice/controller/internal/podstate"
	"sluice.dev/sluice/internal/lock"
)

// Snapshot is all that one pass may know. The engine modifies none of it but Memory.
type Snapshot struct {
	// Workflow has its nodes in Status.Nodes, never compressed.
	Workflow *v1alpha1.Workflow
	// Malformed says why the stored object could not be read in full, if so. It fails the workflow.
	Malformed error
	Now       time.Time
	Settings  Settings

	// Pods are by node ID. They include those just created and those deleted before their outcome was stored.
	// A pod whose outcome is stored may be left out.
	Pods map[string]Pod
	// Results are the executors' reports, by node ID.
	Results map[string]*v1alpha1.WorkflowTaskResult
	// Refusals say why a node's pod could not be created, by node ID. The empty ID is for Plan.Prerequisites.
	Refusals map[string]Refusal

	Locks   Locks
	Sources Sources
	// Memory carries what the engine derived in earlier passes over this workflow. A zero one is always valid.
	Memory *Memory
}

// Settings are the parts of the configuration that decide what runs.
type Settings struct {
	// Defaults are the namespace's workflow defaults merged over the global ones, or nil.
	Defaults *v1alpha1.Workflow
	// TemplateReferencing is empty, "Strict" or "Secure".
	TemplateReferencing string
	// MaxPodRestarts is how often a pod that failed before it started is made again. Zero is never.
	MaxPodRestarts int32
	// PodNames is [v1alpha1.PodNamesV1] or [v1alpha1.PodNamesV2].
	PodNames string
	// UnlimitedDepth lifts the limit on recursion.
	UnlimitedDepth bool
	// TransientErrors matches further messages that count as transient. It may be nil.
	TransientErrors *regexp.Regexp
}

// Pod is a pod as last seen.
type Pod = podstate.Pod

// Refusal is a failed attempt to create something.
type Refusal = fault.Refusal

// Locks is the ledger's view of this workflow.
type Locks interface {
	// Admitted reports whether the workflow has a place under the controller's and the namespace's parallelism.
	Admitted() bool
	// Standing returns the state of the request of a node, or of the workflow itself for an empty ID.
	Standing(node string) Standing
}

// Standing is the state of one request. It is zero for a request that the ledger has not been told of.
type Standing = lock.Standing

// Sources looks up what a workflow refers to. An error means that the answer is not known yet, which is
// never absence: the engine waits, and is called again.
type Sources interface {
	// Template returns a WorkflowTemplate of the workflow's namespace, or a ClusterWorkflowTemplate.
	Template(name string, cluster bool) (TemplateSource, error)
	// Parameter returns a key of a ConfigMap in the workflow's namespace.
	Parameter(configMap, key string) (ParameterSource, error)
	// Cached returns a memoization entry.
	Cached(cache, key string) (CacheSource, error)
	// Result asks the API server for a report that is not among Snapshot.Results. It is nil if there is none.
	Result(nodeID string) (*v1alpha1.WorkflowTaskResult, error)
}

// TemplateSource is a referenced template. Spec is nil if it cannot be used, and Problem says why.
type TemplateSource struct {
	Spec    *v1alpha1.WorkflowSpec
	Problem string
}

// ParameterSource is a value from a ConfigMap. Unless it is found, Problem names the ConfigMap, the key and the cause.
type ParameterSource struct {
	Found   bool
	Value   string
	Problem string
}

// CacheSource is a memoization entry. Problem is set if the cache may not be used.
type CacheSource struct {
	Found   bool
	Outputs *v1alpha1.Outputs
	Created time.Time
	Problem string
}
