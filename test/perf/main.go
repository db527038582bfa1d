// Perf is `make bench`. It runs workloads against Sluice, a peer and the floor, one controller at a time and each
// on a fresh API server, and reports the figures against the project's targets. See docs/performance.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

type settings struct {
	sluice, floor           string
	peer, peerCRDs, peerEnv string
	workloads, columns      string
	out                     string
	repeat, qps, shrink     int
	timeout                 time.Duration
	profile                 bool
}

func main() {
	var s settings
	flag.StringVar(&s.sluice, "sluice", "bin/bench/workflow-controller", "Sluice's controller")
	flag.StringVar(&s.floor, "floor", "bin/bench/floor", "the floor's binary")
	flag.StringVar(&s.peer, "peer", "", "an Argo-compatible controller; without one, its columns are left out")
	flag.StringVar(&s.peerCRDs, "peer-crds", "", "the folder of the peer's CRDs (default: Sluice's own)")
	flag.StringVar(&s.peerEnv, "peer-env", "", `the peer's tunings, as "name: KEY=value KEY=value; name: …"`)
	flag.StringVar(&s.workloads, "workloads", "main", "names of workloads, or the sets main and growth, with commas between")
	flag.StringVar(&s.columns, "columns", "", "names of columns, or the sets tuned and defaults, with commas between (default: all)")
	flag.StringVar(&s.out, "out", "out/bench", "the folder of the results; those that it already holds are not run again")
	flag.IntVar(&s.repeat, "repeat", 3, "runs of each workload in each column; 0 only writes the report")
	flag.IntVar(&s.qps, "qps", 1000, "--qps and --burst of each column but the defaults")
	flag.IntVar(&s.shrink, "shrink", 1, "divides each workload's size, for a quick look")
	flag.DurationVar(&s.timeout, "timeout", 0, "gives up on a run after this long (default: the workload's own)")
	flag.BoolVar(&s.profile, "profile", false, "runs Sluice once with the profiler on, and saves profiles instead of results")
	flag.Parse()
	klog.SetLogger(logr.Discard())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := s.run(ctx, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (s settings) run(ctx context.Context, progress io.Writer) error {
	if s.repeat < 0 || s.qps < 1 || s.shrink < 1 || flag.NArg() > 0 {
		return errors.New("-repeat must be 0 or more, -qps and -shrink 1 or more, and there are no arguments")
	}
	workloads, err := pick("workload", s.workloads, allWorkloads(), func(w workload) []string { return []string{w.name, w.set} })
	if err != nil {
		return err
	}
	columns, err := s.pickColumns()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(columns, func(c column) bool { return c.kind == kindPeer }) {
		if inside, err := isolate(ctx); !inside {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Join(s.out, "logs"), 0o755); err != nil {
		return err
	}
	if s.profile {
		return s.takeProfiles(ctx, workloads, progress)
	}
	saved, err := openResults(s)
	if err != nil {
		return err
	}
	err = s.measureAll(ctx, saved, plan(saved, workloads, columns, s.repeat), progress)
	fmt.Fprintf(progress, "\n%s\nSaved in %s: results.json, results.md, results.svg\n", saved.markdown(), s.out)
	return errors.Join(err, saved.save())
}

// pick returns the items that one of the names in list stands for.
func pick[T any](what, list string, items []T, names func(T) []string) ([]T, error) {
	wanted := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	var known []string
	var picked []T
	for _, item := range items {
		known = append(known, names(item)...)
		if len(wanted) == 0 || slices.ContainsFunc(names(item), func(name string) bool { return slices.Contains(wanted, name) }) {
			picked = append(picked, item)
		}
	}
	for _, name := range wanted {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no %s is named %q; there are %s", what, name, strings.Join(slices.Compact(slices.Sorted(slices.Values(known))), ", "))
		}
	}
	return picked, nil
}

type trial struct {
	workload workload
	column   column
}

// plan lists the runs that are still missing. Columns take turns, so that a noisy spell does not strike only one.
func plan(saved *results, workloads []workload, columns []column, repeat int) (trials []trial) {
	for round := range repeat {
		for _, w := range workloads {
			for _, c := range columns {
				if w.suits(c) && saved.usable(w, c) <= round {
					trials = append(trials, trial{w, c})
				}
			}
		}
	}
	return trials
}

func (s settings) measureAll(ctx context.Context, saved *results, trials []trial, progress io.Writer) error {
	var failures []error
	gaveUp := map[[2]string]bool{}
	for i, t := range trials {
		cell := [2]string{t.workload.name, t.column.name}
		if gaveUp[cell] {
			continue
		}
		fmt.Fprintf(progress, "[%d/%d] %s, %s\n", i+1, len(trials), t.workload.name, t.column.name)
		r := s.measure(ctx, t, progress)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		fmt.Fprintln(progress, "   ", r.summary())
		saved.add(r)
		if err := saved.save(); err != nil {
			return err
		}
		gaveUp[cell] = r.Error != ""
		// A peer that is too slow is a result. One of our own is a fault.
		if r.Error != "" && (!r.TimedOut || t.column.kind != kindPeer) {
			failures = append(failures, fmt.Errorf("%s, %s: %s", t.workload.name, t.column.name, r.Error))
		}
	}
	return errors.Join(failures...)
}
