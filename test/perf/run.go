package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"sluice.dev/sluice/test/internal/observer"
	"sluice.dev/sluice/test/internal/process"
	"sluice.dev/sluice/test/internal/proxy"
	"sluice.dev/sluice/test/internal/testbed"
)

// run is one workload against one controller.
type run struct {
	*testbed.Bed
	controller *testbed.Replica
	kind       kind
	size       int
	// shrink divides the periods that a workload rests for.
	shrink int
	result *result
	log    string
	fail   context.CancelCauseFunc
	// expectEnd calls off the alarm for the controller's end.
	expectEnd func()
	profiler  *profiler
}

const (
	pool = "pool"
	// quiet is how long a controller must send nothing to count as done.
	quiet = time.Second
)

var (
	poolLock    = []testbed.Lock{testbed.Semaphore(pool)}
	errTimedOut = errors.New("timed out")
)

func (s settings) measure(ctx context.Context, t trial, progress io.Writer) result {
	c := t.column
	outcome := result{
		Workload: t.workload.name, Size: max(t.workload.size/s.shrink, t.workload.least),
		Column: c.name, Kind: c.kind, Defaults: c.defaults, Args: c.args, Env: c.env, Build: c.build,
		Began: time.Now().UTC().Truncate(time.Second), Figures: map[figure]float64{},
	}
	if err := s.attempt(ctx, t, &outcome, progress); err != nil {
		outcome.Error, outcome.TimedOut = err.Error(), errors.Is(err, errTimedOut)
	}
	return outcome
}

func (s settings) attempt(ctx context.Context, t trial, outcome *result, progress io.Writer) error {
	var options testbed.Options
	if t.column.crds != "" {
		options.CRDs = os.DirFS(t.column.crds)
	}
	bed, err := testbed.Start(ctx, options)
	if err != nil {
		return err
	}
	defer bed.Stop()
	name := t.workload.name + "." + t.column.name
	r := &run{Bed: bed, kind: t.column.kind, size: outcome.Size, shrink: s.shrink, result: outcome, log: filepath.Join(s.out, "logs", name+".log")}
	if err := os.WriteFile(r.log, nil, 0o600); err != nil {
		return err
	}
	env := slices.Concat([]string{"LEADER_ELECTION_DISABLE=true"}, t.workload.env, t.column.env)
	if r.controller, err = bed.NewReplica("controller", process.Spec{Path: t.column.binary, Args: t.column.args, Env: env, Log: r.log}); err != nil {
		return err
	}
	defer r.controller.Close()
	if s.profile {
		r.profiler = &profiler{prefix: filepath.Join(s.out, t.workload.name)}
	}

	timeout := cmp.Or(s.timeout, t.workload.timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w after %s", errTimedOut, timeout))
	ctx, r.fail = context.WithCancelCause(ctx)
	var reporting sync.WaitGroup
	defer reporting.Wait()
	defer cancel()
	reporting.Go(func() { r.report(ctx, progress) })
	if err := r.perform(ctx, t.workload); err != nil {
		return fmt.Errorf("%w (%s)", cmp.Or(context.Cause(ctx), err), r.state())
	}
	return nil
}

func (r *run) perform(ctx context.Context, w workload) error {
	if _, err := r.start(ctx, "warm-up"); err != nil {
		return err
	}
	if err := r.startProfile(ctx); err != nil {
		return err
	}
	err := w.run(ctx, r)
	if err := errors.Join(err, r.profiler.finish(ctx)); err != nil {
		return err
	}
	return r.verify(ctx)
}

// start starts the controller and has it run one workflow, so that its caches and the API server's are warm.
// It returns the time until that workflow's pod existed.
func (r *run) start(ctx context.Context, name string) (time.Duration, error) {
	if err := r.Submit(ctx, testbed.Job{Name: name}); err != nil {
		return 0, err
	}
	pods, began := r.podCount(), time.Now()
	if err := r.launch(ctx); err != nil {
		return 0, err
	}
	pod, err := r.awaitPod(ctx, pods)
	if err != nil {
		return 0, err
	}
	if _, err := r.awaitEnd(ctx, name); err != nil {
		return 0, err
	}
	return pod.Created.Time.Sub(began), r.controller.Proxy.Quiet(ctx, quiet)
}

// launch starts the controller. If it ends before halt is called, the run fails.
func (r *run) launch(ctx context.Context) error {
	if err := r.controller.Start(); err != nil {
		return err
	}
	ctx, r.expectEnd = context.WithCancel(ctx)
	go func(p *process.Process) {
		if err := p.Wait(); ctx.Err() == nil {
			r.fail(errors.Join(errors.New("the controller ended; see "+r.log), err))
		}
	}(r.controller.Process)
	return nil
}

func (r *run) halt(ctx context.Context) error {
	err := r.profiler.finish(ctx)
	r.expectEnd()
	r.controller.Kill()
	return err
}

func (r *run) report(ctx context.Context, progress io.Writer) {
	for began := time.Now(); testbed.Sleep(ctx, 10*time.Second) == nil; {
		fmt.Fprintf(progress, "    %s: %s\n", time.Since(began).Round(time.Second), r.state())
	}
}

func (r *run) state() (state string) {
	r.Observer.Read(func(h *observer.History) {
		state = fmt.Sprintf("%d workflows, %d seen, %d ended; %d pods, %d ended", len(h.Workflows), h.WorkflowsSeen, h.WorkflowsOver, len(h.Pods), h.PodsStopped)
	})
	return state
}

// verify makes sure that the figures were not bought with a broken promise. No workload lowers a limit.
func (r *run) verify(ctx context.Context) error {
	_, err := r.Observer.CatchUp(ctx)
	r.Observer.Read(func(h *observer.History) {
		if violations, _ := h.CheckSafety(observer.Tolerance{}); len(violations) > 0 {
			err = fmt.Errorf("%d violations, the first %s", len(violations), violations[0])
		}
		for _, workflow := range h.Workflows {
			if workflow.Ended.Happened() && workflow.Phase != "Succeeded" {
				err = fmt.Errorf("workflow %s ended as %s; see %s", workflow.Name, workflow.Phase, r.log)
			}
		}
	})
	return err
}

func (r *run) submitAll(ctx context.Context, prefix string, count int, job testbed.Job) error {
	return testbed.Each(ctx, count, func(ctx context.Context, i int) error {
		job := job
		job.Name = fmt.Sprintf("%s-%d", prefix, i)
		return r.Submit(ctx, job)
	})
}

func (r *run) podCount() (count int) {
	r.Observer.Read(func(h *observer.History) { count = len(h.Pods) })
	return count
}

// awaitPod returns the pod that was created after that many others.
func (r *run) awaitPod(ctx context.Context, index int) (pod observer.Pod, err error) {
	err = r.Observer.Wait(ctx, func(h *observer.History) bool {
		if len(h.Pods) > index {
			pod = *h.Pods[index]
		}
		return len(h.Pods) > index
	})
	return pod, err
}

func (r *run) awaitEnd(ctx context.Context, name string) (ended time.Time, err error) {
	err = r.Observer.Wait(ctx, func(h *observer.History) bool {
		if workflow := h.Workflows[name]; workflow != nil {
			ended = workflow.Ended.Time
		}
		return !ended.IsZero()
	})
	return ended, err
}

// settle returns when the controller has written every workflow and has fallen silent.
func (r *run) settle(ctx context.Context) error {
	if _, err := r.Observer.CatchUp(ctx); err != nil {
		return err
	}
	if err := r.Observer.Wait(ctx, func(h *observer.History) bool { return h.WorkflowsSeen == len(h.Workflows) }); err != nil {
		return err
	}
	return r.controller.Proxy.Quiet(ctx, quiet)
}

func (r *run) set(f figure, value float64)           { r.result.Figures[f] = value }
func (r *run) setTime(f figure, value time.Duration) { r.set(f, value.Seconds()) }

// meter records what the controller uses for work, and for the clean-up that follows it.
func (r *run) meter(ctx context.Context, work func() error) error {
	counts := r.controller.Proxy.Counts()
	before, err := r.controller.Usage()
	if err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	if err := r.controller.Proxy.Quiet(ctx, quiet); err != nil {
		return err
	}
	after, err := r.controller.Usage()
	r.setTime(cpu, after.CPU-before.CPU)
	r.set(peakMemory, float64(after.PeakMemory))
	r.setTraffic(r.controller.Proxy.Counts().Since(counts))
	return err
}

func (r *run) setTraffic(counts proxy.Counts) {
	r.result.Requests = counts
	totals := counts.Totals()
	r.set(reads, float64(totals.Reads))
	r.set(writes, float64(totals.Writes+totals.Events))
	r.set(events, float64(totals.Events))
	r.set(traffic, float64(totals.Bytes))
}
