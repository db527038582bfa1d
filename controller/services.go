package controller

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/internal/cron"
	"sluice.dev/sluice/controller/internal/events"
	"sluice.dev/sluice/controller/internal/gc"
	"sluice.dev/sluice/controller/internal/memo"
	"sluice.dev/sluice/controller/internal/queue"
	"sluice.dev/sluice/controller/internal/sources"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/validate"
)

// services are the parts of a leader that run beside the workers.
type services struct {
	caches    *memo.Caches
	crons     *cron.Scheduler
	collector *gc.Collector
}

func newServices(env environment, w *watches, workQueue *queue.Queue) *services {
	warn := func(object corev1.ObjectReference, reason, message string) {
		env.events.Record(events.Event{Object: object, Warning: true, Reason: reason, Message: message})
	}
	s := &services{}
	s.caches = memo.New(memo.Options{
		Client: env.kube.CoreV1(), ConfigMaps: w.configMaps, Router: w.router, Namespace: env.options.Namespace,
		Config: env.configs.Current, Wake: workQueue.Add, Warn: warn, Metrics: env.metrics, Log: env.options.Log,
	})
	w.sources.Cached = s.caches.Lookup
	s.crons = cron.New(cron.Options{
		Dynamic: env.untyped, Client: env.argo.RESTClient(), Namespaces: env.scope.namespaces, Selector: env.scope.selector(),
		Workers: env.options.CronWorkers, Children: w.workflows.Children, Config: env.configs.Current,
		Validate: func(ctx context.Context, cwf *v1alpha1.CronWorkflow) error {
			return validateCron(ctx, cwf, w, env.configs.Current())
		},
		Warn: warn, Monitor: env.monitor, Metrics: env.metrics, Log: env.options.Log,
	})
	s.collector = gc.New(gc.Options{
		Client: env.argo.RESTClient(), Config: env.configs.Current, Workers: env.options.TTLWorkers,
		Hold: s.crons.Awaits, Metrics: env.metrics, Log: env.options.Log,
	})
	return s
}

func validateCron(ctx context.Context, cwf *v1alpha1.CronWorkflow, w *watches, settings *config.Config) error {
	defaults, err := w.defaults.For(cwf.Namespace, settings)
	if err != nil {
		return fmt.Errorf("the namespace's defaults are not known: %s", err.Error()) // Not a fault of the CronWorkflow.
	}
	// Looking up templates alone leaves no wait behind, so there is nothing to close.
	lookup := w.sources.For(ctx, &store.Record{ObjectMeta: cwf.ObjectMeta})
	return validate.CronWorkflow(cwf, defaults, cronResolver{settings, lookup})
}

// cronResolver implements [validate.Resolver] and [validate.Offloader].
type cronResolver struct {
	*config.Config

	lookup *sources.Lookup
}

func (r cronResolver) Template(name string, cluster bool) (*v1alpha1.WorkflowSpec, string, error) {
	source, err := r.lookup.Template(name, cluster)
	return source.Spec, source.Problem, err
}

func (s *services) reconfigure() {
	s.collector.Reconfigure()
	s.crons.WakeAll()
}

func (s *services) start(ctx context.Context, goroutines *sync.WaitGroup) {
	goroutines.Go(func() { s.caches.Run(ctx) })
	goroutines.Go(func() { s.crons.Run(ctx) })
	goroutines.Go(func() { s.collector.Run(ctx) })
}
