package controller

import (
	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/internal/metrics"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/store"
)

// counter is the one scan of the caches from which the gauges come.
type counter struct {
	workflows *store.Store
	pods      *pods.Manager
	locks     *locks.Keeper
}

func (c counter) count() metrics.Counts {
	counts := metrics.Counts{Workflows: map[v1alpha1.WorkflowPhase]int{}, Pods: c.pods.CountByPhase()}
	for record := range c.workflows.All() {
		counts.Workflows[record.Phase]++
		if record.PodRunning && !record.Completed {
			counts.PodRunning++
		}
	}
	for _, usage := range c.locks.Usage() {
		lock := metrics.Lock{
			Name: usage.Lock, Limit: usage.Limit, Used: usage.Held, Holders: usage.Holding, Waiters: usage.Waiting + usage.Behind, Unreadable: usage.Unreadable,
			Rate: usage.Rate, RateUsed: usage.RateUsed,
		}
		if !usage.HasLimit {
			lock.Limit = -1
		}
		counts.Locks = append(counts.Locks, lock)
	}
	return counts
}
