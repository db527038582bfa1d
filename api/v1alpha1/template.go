package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Template is one reusable unit of a workflow. Exactly one of its bodies is set.
type Template struct {
	Name        string            `json:"name,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Inputs      Inputs            `json:"inputs,omitzero"`
	Outputs     Outputs           `json:"outputs,omitzero"`

	Container *corev1.Container `json:"container,omitempty"`
	Script    *ScriptTemplate   `json:"script,omitempty"`
	Steps     [][]WorkflowStep  `json:"steps,omitempty"`
	DAG       *DAGTemplate      `json:"dag,omitempty"`
	Suspend   *SuspendTemplate  `json:"suspend,omitempty"`

	Parallelism           *int64              `json:"parallelism,omitempty"`
	FailFast              *bool               `json:"failFast,omitempty"`
	Synchronization       *Synchronization    `json:"synchronization,omitempty"`
	RetryStrategy         *RetryStrategy      `json:"retryStrategy,omitempty"`
	Memoize               *Memoize            `json:"memoize,omitempty"`
	Metrics               *Metrics            `json:"metrics,omitempty"`
	ActiveDeadlineSeconds *intstr.IntOrString `json:"activeDeadlineSeconds,omitempty"`
	Timeout               string              `json:"timeout,omitempty"`
	PendingTimeout        string              `json:"pendingTimeout,omitempty"`

	Metadata                     Metadata                     `json:"metadata,omitzero"`
	NodeSelector                 map[string]string            `json:"nodeSelector,omitempty"`
	Affinity                     *corev1.Affinity             `json:"affinity,omitempty"`
	Tolerations                  []corev1.Toleration          `json:"tolerations,omitempty" patchStrategy:"merge" patchMergeKey:"key"`
	Volumes                      []corev1.Volume              `json:"volumes,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	InitContainers               []UserContainer              `json:"initContainers,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	SchedulerName                string                       `json:"schedulerName,omitempty"`
	PriorityClassName            string                       `json:"priorityClassName,omitempty"`
	ServiceAccountName           string                       `json:"serviceAccountName,omitempty"`
	AutomountServiceAccountToken *bool                        `json:"automountServiceAccountToken,omitempty"`
	Executor                     *ExecutorConfig              `json:"executor,omitempty"`
	HostAliases                  []corev1.HostAlias           `json:"hostAliases,omitempty" patchStrategy:"merge" patchMergeKey:"ip"`
	SecurityContext              *corev1.PodSecurityContext   `json:"securityContext,omitempty"`
	PodSpecPatch                 string                       `json:"podSpecPatch,omitempty"`
	PodResources                 *corev1.ResourceRequirements `json:"podResources,omitempty"`
	ResourceClaims               []corev1.PodResourceClaim    `json:"resourceClaims,omitempty"`

	Daemon          *bool    `json:"daemon,omitempty"`
	Sidecars        []Opaque `json:"sidecars,omitempty"`
	ContainerSet    Opaque   `json:"containerSet,omitempty"`
	Resource        Opaque   `json:"resource,omitempty"`
	Data            Opaque   `json:"data,omitempty"`
	HTTP            Opaque   `json:"http,omitempty"`
	Plugin          Opaque   `json:"plugin,omitempty"`
	ArchiveLocation Opaque   `json:"archiveLocation,omitempty"`
}

// ScriptTemplate is a container whose last argument is a file that holds Source.
type ScriptTemplate struct {
	corev1.Container `json:",inline"`

	Source string `json:"source,omitempty"`
}

// SuspendTemplate pauses until it is resumed, or until Duration has passed.
type SuspendTemplate struct {
	Duration string `json:"duration,omitempty"`
}

// UserContainer is a container that runs before the main one.
type UserContainer struct {
	corev1.Container `json:",inline"`

	MirrorVolumeMounts *bool `json:"mirrorVolumeMounts,omitempty"`
}

// Memoize reuses the outputs of an earlier run that had the same key.
type Memoize struct {
	Key    string `json:"key"`
	Cache  *Cache `json:"cache,omitempty"`
	MaxAge string `json:"maxAge,omitempty"`
}

// Cache says where memoized outputs are kept.
type Cache struct {
	ConfigMap *CacheConfigMap `json:"configMap,omitempty"`
}

// CacheConfigMap names the ConfigMap of a cache. Argo v3 required Key but never read it.
type CacheConfigMap struct {
	Name string `json:"name,omitempty"`
	Key  string `json:"key,omitempty"`
}

// MainContainer returns the container of a container or script template, and nil for any other.
func (t *Template) MainContainer() *corev1.Container {
	if t.Script != nil {
		return &t.Script.Container
	}
	return t.Container
}
