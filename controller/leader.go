package controller

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/artifactgc"
	"sluice.dev/sluice/controller/internal/completion"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/queue"
	"sluice.dev/sluice/controller/internal/report"
	"sluice.dev/sluice/controller/internal/sources"
	"sluice.dev/sluice/controller/semaphore"
)

var errStarting = errors.New("the caches are being filled")

// leader runs workflows for as long as one lease is held. Its caches are filled after the lease is won: a standby's
// might lack the last leader's grants, and a ledger built from them would hand those slots out again.
type leader struct {
	environment

	queue      *queue.Queue
	locks      *locks.Keeper
	pods       *pods.Manager
	artifacts  *artifactgc.Collector
	watches    *watches
	services   *services
	databases  *databases
	namespaces *namespaces
	workers    *workers

	// listed is signalled when a namespace's workflows or pods have been listed.
	listed     chan struct{}
	working    atomic.Bool
	goroutines sync.WaitGroup
}

// newLeader connects the parts. None of them runs yet.
func newLeader(env environment) *leader {
	l := &leader{environment: env, queue: queue.New("workflow_queue", env.metrics.Queues()), listed: make(chan struct{}, 1)}
	h := &handlers{environment: env, queue: l.queue, listed: l.listed}
	podEvents := queue.NewGatherer(l.queue)
	l.pods = pods.NewManager(pods.Options{
		Client: env.kube.CoreV1(), Wake: podEvents.Add, Yield: l.queue.AwaitLull,
		TransientErrors: env.options.TransientErrors, QueueMetrics: env.metrics.Queues(), Log: env.options.Log,
	})
	l.databases = newDatabases(env, l.queue.Add)
	l.watches = newWatches(env, h, l.databases.link)
	l.services = newServices(env, l.watches, l.queue)
	reporter := &report.Reporter{
		Events: env.events, Metrics: env.metrics, Caches: l.services.caches, Baselines: l.watches.sources.Baselines,
		Config: env.configs.Current, Log: env.options.Log,
	}
	l.locks = locks.NewKeeper(locks.Options{
		ConfigMaps: l.watches.configMaps, Wake: l.queue.AddUrgent, Log: env.options.Log,
		OnResized: env.events.LimitChanged, OnUnreadable: env.events.LimitUnreadable, OnGranted: reporter.Granted,
		OnSharingChanged: l.databases.wakeBroker,
		Store:            locks.NewConfigMapStore(env.kube.CoreV1().ConfigMaps(env.options.Namespace), env.options.ConfigMap),
	})
	l.artifacts = newArtifactCollector(env, l.watches, l.queue, reporter)
	completer := &completion.Reconciler{
		Workflows: l.watches.workflows, Pods: l.pods, Locks: l.locks, Sources: &l.watches.sources, Collector: l.services.collector,
		Collection: func() pods.Collection { return collectionOf(env.configs.Current()) }, Enqueue: l.queue.Add, Artifacts: l.artifacts,
	}
	l.namespaces = &namespaces{
		watched: env.scope.watched(), workflows: l.watches.workflows, podWatch: l.watches.pods, pods: l.pods, locks: l.locks,
		reporter: reporter, open: map[string]bool{},
	}
	l.databases.connect(l.watches.workflows, l.locks, l.namespaces, reporter)
	completer.Archiver = l.databases.archiver
	l.workers = newWorkers(env, l.queue, podEvents, l.namespaces, newReconciler(env, l.watches, l.pods, l.locks, reporter, completer))
	h.connect(l.watches.workflows, l.watches.defaults, l.watches.sources.Baselines, l.pods, l.locks, completer, l.services.crons)
	subscribe(l.watches.router, l.locks, &l.watches.sources, h)
	return l
}

// subscribe connects the router to everything that a ConfigMap can steer.
func subscribe(router *informers.Router, keeper *locks.Keeper, caches *sources.Sources, h *handlers) {
	router.Subscribe("limits", keeper.ObserveLimit, informers.KindFollowed, informers.KindSemaphore)
	router.Subscribe("parameters", caches.Parameters.Observe, informers.KindFollowed)
	router.Subscribe("artifact-repositories", caches.Repositories.Observe, informers.KindArtifactRepositories)
	router.Subscribe("plugins", caches.Plugins.Observe, informers.KindExecutorPlugin)
	router.Subscribe("defaults", h.onNamespaceDefaults, informers.KindWorkflowDefaults)
}

// run starts things in the order that keeps the limits: caches, then the ledger, then the workers.
func (l *leader) run(ctx context.Context, onWorking func()) error {
	ctx, cancel := context.WithCancelCause(ctx)
	l.goroutines.Go(func() {
		select {
		case <-l.lease.Lost():
			cancel(ErrLeaseLost)
		case <-ctx.Done():
		}
	})
	l.goroutines.Go(func() { l.pods.Run(ctx, l.options.PodCleanupWorkers) })
	l.locks.Load(ctx)
	l.goroutines.Go(func() { l.locks.Run(ctx) })
	if l.watches.start(ctx, &l.goroutines) == nil {
		l.serve(ctx, onWorking)
	} else {
		// Running them is what ends their queues.
		l.services.start(ctx, &l.goroutines)
		l.databases.archiver.Run(ctx)
	}
	l.queue.ShutDown()
	l.goroutines.Wait()
	l.workers.flush(ctx)
	l.watches.router.Close()
	cancel(nil)
	if cause := context.Cause(ctx); errors.Is(cause, ErrLeaseLost) {
		return cause
	}
	return nil
}

func (l *leader) serve(ctx context.Context, onWorking func()) {
	restored := l.namespaces.openReadable()
	l.workers.enqueueNew(ctx, restored.workflows)
	l.locks.Change((*semaphore.Ledger).Open)
	l.databases.start(ctx, &l.goroutines)
	l.workers.resume(ctx, restored, &l.goroutines)
	for range l.options.WorkflowWorkers {
		l.goroutines.Go(func() { l.workers.work(ctx) })
	}
	l.goroutines.Go(func() { l.workers.resync(ctx) })
	l.goroutines.Go(func() { l.watches.workflows.Finished.Run(ctx) })
	l.goroutines.Go(func() { l.artifacts.Run(ctx) })
	l.goroutines.Go(func() { l.afterFinishedAreListed(ctx) })
	l.services.start(ctx, &l.goroutines)
	l.working.Store(true)
	onWorking()
	l.options.Log.WithField("workflows", len(restored.workflows)).Info("Running workflows")

	for {
		select {
		case <-ctx.Done():
			return
		case <-l.listed:
			l.workers.resume(ctx, l.namespaces.openReadable(), &l.goroutines)
		}
	}
}

func (l *leader) afterFinishedAreListed(ctx context.Context) {
	workflows := l.watches.workflows
	if workflows.Finished.WaitSettled(ctx) != nil {
		return
	}
	// Pods whose workflow is in neither list are now known to have none.
	for _, key := range l.pods.Workflows() {
		if workflows.Get(key) == nil {
			l.queue.Add(key)
		}
	}
	l.metrics.Scan(ctx, counter{workflows, l.pods, l.locks}.count)
}

func (l *leader) ready() error {
	switch {
	case !l.lease.Valid():
		return errLeaseStale
	case !l.working.Load():
		return errStarting
	}
	return l.namespaces.anyReadable()
}

func (l *leader) applyConfig(next *config.Config) {
	if limit := next.ResourceRateLimit; limit != nil {
		l.pods.RateLimit.Set(limit.Limit, limit.Burst)
	} else {
		l.pods.RateLimit.Lift()
	}
	l.locks.Change(func(ledger *semaphore.Ledger) semaphore.Effects {
		return ledger.SetParallelism(next.Parallelism, next.NamespaceParallelism)
	})
	l.services.reconfigure()
	l.databases.reconfigure(next)
	if !l.working.Load() {
		return
	}
	if next.HasChanged("sluice") {
		signal(l.workers.resyncChanged)
	}
	if next.HasChanged("artifactRepository") {
		for record := range l.watches.workflows.Unfinished.All() {
			if record.Waits() {
				l.queue.Add(record.Key())
			}
		}
	}
	// Workflows that wait on a timer took it from the old value.
	if next.HasChanged("initialDelay", "resourceRateLimit", "disableAgentPodCreation") {
		for record := range l.watches.workflows.Unfinished.All() {
			if !record.Waits() {
				l.queue.Add(record.Key())
			}
		}
	}
}
