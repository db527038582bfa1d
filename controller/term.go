package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/events"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/internal/metrics"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/controller/internal/queue"
	"sluice.dev/sluice/controller/internal/sources"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/controller/semaphore"
)

var errStarting = errors.New("the caches are being filled")

// term is one spell as leader. Its caches are filled after the lease is won: a standby's might lack the last
// leader's grants, and a ledger built from them would hand those slots out again.
type term struct {
	options Options
	configs *config.Store
	events  *events.Recorder
	metrics *metrics.Metrics
	scope   scope
	lease   Lease
	kube    *kubeClient
	argo    *v1alpha1.Client

	watches
	services

	queue       *queue.Queue
	states      states
	locks       *locks.Keeper
	podManager  *pods.Manager
	entrypoints *podspec.Resolver
	namespaces  openNamespaces
	// retryLogs keeps an outage, in which every pass fails again and again, from flooding the log.
	retryLogs *rate.Limiter

	// recheck and resyncChanged each hold at most one signal.
	recheck, resyncChanged chan struct{}
	working                atomic.Bool
	onWorking              func()
	goroutines             sync.WaitGroup
}

// watches are the informers of a term.
type watches struct {
	router            *informers.Router
	configMaps        *informers.ConfigMaps
	namespaceDefaults *config.NamespaceDefaults
	workflows         *store.Store
	podWatch          *informers.Informer[*corev1.Pod]
	// namespaceWatch is nil unless the scope is cluster-wide.
	namespaceWatch *informers.Informer[*corev1.Namespace]
	sources        sources.Sources
}

func (c *Controller) newTerm(scope scope, lease Lease) (*term, error) {
	kube, argo, untyped, err := fencedClients(c.rest, lease)
	if err != nil {
		return nil, err
	}
	t := &term{
		options: c.options, configs: c.configs, events: c.events, metrics: c.metrics,
		scope: scope, lease: lease, kube: kube, argo: argo,
		queue:       queue.New("workflow_queue", c.metrics.Queues()),
		states:      states{byName: map[cache.ObjectName]*workflowState{}},
		entrypoints: podspec.NewResolver(kube.CoreV1()),
		namespaces:  openNamespaces{open: map[string]bool{}},
		retryLogs:   rate.NewLimiter(1, 20),
		recheck:     make(chan struct{}, 1), resyncChanged: make(chan struct{}, 1),
		onWorking: c.markStarted,
	}
	t.podManager = pods.NewManager(pods.Options{
		TransientErrors: c.options.TransientErrors,
		Client:          kube.CoreV1(), Wake: t.wake, Yield: t.queue.AwaitLull, QueueMetrics: c.metrics.Queues(), Log: c.options.Log,
	})
	t.buildWatches(c.monitor)
	t.locks = locks.NewKeeper(locks.Options{
		ConfigMaps: t.configMaps, Wake: t.queue.AddUrgent, OnResized: t.events.LimitChanged, OnGranted: t.countGrant,
		Log:   c.options.Log,
		Store: locks.NewConfigMapStore(kube.CoreV1().ConfigMaps(c.options.Namespace), c.options.ConfigMap),
	})
	t.buildServices(c.monitor, untyped)
	t.subscribe()
	return t, nil
}

func (t *term) wake(key cache.ObjectName, urgent bool) {
	if urgent {
		t.queue.AddUrgent(key)
	} else {
		t.queue.Add(key)
	}
}

func (t *term) spawn(work func()) { t.goroutines.Go(work) }

// run starts things in the order that keeps the limits: caches, then the ledger, then the workers.
func (t *term) run(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	t.spawn(func() {
		select {
		case <-t.lease.Lost():
			cancel(ErrLeaseLost)
		case <-ctx.Done():
		}
	})
	t.spawn(func() { t.podManager.Run(ctx, t.options.PodCleanupWorkers) })
	t.locks.Load(ctx)
	t.spawn(func() { t.locks.Run(ctx) })
	if t.startWatches(ctx) == nil {
		t.serve(ctx)
	} else {
		t.runServices(ctx)
	}
	t.queue.ShutDown()
	t.goroutines.Wait()
	t.router.Close()
	cancel(nil)
	if cause := context.Cause(ctx); errors.Is(cause, ErrLeaseLost) {
		return cause
	}
	return nil
}

func (t *term) serve(ctx context.Context) {
	restored := t.openReadable()
	t.lineUp(ctx, restored)
	t.locks.Change((*semaphore.Ledger).Open)
	t.resume(ctx, restored)
	for range t.options.WorkflowWorkers {
		t.spawn(func() { t.work(ctx) })
	}
	t.spawn(func() { t.resync(ctx) })
	t.spawn(func() { t.workflows.Finished.Run(ctx) })
	t.startServices(ctx)
	t.working.Store(true)
	t.onWorking()
	t.options.Log.WithField("workflows", len(restored)).Info("Running workflows")

	for {
		select {
		case <-ctx.Done():
			return
		case <-t.recheck:
			t.resume(ctx, t.openReadable())
		}
	}
}

// ready allows for broken namespaces, as long as one works.
func (t *term) ready() error {
	if !t.working.Load() {
		return errStarting
	}
	var causes []error
	for _, namespace := range t.scope.watched() {
		cause := t.unreadable(namespace)
		if cause == nil {
			return nil
		}
		causes = append(causes, cause)
	}
	return fmt.Errorf("no workflow can be run: %w", errors.Join(causes...))
}

func (t *term) applyConfig(next *config.Config) {
	if limit := next.ResourceRateLimit; limit != nil {
		t.podManager.RateLimit.Set(limit.Limit, limit.Burst)
	} else {
		t.podManager.RateLimit.Lift()
	}
	t.locks.Change(func(ledger *semaphore.Ledger) semaphore.Effects {
		return ledger.SetParallelism(next.Parallelism, next.NamespaceParallelism)
	})
	t.configureServices(next)
	if !t.working.Load() {
		return
	}
	if next.HasChanged("sluice") {
		signal(t.resyncChanged)
	}
	// Workflows that wait on a timer took it from the old value.
	if next.HasChanged("initialDelay", "resourceRateLimit") {
		for record := range t.workflows.Unfinished.All() {
			if !record.Parked() {
				t.queue.Add(record.Key())
			}
		}
	}
}

func signal(pending chan<- struct{}) {
	select {
	case pending <- struct{}{}:
	default:
	}
}
