// Package reconcile is the pass over one workflow: it takes a snapshot, has the engine and the ledger decide, stores
// one version, and then acts on it. pass.go has that order, and the other files one step each.
package reconcile

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/controller/internal/podstate"
	"sluice.dev/sluice/controller/internal/store"
)

// Workflows is what a pass needs of [store.Store].
type Workflows interface {
	Get(cache.ObjectName) *store.Record
	Read(context.Context, cache.ObjectName) (*store.Record, error)
	LoadNodes(context.Context, *store.Document) error
	Write(context.Context, *store.Document, store.Version) (*store.Record, error)
	Stop(context.Context, *store.Record) error
	TakeEarlierSpec(*store.Record) *v1alpha1.WorkflowSpec
}

// Pods is what a pass needs of [pods.Manager].
type Pods interface {
	Confirmed(context.Context, cache.ObjectName, *pods.Attempts) ([]pods.Tracked, error)
	Start(context.Context, []podspec.Request, pods.Builder, *pods.Attempts) (pods.Remainder, error)
	Stop(context.Context, []pods.Tracked) (again time.Time, err error)
	Release(pods.Tracked, pods.Collection)
	Discard(pods.Tracked)
	Shelve(pods.Tracked)
	Unshelve(cache.ObjectName) []pods.Tracked
}

// Lookup answers the engine's questions for one pass.
type Lookup interface {
	pass.Sources

	Baseline() pass.Baseline
	// Close returns the error of a read that should be tried again.
	Close() error
}

// Prerequisites creates and removes a workflow's claims and disruption budget.
type Prerequisites interface {
	Create(context.Context, *v1alpha1.Workflow, podspec.Prerequisites) error
	// Remove returns the claims that stay.
	Remove(context.Context, *v1alpha1.Workflow) ([]corev1.Volume, error)
}

// Reporter tells people, metrics and caches what has happened. It never blocks.
type Reporter interface {
	// Memoize is called with a version's results when it is known to have landed, before its slots are passed on.
	Memoize(*v1alpha1.Workflow, []pass.CacheSave)
	// Stored is called once for each version, when it is known to have landed.
	Stored(before *v1alpha1.Workflow, plan pass.Plan, pods map[string]podstate.Pod)
	Warn(workflow *store.Record, reason, message string)
	HeldUp(workflow *store.Record, cause error)
	PodRestarted(*corev1.Pod)
	PodThrottled(time.Duration)
	Panicked()
}

// Settings are the parts of the config that a pass uses. It reads them once.
type Settings struct {
	Engine       pass.Settings
	Pod          podspec.Settings
	Collection   pods.Collection
	InitialDelay time.Duration
	// Archives reports whether a workflow with these labels belongs in the archive. It may be nil.
	Archives func(labels.Labels) bool
	// DefaultsUnknown says why the defaults of the workflow's namespace are not known, if they are not.
	DefaultsUnknown error
}

// Options say what a Reconciler works with.
type Options struct {
	Workflows     Workflows
	Pods          Pods
	TaskSets      TaskSets
	Locks         *locks.Keeper
	Lookup        func(context.Context, *store.Record) Lookup
	Prerequisites Prerequisites
	Reporter      Reporter
	Settings      func(namespace string) Settings
	// ResolveEntrypoint adds to a pod what takes a request to find out.
	ResolveEntrypoint func(context.Context, *corev1.Pod) error
	// Complete winds up the workflows of a name that are finished or deleted. The record may be nil.
	Complete func(context.Context, cache.ObjectName, *store.Record, []pods.Tracked) error

	Now func() time.Time
	// FlushDelay is how long a change that nothing waits on, such as a pod that began to run, may go unstored.
	FlushDelay time.Duration
	// DraftFrom is the number of nodes from which a workflow's pods may be that far ahead of its status too. Zero is never.
	DraftFrom int
	// MaxWorkflowBytes is the size that a stored workflow may not pass.
	MaxWorkflowBytes int
	// ResidentBytes is how much of large workflows is kept decoded, by [store.Record.Size].
	ResidentBytes int
	Log           *logrus.Entry
}

// Budget bounds one pass.
type Budget struct {
	// Work is in the units of [pass.Work]. Zero is no limit.
	Work int
	// Light is for the passes of which many run at once. Such a pass yields rather than decode a large workflow or
	// finish a costly evaluation.
	Light bool
}

func (b Budget) ceiling() int {
	const leeway = 3
	if b.Light {
		return leeway * b.Work
	}
	return 0
}

// Result says when a workflow needs its next pass, beside those that events cause.
type Result struct {
	// RequeueAt is zero if time alone changes nothing.
	RequeueAt time.Time
	// Yielded means that the pass used up its budget, and left the rest to another.
	Yielded bool
	// Ending means that the workflow has been told to stop or terminate.
	Ending bool
	// Gather is how long a change of one of its pods may wait for others, to share a pass with them.
	Gather time.Duration
}

func (r *Result) requeueBy(at time.Time) {
	if !at.IsZero() && (r.RequeueAt.IsZero() || at.Before(r.RequeueAt)) {
		r.RequeueAt = at
	}
}
