// Package completion does all that is due once a workflow is finished or deleted: it frees its locks, disposes of
// its pods, reports and artifacts, and hands it to the archiver and the collector of expired workflows.
//
// It is level-triggered. Each step reads what is left to do from the stored workflow and the caches, so no lost reply
// or restart can skip one.
package completion

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/artifactgc"
	"sluice.dev/sluice/controller/internal/gc"
	"sluice.dev/sluice/controller/internal/holdings"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/internal/persistence"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/sources"
	"sluice.dev/sluice/controller/internal/store"
)

// Reconciler winds workflows up. All its fields are required.
type Reconciler struct {
	Workflows *store.Store
	Pods      *pods.Manager
	Locks     *locks.Keeper
	Sources   *sources.Sources
	Artifacts *artifactgc.Collector
	Archiver  *persistence.Archiver
	// Collector deletes workflows by TTL and retention.
	Collector *gc.Collector
	// Collection returns the config's part in what becomes of a stopped pod.
	Collection func() pods.Collection
	// Enqueue asks for a pass over a name, which calls Reconcile.
	Enqueue func(cache.ObjectName)
}

// Observe takes a change among the finished workflows, and asks for a pass if there is something to do.
func (r *Reconciler) Observe(change informers.Change[*store.Record]) {
	r.Archiver.Observe(change)
	r.Collector.Observe(change)
	record := change.Object
	if r.Pods.Has(record.Key()) || change.Initial && r.Sources.Results.Has(record.Key()) || !change.Deleted && artifactgc.Due(record) {
		r.Enqueue(record.Key())
	}
}

// Reconcile winds up the workflows of a name, but for an active one. Record is the latest of them, or nil.
func (r *Reconciler) Reconcile(ctx context.Context, key cache.ObjectName, record *store.Record, tracked []pods.Tracked) error {
	var active types.UID
	if record.Active() {
		active = record.UID
	} else {
		r.Sources.Parameters.Forget(key)
	}
	holdings.Release(r.Locks, key, active, tracked)
	var errs []error
	for owner, owned := range byOwner(tracked, active) {
		errs = append(errs, r.disposeOfPods(ctx, key, record, owner, owned))
	}
	if record != nil && record.Completed {
		errs = append(errs, r.Sources.Results.Clear(ctx, key))
	}
	// A step that is stopped still saves its outputs.
	if artifactgc.Due(record) && !slices.ContainsFunc(tracked, func(pod pods.Tracked) bool { return pod.Owner == record.UID && !pod.Stopped() }) {
		errs = append(errs, r.Artifacts.Reconcile(ctx, record))
	}
	return errors.Join(errs...)
}

func byOwner(tracked []pods.Tracked, except types.UID) (owned map[types.UID][]pods.Tracked) {
	for _, pod := range tracked {
		if pod.Owner == except {
			continue
		}
		if owned == nil {
			owned = map[types.UID][]pods.Tracked{}
		}
		owned[pod.Owner] = append(owned[pod.Owner], pod)
	}
	return owned
}

// disposeOfPods applies podGC to the stopped pods of one workflow, and deletes those that still run.
func (r *Reconciler) disposeOfPods(ctx context.Context, key cache.ObjectName, record *store.Record, owner types.UID, owned []pods.Tracked) (err error) {
	if record == nil && slices.ContainsFunc(owned, func(pod pods.Tracked) bool { return pod.DeletionTimestamp == nil && !pod.Gone }) {
		// A workflow leaves the watch as if it were deleted when it is relabelled for another instance, and for a
		// moment when it finishes.
		if record, err = r.Workflows.Read(ctx, key); err != nil {
			return fmt.Errorf("confirming that the workflow is gone: %w", err)
		}
	}
	exists, collection := record != nil && record.UID == owner, pods.Collection{Keep: true}
	if exists && record.Active() {
		return nil
	} else if exists {
		collection = r.Collection()
		collection.Phase, collection.PodGC = record.Phase, record.PodGC
	}
	for _, pod := range owned {
		if pod.Stopped() {
			r.Pods.Release(pod, collection)
		}
	}
	if exists && slices.Contains(record.Finalizers, metav1.FinalizerOrphanDependents) {
		return nil
	}
	return r.Pods.DeleteOwned(ctx, owned)
}
