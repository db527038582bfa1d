package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/test/internal/observer"
	"sluice.dev/sluice/test/internal/testbed"
)

const (
	// roundFaults is the length of a round. Each ends with a calm in which all work must finish and every slot must
	// be free, because the next kill -9 would cure a stall or a leak and so hide it.
	roundFaults = 50
	// backlog is how many workflows may be open before the load and the faults wait for the controller.
	backlog = 300
	// grace is how long a lowered limit may take to bind.
	grace = 10 * time.Second
)

// The rules that the trial checks itself, beside the observer's.
const (
	ruleStalled  observer.Rule = "stalled"
	ruleOutcome  observer.Rule = "wrong-outcome"
	ruleCrashed  observer.Rule = "crashed"
	ruleHandOver observer.Rule = "slow-hand-over"
)

var errStalled = errors.New("nothing happened")

// trial is one chaos run. Its fields belong to the goroutine of run.
type trial struct {
	settings
	*testbed.Bed
	fleet    *fleet
	agents   *agents
	progress io.Writer
	began    time.Time

	jobs map[string]testbed.Job
	// disturbed workflows were stopped or deleted, or lost a pod, so they need not succeed.
	disturbed map[string]bool
	tolerance observer.Tolerance
	// calmAt is when the last of the proxies' faults wears off.
	calmAt  time.Time
	summary summary
}

func newTrial(ctx context.Context, s settings, progress io.Writer) (*trial, error) {
	agents := startAgents(ctx)
	bed, err := testbed.Start(ctx, testbed.Options{Grants: true, Script: agents.script})
	if err != nil {
		agents.close()
		return nil, err
	}
	agents.bed = bed
	t := &trial{
		settings: s, Bed: bed, agents: agents, progress: progress, began: time.Now(), jobs: map[string]testbed.Job{}, disturbed: map[string]bool{},
		tolerance: observer.Tolerance{Grace: grace}, summary: summary{Seed: s.seed, Faults: map[string]int{}},
	}
	if err = t.createLimits(ctx); err == nil {
		t.fleet, err = startFleet(bed, s, "")
	}
	if err != nil {
		agents.close()
		bed.Stop()
		return nil, err
	}
	return t, nil
}

func (t *trial) close() {
	t.fleet.close()
	t.agents.close()
	t.Stop()
}

// dice returns a stream of random numbers that depends only on the seed and on its purpose, never on timing.
func (t *trial) dice(purpose, index int) *rand.Rand {
	return rand.New(rand.NewPCG(t.seed, uint64(purpose)<<32|uint64(index)))
}

const (
	forJobs = iota
	forSchedule
	forFault
	forEdits
)

func (t *trial) run(ctx context.Context) error {
	rounds := max((t.faults+roundFaults-1)/roundFaults, 1)
	for round := 0; round < rounds && len(t.summary.Violations) == 0; round++ {
		schedule := drawSchedule(t.dice(forSchedule, round), share(t.faults, rounds, round))
		err := t.storm(ctx, round, schedule, share(t.workflows, rounds, round))
		if err == nil {
			err = t.calm(ctx, round)
		}
		if err != nil && !errors.Is(err, errStalled) {
			return err
		}
		if err := t.judge(ctx, err); err != nil {
			return err
		}
		fmt.Fprintf(t.progress, "Round %d of %d is over: %d violations\n", round+1, rounds, len(t.summary.Violations))
	}
	return nil
}

// share returns the size of one of the parts that total is split into.
func share(total, parts, index int) int { return total*(index+1)/parts - total*index/parts }

// storm submits a batch of workflows during each fault, and edits limits and config all the while.
func (t *trial) storm(ctx context.Context, round int, schedule []fault, workflows int) error {
	group, ctx := errgroup.WithContext(ctx)
	editing, stopEdits := context.WithCancel(ctx)
	group.Go(func() error { return t.edit(ctx, editing.Done(), t.dice(forEdits, round)) })
	group.Go(func() error {
		defer stopEdits()
		if len(schedule) == 0 {
			return t.submit(ctx, t.drawJobs(workflows))
		}
		for i, f := range schedule {
			if err := t.await(ctx, "the backlog to shrink", func(h *observer.History) bool { return h.Open() < backlog }); err != nil {
				return err
			}
			if err := t.strike(ctx, f, t.drawJobs(share(workflows, len(schedule), i))); err != nil {
				return fmt.Errorf("%s: %w", f.name, err)
			}
		}
		return nil
	})
	return group.Wait()
}

func (t *trial) strike(ctx context.Context, f fault, jobs []testbed.Job) error {
	dice := t.dice(forFault, len(t.summary.Schedule))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return t.submit(ctx, jobs) })
	group.Go(func() error {
		if err := testbed.Sleep(ctx, between(dice, 0, 600*time.Millisecond)); err != nil {
			return err
		}
		t.summary.Schedule = append(t.summary.Schedule, struck{f.name, time.Now()})
		t.summary.Faults[f.name]++
		t.Observer.Read(func(h *observer.History) {
			fmt.Fprintf(t.progress, "%6s  %5d ended, %3d open  fault %d: %s\n",
				time.Since(t.began).Round(time.Second), h.WorkflowsOver, h.Open(), len(t.summary.Schedule), f.name)
		})
		return f.inject(t, ctx, dice)
	})
	return group.Wait()
}

func (t *trial) submit(ctx context.Context, jobs []testbed.Job) error {
	return testbed.Each(ctx, len(jobs), func(ctx context.Context, i int) error {
		return t.insist(ctx, func() error { return t.Submit(ctx, jobs[i]) })
	})
}

// insist repeats a request of the test's own until the API server, which may be down, has carried it out.
func (t *trial) insist(ctx context.Context, request func() error) error {
	for deadline := time.Now().Add(3 * time.Minute); ; {
		err := request()
		if err == nil || apierrors.IsAlreadyExists(err) {
			return nil
		}
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || time.Now().After(deadline) {
			return err
		}
		if err := testbed.Sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}

// await waits for as long as pods or workflows keep moving.
func (t *trial) await(ctx context.Context, what string, reached func(*observer.History) bool) error {
	if _, err := t.Observer.CatchUp(ctx); err != nil {
		return err
	}
	ctx, stall := context.WithCancelCause(ctx)
	defer stall(nil)
	alarm := time.AfterFunc(t.patience, func() { stall(fmt.Errorf("%w for %s while waiting for %s", errStalled, t.patience, what)) })
	defer alarm.Stop()
	last := 0
	return t.Observer.Wait(ctx, func(h *observer.History) bool {
		if moves := len(h.Pods) + h.PodsStopped + h.WorkflowsSeen + h.WorkflowsOver; moves != last {
			last = moves
			alarm.Reset(t.patience)
		}
		return reached(h)
	})
}

// calm lets all work end, and then fills every lock to its limit with endless workflows to show that no slot is lost.
func (t *trial) calm(ctx context.Context, round int) error {
	clean := func(h *observer.History) bool { return h.Open() == 0 && len(h.CheckEnd()) == 0 }
	if err := t.restoreLimits(ctx); err != nil {
		return err
	}
	if err := t.await(ctx, "all work to end", clean); err != nil {
		return err
	}
	probes, locks := probeJobs(round)
	if err := t.submit(ctx, probes); err != nil {
		return err
	}
	if err := t.await(ctx, "every slot to fill", func(h *observer.History) bool { return answered(h, probes) && len(h.CheckFull(locks)) == 0 }); err != nil {
		if errors.Is(err, errStalled) {
			t.Observer.Read(func(h *observer.History) { t.summary.add(h.CheckFull(locks)...) })
		}
		return err
	}
	for _, probe := range probes {
		if err := t.Argo.Workflows(testbed.Namespace).Delete(ctx, probe.Name, metav1.DeleteOptions{}); err != nil {
			return err
		}
	}
	return t.await(ctx, "the pods of deleted workflows to go", clean)
}

// answered reports whether each probe either waits or has its pod.
func answered(h *observer.History, probes []testbed.Job) bool {
	recent := h.Pods[max(len(h.Pods)-len(probes), 0):]
	return !slices.ContainsFunc(probes, func(probe testbed.Job) bool {
		return h.Workflows[probe.Name].Phase != "Pending" &&
			!slices.ContainsFunc(recent, func(pod *observer.Pod) bool { return pod.Workflow == probe.Name })
	})
}

func (t *trial) judge(ctx context.Context, stall error) error {
	if _, err := t.Observer.CatchUp(ctx); err != nil {
		return err
	}
	t.Observer.Read(func(h *observer.History) {
		var violations []observer.Violation
		violations, t.summary.Coverage = h.CheckSafety(t.tolerance)
		t.summary.add(slices.Concat(violations, checkOutcomes(h, t.jobs, t.disturbed))...)
		violations, t.summary.Requests = t.agents.check(h, t.jobs)
		t.summary.add(violations...)
		if stall != nil {
			t.summary.add(observer.Violation{Rule: ruleStalled, Detail: stall.Error()})
			t.summary.add(h.CheckEnd()...)
		}
	})
	crashes, err := t.fleet.crashes()
	t.summary.add(crashes...)
	return err
}

// checkOutcomes holds the controller to this: no fault of its own or of the API server fails a workflow or skips a step.
func checkOutcomes(h *observer.History, jobs map[string]testbed.Job, disturbed map[string]bool) (violations []observer.Violation) {
	pods := map[string]int{}
	for _, pod := range h.Pods {
		pods[pod.Workflow]++
	}
	for name, job := range jobs {
		workflow, want := h.Workflows[name], job.Pods()
		if workflow != nil && workflow.Over() && !disturbed[name] && (workflow.Phase != "Succeeded" || pods[name] != want) {
			violations = append(violations, observer.Violation{Rule: ruleOutcome, Workflows: []string{name},
				Detail: fmt.Sprintf("%s ended as %s after %d of %d pods: %s", name, workflow.Phase, pods[name], want, workflow.Message)})
		}
	}
	return violations
}

func between(dice *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(dice.Int64N(int64(high-low))).Truncate(time.Millisecond)
}

func oneOf[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }
