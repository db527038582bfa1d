package pass

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/api/v1alpha1"
)

// Sources looks up what a workflow refers to. An error means that the answer is not known yet, which is
// never absence: the engine waits, and is called again. Answers come from caches, but confirming an absence takes
// a request: that is the only I/O which a pass can cause.
type Sources interface {
	// Template returns a WorkflowTemplate of the workflow's namespace, or a ClusterWorkflowTemplate.
	Template(name string, cluster bool) (TemplateSource, error)
	// Parameter returns a key of a ConfigMap in the workflow's namespace.
	Parameter(configMap, key string) (ParameterSource, error)
	// Repository returns an artifact repository from a ConfigMap.
	Repository(RepositoryQuery) (RepositorySource, error)
	// Cached returns a memoization entry.
	Cached(cache, key string) (CacheSource, error)
	// WatchedResult returns the report of a node's executor as the watch last saw it, or nil.
	WatchedResult(nodeID string) *v1alpha1.WorkflowTaskResult
	// Result asks the API server for that report. It is nil if there is none.
	Result(nodeID string) (*v1alpha1.WorkflowTaskResult, error)
}

// TemplateSource is a referenced template. Spec is nil if it cannot be used, and Problem says why.
type TemplateSource struct {
	Spec    *v1alpha1.WorkflowSpec
	Problem string
	// UID and Generation tell one version of the spec from another.
	UID        types.UID
	Generation int64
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

// NotYet is the error for something that may still arrive. What needs it waits, and shows the text.
type NotYet string

func (e NotYet) Error() string { return string(e) }

// IsNotYet reports whether an error is, or wraps, a [NotYet].
func IsNotYet(err error) bool {
	_, is := errors.AsType[NotYet](err)
	return is
}
