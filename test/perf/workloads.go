package main

import (
	"context"
	"fmt"
	"time"

	"sluice.dev/sluice/test/internal/observer"
	"sluice.dev/sluice/test/internal/testbed"
)

type workload struct {
	name, set string
	// title has a %d for the size, which -shrink divides down to least.
	title       string
	size, least int
	run         func(context.Context, *run) error
	timeout     time.Duration
	// base names the workload that this one is a larger copy of.
	base string
	// noFloor leaves out the floor, which neither restarts nor cleans up.
	noFloor bool
	// env is added to the controller's environment.
	env []string
}

func (w workload) suits(c column) bool { return !w.noFloor || c.kind != kindFloor }

func allWorkloads() []workload {
	workloads := []workload{
		{name: "raise", title: "Limit raised by 5 → five pods exist (%d workflows)", size: 40, least: 30, run: raise},
		{name: "handover", title: "Hand-over from one holder to the next (%d workflows)", size: 12, least: 12, run: handover},
		{name: "diamond", title: "Diamond DAG of %d tasks", size: 4, least: 4, run: diamond},
		{name: "drain", title: "%d workflows through 10 slots", size: 300, least: 20, run: drain},
		{name: "fanout", title: "%d steps of one workflow through 50 slots", size: 1000, least: 100, run: fanout},
		{name: "throughput", title: "%d three-step workflows, no locks", size: 500, least: 10, run: throughput},
		{name: "waiters", title: "%d waiters", size: 3000, least: 20, run: waiters},
	}
	larger := map[string]func(context.Context, *run) error{"fanout": fanoutWithNeighbours, "waiters": waitersWithHistory}
	for i, w := range workloads {
		workloads[i].set, workloads[i].timeout = "main", 5*time.Minute
		w.base, w.name, w.set, w.size, w.timeout = w.name, w.name+"-x10", "growth", 10*w.size, 30*time.Minute
		if run := larger[w.base]; run != nil {
			w.run = run
		}
		workloads = append(workloads, w)
	}
	return append(workloads,
		workload{
			name: "fanout-x100", set: "growth", title: "%d steps through 50 slots, offloaded", size: 100_000, least: 100, run: offloadedFanout,
			timeout: time.Hour, noFloor: true, base: "fanout-x10", env: []string{"GOMEMLIMIT=900MiB"}, // As in a container of 1 GiB.
		},
		workload{name: "wide", set: "growth", title: "%d steps at once", size: 1000, least: 100, run: wide, timeout: 5 * time.Minute, noFloor: true},
		workload{name: "wide-x10", set: "growth", title: "%d steps at once", size: 10_000, least: 100, run: wide, timeout: 30 * time.Minute, noFloor: true, base: "wide"},
		workload{name: "configmaps", set: "growth", title: "Beside %d unrelated ConfigMaps of 40 KB", size: 5000, least: 10, run: configMaps, timeout: 10 * time.Minute, noFloor: true},
		workload{name: "soak", set: "growth", title: "Soak of %d seconds", size: 1200, least: 10, run: soak, timeout: 30 * time.Minute, noFloor: true},
	)
}

const stepTime = 100 * time.Millisecond

// sample records the median of up to count samples. A controller so slow that they take half a minute gives fewer.
func (r *run) sample(f figure, count int, take func(i int) (time.Duration, error)) error {
	var samples []float64
	for began := time.Now(); len(samples) < count && time.Since(began) < 30*time.Second; {
		took, err := take(len(samples))
		if err != nil {
			return err
		}
		samples = append(samples, took.Seconds())
	}
	r.set(f, median(samples))
	r.result.addSeries(string(f), samples)
	return nil
}

func raise(ctx context.Context, r *run) error {
	const step = 5
	base := r.podCount()
	if err := r.SetLimit(ctx, pool, step); err != nil {
		return err
	}
	if err := r.submitAll(ctx, "raise", r.size, testbed.Job{WorkflowLocks: poolLock, Endless: true}); err != nil {
		return err
	}
	if _, err := r.awaitPod(ctx, base+step-1); err != nil {
		return err
	}
	if err := r.settle(ctx); err != nil {
		return err
	}
	return r.meter(ctx, func() error {
		return r.sample(elapsed, 5, func(i int) (time.Duration, error) {
			if err := r.controller.Proxy.Quiet(ctx, quiet/2); err != nil {
				return 0, err
			}
			limit, began := (i+2)*step, time.Now()
			if err := r.SetLimit(ctx, pool, limit); err != nil {
				return 0, err
			}
			last, err := r.awaitPod(ctx, base+limit-1)
			return last.Created.Time.Sub(began), err
		})
	})
}

func handover(ctx context.Context, r *run) error {
	if err := r.queueUp(ctx, r.size); err != nil {
		return err
	}
	return r.meter(ctx, func() error { return r.handOver(ctx, elapsed) })
}

func diamond(ctx context.Context, r *run) error {
	return r.meter(ctx, func() error {
		return r.sample(elapsed, 9, func(i int) (time.Duration, error) {
			if err := r.controller.Proxy.Quiet(ctx, quiet/4); err != nil {
				return 0, err
			}
			return r.timeJob(ctx, testbed.Job{Name: fmt.Sprintf("diamond-%d", i), DAG: true, Waves: []int{1, r.size - 2, 1}})
		})
	})
}

// timeJob returns the time from a job's submission to its end.
func (r *run) timeJob(ctx context.Context, job testbed.Job) (time.Duration, error) {
	began := time.Now()
	if err := r.Submit(ctx, job); err != nil {
		return 0, err
	}
	ended, err := r.awaitEnd(ctx, job.Name)
	if err != nil {
		return 0, err
	}
	return ended.Sub(began), r.checkSteps(map[string]bool{job.Name: true}, job.Steps())
}

// checkSteps makes sure that no step was left out. The observer sees to it that none ran twice.
func (r *run) checkSteps(workflows map[string]bool, steps int) error {
	pods := 0
	r.Observer.Read(func(h *observer.History) {
		for _, pod := range h.Pods {
			if workflows[pod.Workflow] && pod.Phase == "Succeeded" {
				pods++
			}
		}
	})
	if pods != steps {
		return fmt.Errorf("%d steps ran, of %d", pods, steps)
	}
	return nil
}

func drain(ctx context.Context, r *run) error {
	return r.load(ctx, 10, r.size, testbed.Job{WorkflowLocks: poolLock, Runtime: stepTime})
}

func fanout(ctx context.Context, r *run) error {
	return r.load(ctx, 50, 1, testbed.Job{Waves: []int{r.size}, StepLocks: poolLock, Runtime: stepTime})
}

func throughput(ctx context.Context, r *run) error {
	return r.load(ctx, 0, r.size, testbed.Job{Waves: []int{1, 1, 1}})
}

// load measures from the first submission of count jobs until the last has ended.
func (r *run) load(ctx context.Context, slots, count int, job testbed.Job) error {
	if err := r.SetLimit(ctx, pool, slots); err != nil {
		return err
	}
	return r.meter(ctx, func() error {
		began := time.Now()
		if err := r.submitAll(ctx, "load", count, job); err != nil {
			return err
		}
		names, last := map[string]bool{}, began
		for i := range count {
			name := fmt.Sprintf("load-%d", i)
			ended, err := r.awaitEnd(ctx, name)
			if err != nil {
				return err
			}
			if names[name] = true; ended.After(last) {
				last = ended
			}
		}
		r.setTime(elapsed, last.Sub(began))
		if slots > 0 {
			r.set(slotUse, r.busy().Seconds()/last.Sub(began).Seconds()/float64(slots))
		}
		return r.checkSteps(names, count*job.Steps())
	})
}

// busy sums the times from each pod's creation to its end, over the pods that had a slot.
func (r *run) busy() (total time.Duration) {
	r.Observer.Read(func(h *observer.History) {
		for _, pod := range h.Pods {
			if len(pod.WorkflowLocks)+len(pod.StepLocks) > 0 {
				total += pod.Stopped.Time.Sub(pod.Created.Time)
			}
		}
	})
	return total
}
