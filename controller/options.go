package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/internal/artifact"
)

// Options are the settings that are fixed for the life of a controller. The zero value of a field is its default.
type Options struct {
	// REST reaches the API server. Its QPS and Burst are replaced by those below.
	REST *rest.Config
	// Namespace is the controller's own, which holds its ConfigMap and the memoization caches.
	Namespace string
	// ConfigMap names the controller's ConfigMap.
	ConfigMap string
	// ManagedNamespaces are watched one by one. Empty means the config's `namespace`, or else all.
	ManagedNamespaces []string

	// QPS and Burst limit all requests together. Zero leaves it to the API server's priority and fairness.
	QPS   float32
	Burst int

	WorkflowWorkers   int
	PodCleanupWorkers int
	TTLWorkers        int
	CronWorkers       int
	ArchiveWorkers    int

	// ExecutorImage and ExecutorImagePullPolicy win over the config's `executor`.
	ExecutorImage           string
	ExecutorImagePullPolicy corev1.PullPolicy
	// NoRegistries is for a node that pulls no images. An image that the config does not list has no entrypoint.
	NoRegistries bool
	// RegistryKeychain gives the controller's own login to a registry that refuses a pod's pull secrets. Nil has none.
	RegistryKeychain authn.Keychain

	// ArtifactRepository is the JSON of the repository that serves if the config names no store. It may be nil.
	ArtifactRepository []byte
	// NoArtifactGC deletes no artifacts, whatever a workflow's artifactGC says.
	NoArtifactGC bool

	// ExecutorPlugins allows the plugins of labelled ConfigMaps, and WorkflowLevelExecutorPlugins a workflow's own.
	ExecutorPlugins, WorkflowLevelExecutorPlugins bool
	// AgentWorkers is how many requests one workflow's agent has under way at once, and AgentLimits are its resource limits.
	AgentWorkers int
	AgentLimits  corev1.ResourceList

	// PodNames is "v1" or "v2".
	PodNames string
	// NoPodFinalizer leaves out the finalizer that keeps a pod until its outcome is stored.
	// A pod deleted while no controller runs then loses its outcome.
	NoPodFinalizer bool
	// MaxWorkflowBytes is the size above which a workflow's nodes are compressed, and which it may not pass even then.
	MaxWorkflowBytes int
	// AlwaysOffload has nodeStatusOffLoad apply to every workflow, and not only to those that do not fit.
	AlwaysOffload bool
	// OffloadTTL is how long a version of offloaded nodes is kept after it was saved, even if there is a later one.
	OffloadTTL time.Duration
	// UnlimitedDepth lifts the limit on recursion.
	UnlimitedDepth bool
	// NoEstimates leaves estimatedDuration unset.
	NoEstimates bool
	// TransientErrors matches further errors that are worth a retry.
	TransientErrors *regexp.Regexp

	// Lead blocks until this controller may act, for the instance ID that the config names. Nil leads at once.
	Lead LeadFunc
	// OnConfig is called with every applied config, the first included.
	OnConfig func(*config.Config)
	// StallAge is how long work may wait with no pass ending before Healthy reports it.
	StallAge time.Duration

	Log *logrus.Entry
	// Metrics receives the controller's collectors.
	Metrics prometheus.Registerer

	elected bool
}

// The defaults of [Options] are Argo's.
const (
	defaultWorkflowWorkers = 32
	defaultCleanupWorkers  = 4
	defaultCronWorkers     = 8
	defaultArchiveWorkers  = 8
	defaultOffloadTTL      = 5 * time.Minute
	defaultWorkflowBytes   = 1 << 20
	defaultStallAge        = 5 * time.Minute
)

func (o Options) withDefaults() (Options, error) {
	if o.REST == nil {
		return o, errors.New("controller.Options.REST is not set")
	}
	if min(o.WorkflowWorkers, o.PodCleanupWorkers, o.TTLWorkers, o.CronWorkers, o.ArchiveWorkers, o.AgentWorkers, o.MaxWorkflowBytes) < 0 {
		return o, errors.New("controller.Options has a negative worker count or MaxWorkflowBytes")
	}
	if repository, err := artifact.Decode[artifact.Repository](o.ArtifactRepository); err != nil {
		return o, fmt.Errorf("controller.Options.ArtifactRepository: %w", err)
	} else if repository == nil {
		o.ArtifactRepository = nil
	}
	o.Namespace = cmp.Or(o.Namespace, corev1.NamespaceDefault)
	o.ConfigMap = cmp.Or(o.ConfigMap, config.DefaultName)
	o.ManagedNamespaces = slices.Compact(slices.Sorted(slices.Values(o.ManagedNamespaces)))
	o.WorkflowWorkers = cmp.Or(o.WorkflowWorkers, defaultWorkflowWorkers)
	o.PodCleanupWorkers = cmp.Or(o.PodCleanupWorkers, defaultCleanupWorkers)
	o.TTLWorkers = cmp.Or(o.TTLWorkers, defaultCleanupWorkers)
	o.CronWorkers = cmp.Or(o.CronWorkers, defaultCronWorkers)
	o.ArchiveWorkers = cmp.Or(o.ArchiveWorkers, defaultArchiveWorkers)
	o.OffloadTTL = cmp.Or(o.OffloadTTL, defaultOffloadTTL)
	o.PodNames = cmp.Or(o.PodNames, v1alpha1.PodNamesV2)
	o.MaxWorkflowBytes = cmp.Or(o.MaxWorkflowBytes, defaultWorkflowBytes)
	o.StallAge = cmp.Or(o.StallAge, defaultStallAge)
	o.Log = cmp.Or(o.Log, logrus.NewEntry(logrus.StandardLogger()))
	if o.elected = o.Lead != nil; !o.elected {
		o.Lead = func(context.Context, string) (Lease, error) { return unopposed{}, nil }
	}
	return o, nil
}
