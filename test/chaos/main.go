// Chaos is `make chaos`. It runs a mixed load on two replicas of the controller while a seeded schedule of faults
// strikes them, and has an independent observer judge the outcome. See docs/reliability.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"sluice.dev/sluice/internal/database/dbtest"
)

type settings struct {
	controller, out string
	// database is the kind of server for the trial of shared locks. It is empty for the other trial.
	database          string
	seed              uint64
	workflows, faults int
	lease, handOver   time.Duration
	patience          time.Duration
	sabotage          bool
}

func main() {
	var s settings
	flag.StringVar(&s.controller, "controller", "bin/chaos/workflow-controller", "the controller's binary")
	flag.StringVar(&s.out, "out", "out/chaos", "where the run gets a folder for its summary, logs and evidence")
	flag.Uint64Var(&s.seed, "seed", rand.Uint64N(1_000_000), "decides the load, the faults and the edits")
	flag.IntVar(&s.workflows, "workflows", 10_000, "how many workflows to run")
	flag.IntVar(&s.faults, "faults", 500, "how many faults to inject")
	flag.DurationVar(&s.lease, "lease", 3*time.Second, "the lease's duration; 0 keeps the controller's own election settings")
	flag.DurationVar(&s.handOver, "hand-over", 2*time.Second, "the longest hand-over in a rolling restart; 0 only measures it")
	flag.DurationVar(&s.patience, "patience", time.Minute, "how long nothing may happen before that counts as a stall")
	flag.BoolVar(&s.sabotage, "sabotage", false, "shows the controller a limit above the true one, which the observer must catch")
	flag.StringVar(&s.database, "database", "", "postgresql or mysql runs three controllers that share locks through it")
	flag.Parse()
	klog.SetLogger(logr.Discard())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	outcome, err := s.run(ctx, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(2)
	}
	if len(outcome.Violations) > 0 {
		os.Exit(1)
	}
}

// run returns an error only if the test itself could not be carried out.
func (s settings) run(ctx context.Context, progress io.Writer) (*summary, error) {
	if s.workflows < 1 || s.faults < 0 || s.lease%time.Second != 0 || s.lease < 0 || s.patience <= 0 {
		return nil, errors.New("-workflows and -patience must be positive, -faults not negative, and -lease whole seconds")
	}
	if !slices.Contains([]dbtest.Kind{"", dbtest.PostgreSQL, dbtest.MariaDB}, dbtest.Kind(s.database)) {
		return nil, errors.New("-database must be postgresql or mysql")
	}
	if _, err := os.Stat(s.controller); err != nil {
		return nil, err
	}
	s.out = filepath.Join(s.out, fmt.Sprintf("seed-%d-%s", s.seed, time.Now().Format("20060102-150405")))
	if err := os.MkdirAll(s.out, 0o755); err != nil {
		return nil, err
	}
	fmt.Fprintf(progress, "Seed %d: %d workflows, %d faults\n", s.seed, s.workflows, s.faults)
	if s.database != "" {
		return s.runShared(ctx, progress)
	}
	t, err := newTrial(ctx, s, progress)
	if err != nil {
		return nil, err
	}
	defer t.close()
	err = t.run(ctx)
	// An interrupted run still says what it saw.
	outcome, saveErr := t.conclude(context.WithoutCancel(ctx), err == nil)
	return outcome, errors.Join(err, saveErr)
}
