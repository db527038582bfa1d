package persistence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/controller/internal/throttle"
	"sluice.dev/sluice/internal/database"
)

// requestTimeout frees a worker whose request gets no answer.
const requestTimeout = time.Minute

// ArchiverOptions say what an Archiver works with. All are required.
type ArchiverOptions struct {
	Link      *Link
	Workflows *store.Store
	// Client is the REST client of the API group.
	Client       rest.Interface
	Config       func() *config.Config
	Workers      int
	QueueMetrics workqueue.MetricsProvider
	Warn         func(workflow *store.Record, reason, message string)
	Log          *logrus.Entry
}

// Archiver copies finished workflows to the archive, and only then labels them as archived. Nothing else deletes a
// workflow that [store.Record.AwaitsArchive], so whatever fails in between is simply done again.
type Archiver struct {
	options  ArchiverOptions
	queue    workqueue.TypedRateLimitingInterface[cache.ObjectName]
	logLimit rate.Sometimes
}

// NewArchiver returns an archiver that does nothing until it is run.
func NewArchiver(options ArchiverOptions) *Archiver {
	return &Archiver{
		options: options,
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](20*time.Millisecond, 5*time.Minute),
			workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{Name: "workflow_archive_queue", MetricsProvider: options.QueueMetrics}),
		logLimit: rate.Sometimes{First: 10, Interval: 10 * time.Second},
	}
}

// Observe takes a change among the finished workflows. It does not block.
func (a *Archiver) Observe(change informers.Change[*store.Record]) {
	record, settings := change.Object, a.options.Config()
	// The status of an archived workflow changes when its artifacts are deleted.
	edited := record.Archiving == store.Archived && change.Old != nil && change.Old.Generation != record.Generation
	if !change.Deleted && (record.AwaitsArchive(settings) || edited && settings.KeepsWorkflows()) {
		a.queue.Add(record.Key())
	}
}

// Reconfigure queues the workflows that the current config wants archived.
func (a *Archiver) Reconfigure() {
	settings := a.options.Config()
	for record := range a.options.Workflows.Finished.All() {
		if record.AwaitsArchive(settings) {
			a.queue.Add(record.Key())
		}
	}
}

// Run archives until ctx ends. It may be called once.
func (a *Archiver) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for range a.options.Workers {
		workers.Go(func() {
			for key, closed := a.queue.Get(); !closed && ctx.Err() == nil; key, closed = a.queue.Get() {
				a.workOn(ctx, key)
				a.queue.Done(key)
			}
		})
	}
	<-ctx.Done()
	a.queue.ShutDown()
	workers.Wait()
}

func (a *Archiver) workOn(ctx context.Context, key cache.ObjectName) {
	a.options.Link.await(ctx)
	err := a.archive(throttle.WithRank(ctx, throttle.Background), key)
	if err == nil || ctx.Err() != nil {
		a.queue.Forget(key)
		return
	}
	a.queue.AddRateLimited(key)
	// An outage is reported once, and not for each workflow. The first failures may be its first signs.
	const tolerated = 3
	if record := a.options.Workflows.Get(key); record != nil && a.queue.NumRequeues(key) > tolerated && !errors.Is(err, errAway) && !apierrors.IsConflict(err) {
		a.options.Warn(record, "ArchiveFailed", "The workflow is kept until it is archived, which failed; the controller's log says why")
		a.logLimit.Do(func() {
			a.options.Log.WithFields(logrus.Fields{"namespace": key.Namespace, "workflow": key.Name}).WithError(err).Warn("Cannot archive a workflow; trying again")
		})
	}
}

func (a *Archiver) archive(ctx context.Context, key cache.ObjectName) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	record, document, err := a.options.Workflows.ReadWhole(ctx, key)
	if err != nil || record == nil || !record.Completed {
		return err
	}
	if settings := a.options.Config(); !settings.KeepsWorkflows() || record.Archiving != store.Archived && !record.AwaitsArchive(settings) {
		return nil
	}
	wf := store.WithArchiving(document.Workflow, store.ArchivePersisted)
	row := database.ArchivedWorkflow{
		UID: wf.UID, Namespace: wf.Namespace, Name: wf.Name, Phase: string(wf.Status.Phase), Labels: wf.Labels, Created: wf.CreationTimestamp.Time,
	}
	// One that never began has no start.
	row.Started = cmp.Or(wf.Status.StartedAt, wf.CreationTimestamp).Time
	row.Finished = cmp.Or(wf.Status.FinishedAt.Time, row.Started)
	if row.JSON, err = document.Plain(wf); err != nil {
		return err
	}
	err = a.options.Link.use(ctx, nil, func(ctx context.Context, tables *database.Persistence) error { return tables.Archive(ctx, row) })
	if err != nil || record.Archiving == store.Archived {
		return err
	}
	// With the version, since a workflow that was retried meanwhile is not the one in the archive.
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"labels":{%q:%q}}}`, record.ResourceVersion, v1alpha1.LabelArchivingStatus, store.Archived)
	err = a.options.Client.Patch(types.MergePatchType).Namespace(key.Namespace).Resource(v1alpha1.ResourceWorkflows).Name(key.Name).
		SetHeader("Accept", store.MetadataOnly).Body(patch).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
