// Package config reads workflow-controller-configmap and publishes it as immutable snapshots.
//
// [Parse] is pure. A [Store] follows the ConfigMap and keeps the last good snapshot through bad edits and
// deletion. [NamespaceDefaults] does the same for the ConfigMaps that give one namespace its own defaults.
package config

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/validate"
)

// DefaultName is the usual name of the controller's ConfigMap.
const DefaultName = "workflow-controller-configmap"

// Problem names a key and what is wrong with it. The path starts at the ConfigMap, as in `data.parallelism`.
type Problem = validate.Problem

// Problems is the error for a ConfigMap that is refused.
type Problems = validate.Problems

// Config is one version of the controller's settings, with every default filled in. Nobody may modify it.
type Config struct {
	// Generation counts the snapshots that a [Store] has applied, from 1.
	Generation int64 `json:"-"`
	// Changed lists the top-level keys that differ from the snapshot before, or for the first from the defaults.
	Changed []string `json:"-"`
	// Warnings name the settings that are accepted, but are not honoured as written or may do harm.
	Warnings []Problem `json:"-"`

	// Namespace narrows a cluster-wide controller to one namespace.
	Namespace  string `json:"namespace"`
	InstanceID string `json:"instanceID"`

	// Parallelism and NamespaceParallelism cap running workflows. Zero is no limit.
	Parallelism          int `json:"parallelism"`
	NamespaceParallelism int `json:"namespaceParallelism"`
	// ResourceRateLimit paces pod creation. Nil is no limit.
	ResourceRateLimit *RateLimit `json:"resourceRateLimit"`

	WorkflowDefaults     *v1alpha1.Workflow `json:"workflowDefaults"`
	WorkflowRestrictions Restrictions       `json:"workflowRestrictions"`
	InitialDelay         metav1.Duration    `json:"initialDelay"`
	FailedPodRestart     FailedPodRestart   `json:"failedPodRestart"`

	MainContainer *corev1.Container `json:"mainContainer"`
	Executor      *corev1.Container `json:"executor"`
	Images        map[string]Image  `json:"images"`
	// DisableAgentPodCreation leaves http and plugin steps to an agent that somebody else runs.
	DisableAgentPodCreation bool `json:"disableAgentPodCreation"`

	// PodGCGracePeriodSeconds is nil for the pod's own grace period.
	PodGCGracePeriodSeconds  *int64          `json:"podGCGracePeriodSeconds"`
	PodGCDeleteDelayDuration metav1.Duration `json:"podGCDeleteDelayDuration"`
	// RetentionPolicy is nil if any number of finished workflows may stay.
	RetentionPolicy *RetentionPolicy `json:"retentionPolicy"`

	NodeEvents     NodeEvents     `json:"nodeEvents"`
	WorkflowEvents WorkflowEvents `json:"workflowEvents"`
	Metrics        Metrics        `json:"metricsConfig"`

	Sluice Sluice `json:"sluice"`

	Databases Databases `json:"-"`

	databaseSections
	artifacts
	unsupported
	removed
	server

	keepsLogs bool
}

// RateLimit is a token bucket.
type RateLimit struct {
	// Limit is per second.
	Limit float64 `json:"limit"`
	Burst int     `json:"burst"`
}

// Restrictions limit what a workflow may bring itself.
type Restrictions struct {
	// TemplateReferencing is empty, "Strict" or "Secure".
	TemplateReferencing string `json:"templateReferencing"`
}

// FailedPodRestart says whether a pod that failed before it started is made again. See [Config.MaxPodRestarts].
type FailedPodRestart struct {
	Enabled     bool  `json:"enabled"`
	MaxRestarts int32 `json:"maxRestarts"`
}

// Image is what an image runs when a container names no command.
type Image struct {
	Entrypoint []string `json:"entrypoint"`
	Cmd        []string `json:"cmd"`
}

// RetentionPolicy is how many finished workflows are kept, by phase. As in Argo, a count left out is zero.
type RetentionPolicy struct {
	Completed int `json:"completed"`
	Failed    int `json:"failed"`
	Errored   int `json:"errored"`
}

// NodeEvents configures the Events about nodes.
type NodeEvents struct {
	// Enabled is nil for Events within [Sluice.EventBudget], true for all of them and false for none.
	Enabled   *bool `json:"enabled"`
	SendAsPod bool  `json:"sendAsPod"`
}

// WorkflowEvents configures the Events about workflows.
type WorkflowEvents struct {
	// Enabled is as for [NodeEvents].
	Enabled *bool `json:"enabled"`
}

// Metrics describes the metrics endpoint.
type Metrics struct {
	Enabled bool   `json:"enabled"`
	Path    string `json:"path"`
	Port    int    `json:"port"`
	Secure  bool   `json:"secure"`
	// IgnoreErrors serves what could be gathered, instead of failing the scrape.
	IgnoreErrors bool `json:"ignoreErrors"`
	// TTL is how long a workflow-defined metric outlives its last update. Zero is for ever.
	TTL TTL `json:"metricsTTL"`
	// Modifiers are by metric name, without the prefix `argo_workflows_`.
	Modifiers     map[string]MetricModifier `json:"modifiers"`
	Temporality   string                    `json:"temporality"`
	DisableLegacy bool                      `json:"disableLegacy"`
}

// MetricModifier changes one metric.
type MetricModifier struct {
	Disabled           bool      `json:"disabled"`
	DisabledAttributes []string  `json:"disabledAttributes"`
	HistogramBuckets   []float64 `json:"histogramBuckets"`
}

// Sluice holds the settings that Argo does not have.
type Sluice struct {
	// MetricsScanInterval is the time between two counts of the caches.
	MetricsScanInterval metav1.Duration `json:"metricsScanInterval"`
	// ResyncPeriod is how often each unfinished workflow is looked at without an event.
	ResyncPeriod metav1.Duration `json:"resyncPeriod"`
	// OverlapScanInterval is how often other instances are looked for that hand out the same locks. Zero is never.
	OverlapScanInterval metav1.Duration `json:"overlapScanInterval"`
	// CacheNamespace is [CacheInController] or [CacheInWorkflow].
	CacheNamespace string `json:"cacheNamespace"`
	// EventBudget paces Normal Events that the config does not ask for by name.
	EventBudget EventBudget `json:"eventBudget"`
}

// Where memoization caches are kept.
const (
	CacheInController = "controller"
	CacheInWorkflow   = "workflow"
)

// EventBudget is a token bucket.
type EventBudget struct {
	PerSecond float64 `json:"perSecond"`
	Burst     int     `json:"burst"`
}

// server holds the keys that only Argo's server reads.
type server struct {
	Links    v1alpha1.Opaque `json:"links"`
	Columns  v1alpha1.Opaque `json:"columns"`
	NavColor v1alpha1.Opaque `json:"navColor"`
	SSO      v1alpha1.Opaque `json:"sso"`
}
