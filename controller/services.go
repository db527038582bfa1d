package controller

import (
	"context"

	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/internal/metrics"
	"sluice.dev/sluice/controller/internal/store"
)

// services are the parts of a term that run beside the workers.
type services struct{}

func (t *term) buildServices(*informers.Monitor) {}

func (t *term) configureServices(*config.Config) {}

// startServices runs what needs the finished workflows too, once they are listed.
func (t *term) startServices(ctx context.Context) {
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

func (t *term) onCronChild(cache.ObjectName) {}

func (t *term) collect(informers.Change[*store.Record]) {}

func (p *pass) memoize(*v1alpha1.Workflow, []engine.CacheSave) {}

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
		lock := metrics.Lock{Name: usage.Lock, Limit: usage.Limit, Used: usage.Held, Holders: usage.Held, Waiters: usage.Waiting}
		if !usage.HasLimit {
			lock.Limit = -1
		}
		counts.Locks = append(counts.Locks, lock)
	}
	return counts
}
