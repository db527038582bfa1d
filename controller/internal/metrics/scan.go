package metrics

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/semaphore"
)

// Counts is what one scan of the caches found.
type Counts struct {
	// Workflows are by phase. The empty phase counts as Pending.
	Workflows map[v1alpha1.WorkflowPhase]int
	// PodRunning is how many of the running workflows have a pod that runs.
	PodRunning int
	Pods       map[corev1.PodPhase]int
	Locks      []Lock
}

// Lock is the state of one lock.
type Lock struct {
	Name semaphore.Name
	// Limit is negative if there is none, or if it cannot be read.
	Limit int
	// Unreadable means that the ConfigMap, its key or a valid number is missing, even if an earlier limit still applies.
	Unreadable bool
	// Used is the holders' weights added up.
	Used             int
	Holders, Waiters int
	// Rate is zero for none.
	Rate     semaphore.Rate
	RateUsed int
}

// Scan calls scan now and then once in every interval, and publishes its counts, until ctx ends. It then
// withdraws them, since nobody keeps them true. No two scans overlap, even those of two calls.
func (m *Metrics) Scan(ctx context.Context, scan func() Counts) {
	m.scanning.Lock()
	defer m.scanning.Unlock()
	defer func() {
		for _, f := range []*family{
			m.workflows, m.pods, m.conditions, m.lockLimit, m.lockUnreadable, m.lockUsed, m.locksHeld, m.locksPending,
			m.lockRate, m.lockRateWindow, m.lockRateUsed,
		} {
			f.replace(func(func(int, ...string)) {})
		}
	}()
	for ctx.Err() == nil {
		counts := scan()
		m.publishPhases(counts)
		m.publishLocks(counts.Locks)
		m.awaitNextScan(ctx, time.Now())
	}
}

func (m *Metrics) awaitNextScan(ctx context.Context, last time.Time) {
	for {
		interval := m.settings.Load().Sluice.MetricsScanInterval.Duration
		select {
		case <-m.reconfigure:
		case <-time.After(time.Until(last.Add(interval))):
			return
		case <-ctx.Done():
			return
		}
	}
}

func (m *Metrics) publishPhases(counts Counts) {
	m.workflows.replace(func(add func(int, ...string)) {
		add(counts.Workflows[""], string(v1alpha1.WorkflowPending))
		for _, phase := range []v1alpha1.WorkflowPhase{
			v1alpha1.WorkflowPending, v1alpha1.WorkflowRunning,
			v1alpha1.WorkflowSucceeded, v1alpha1.WorkflowFailed, v1alpha1.WorkflowError,
		} {
			add(counts.Workflows[phase], string(phase))
		}
	})
	m.conditions.replace(func(add func(int, ...string)) {
		add(counts.PodRunning, "PodRunning", "True")
		add(max(0, counts.Workflows[v1alpha1.WorkflowRunning]-counts.PodRunning), "PodRunning", "False")
	})
	m.pods.replace(func(add func(int, ...string)) {
		add(counts.Pods[corev1.PodPending]+counts.Pods[""], string(corev1.PodPending))
		add(counts.Pods[corev1.PodRunning], string(corev1.PodRunning))
	})
}

// publishLocks puts the busiest locks first, so that those are the ones that keep a series of their own.
func (m *Metrics) publishLocks(locks []Lock) {
	slices.SortFunc(locks, func(a, b Lock) int {
		return cmp.Or(cmp.Compare(b.Waiters, a.Waiters), cmp.Compare(b.Holders, a.Holders), cmp.Compare(a.Name, b.Name))
	})
	publish := func(f *family, value func(Lock) int) {
		f.replace(func(add func(int, ...string)) {
			for i, lock := range locks {
				labels := lockLabels(lock.Name)
				if i >= maxLockSeries {
					labels = slices.Repeat([]string{overflow}, len(labels))
				}
				if value(lock) >= 0 {
					add(value(lock), labels...)
				}
			}
		})
	}
	publish(m.lockLimit, func(lock Lock) int { return lock.Limit })
	publish(m.lockUnreadable, func(lock Lock) int { return int(number(lock.Unreadable)) })
	publish(m.lockUsed, func(lock Lock) int { return lock.Used })
	publish(m.locksHeld, func(lock Lock) int { return lock.Holders })
	publish(m.locksPending, func(lock Lock) int { return lock.Waiters })
	ofRate := func(lock Lock, value int) int {
		if lock.Rate.Slots == 0 {
			return -1
		}
		return value
	}
	publish(m.lockRate, func(lock Lock) int { return ofRate(lock, lock.Rate.Slots) })
	publish(m.lockRateWindow, func(lock Lock) int { return ofRate(lock, int(lock.Rate.Window.Seconds())) })
	publish(m.lockRateUsed, func(lock Lock) int { return ofRate(lock, lock.RateUsed) })
}
