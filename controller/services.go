package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/cron"
	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/internal/events"
	"sluice.dev/sluice/controller/internal/gc"
	"sluice.dev/sluice/controller/internal/memo"
	"sluice.dev/sluice/controller/internal/metrics"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/validate"
)

// services are the parts of a term that run beside the workers.
type services struct {
	caches    *memo.Caches
	crons     *cron.Scheduler
	collector *gc.Collector
}

func (t *term) buildServices(monitor *informers.Monitor, untyped dynamic.Interface) {
	warn := func(object corev1.ObjectReference, reason, message string) {
		t.events.Record(events.Event{Object: object, Warning: true, Reason: reason, Message: message})
	}
	t.caches = memo.New(memo.Options{
		Client: t.kube.CoreV1(), ConfigMaps: t.configMaps, Router: t.router, Namespace: t.options.Namespace,
		Config: t.configs.Current, Wake: t.queue.Add, Warn: warn, Metrics: t.metrics, Log: t.options.Log,
	})
	t.sources.Cached = t.caches.Lookup
	t.crons = cron.New(cron.Options{
		Dynamic: untyped, Client: t.argo.RESTClient(), Namespaces: t.scope.namespaces, Selector: t.scope.selector(),
		Workers: t.options.CronWorkers, Children: t.workflows.Children, Validate: t.validateCron,
		Config: t.configs.Current, Warn: warn, Monitor: monitor, Metrics: t.metrics, Log: t.options.Log,
	})
	t.collector = gc.New(gc.Options{
		Client: t.argo.RESTClient(), Config: t.configs.Current, Workers: t.options.TTLWorkers,
		Hold: t.crons.Awaits, Metrics: t.metrics, Log: t.options.Log,
	})
}

func (t *term) validateCron(ctx context.Context, cwf *v1alpha1.CronWorkflow) error {
	defaults, err := t.namespaceDefaults.For(cwf.Namespace, t.configs.Current())
	if err != nil {
		return fmt.Errorf("the namespace's defaults are not known: %s", err.Error()) // Not a fault of the CronWorkflow.
	}
	// Looking up templates alone leaves no wait behind, so there is nothing to close.
	lookup := t.sources.For(ctx, cache.MetaObjectToName(cwf), cwf.UID)
	return validate.CronWorkflow(cwf, defaults, validate.ResolverFunc(func(name string, cluster bool) (*v1alpha1.WorkflowSpec, string, error) {
		source, err := lookup.Template(name, cluster)
		return source.Spec, source.Problem, err
	}))
}

func (t *term) configureServices(*config.Config) {
	t.collector.Reconfigure()
	t.crons.WakeAll()
}

// runServices returns at once. It is called even for a term that never served, since that also ends their queues.
func (t *term) runServices(ctx context.Context) {
	t.spawn(func() { t.caches.Run(ctx) })
	t.spawn(func() { t.crons.Run(ctx) })
	t.spawn(func() { t.collector.Run(ctx) })
}

// startServices also runs what needs the finished workflows, once they are listed.
func (t *term) startServices(ctx context.Context) {
	t.runServices(ctx)
	t.spawn(func() {
		if t.workflows.Finished.WaitSettled(ctx) != nil {
			return
		}
		// Pods whose workflow is in neither list are now known to have none.
		for _, key := range t.podManager.Workflows() {
			if t.workflows.Get(key) == nil {
				t.queue.Add(key)
			}
		}
		t.metrics.Scan(ctx, t.count)
	})
}

func (t *term) onCronChild(parent cache.ObjectName) { t.crons.Wake(parent) }

func (t *term) collect(change informers.Change[*store.Record]) { t.collector.Observe(change) }

func (p *pass) memoize(wf *v1alpha1.Workflow, results []engine.CacheSave) {
	if len(results) > 0 {
		p.caches.Save(events.Reference(v1alpha1.KindWorkflow, wf), results)
	}
}

// count is the one scan of the caches from which the gauges come.
func (t *term) count() metrics.Counts {
	counts := metrics.Counts{Workflows: map[v1alpha1.WorkflowPhase]int{}, Pods: t.podManager.CountByPhase()}
	for record := range t.workflows.All() {
		counts.Workflows[record.Phase]++
		if record.PodRunning && !record.Completed {
			counts.PodRunning++
		}
	}
	for _, usage := range t.locks.Usage() {
		lock := metrics.Lock{Name: usage.Lock, Limit: usage.Limit, Used: usage.Held, Holders: usage.Holding, Waiters: usage.Waiting}
		if !usage.HasLimit {
			lock.Limit = -1
		}
		counts.Locks = append(counts.Locks, lock)
	}
	return counts
}
