package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
)

func (s settings) takeProfiles(ctx context.Context, workloads []workload, progress io.Writer) error {
	c := s.sluiceColumn()
	c.env = []string{"ARGO_PPROF=true"}
	for _, w := range workloads {
		r := s.measure(ctx, trial{w, c}, progress)
		if r.Error != "" {
			return fmt.Errorf("%s: %s", w.name, r.Error)
		}
		prefix := filepath.Join(s.out, w.name)
		fmt.Fprintf(progress, "%s: %s\n    go tool pprof -top %s %s.cpu.*.prof\n    go tool pprof -top %[3]s %[4]s.heap.prof\n", w.name, r.summary(), s.sluice, prefix)
	}
	return nil
}

// startProfile replaces any earlier profile of the run. It does nothing without a profiler.
func (r *run) startProfile(ctx context.Context) error {
	if r.profiler == nil {
		return nil
	}
	health, err := r.controller.Health()
	if err == nil {
		r.profiler.start(ctx, health)
	}
	return err
}

// profiler saves the controller's CPU profile in slices, since a run's length is not known beforehand, and its
// heap after each slice and at the end. pprof adds the slices up.
type profiler struct {
	prefix, address string
	stop            context.CancelFunc
	done            chan error
}

func (p *profiler) start(ctx context.Context, address string) {
	running, stop := context.WithCancel(ctx)
	p.address, p.stop, p.done = address, stop, make(chan error, 1)
	go func() {
		stale, err := filepath.Glob(p.prefix + ".*.*.prof")
		for _, path := range stale {
			err = errors.Join(err, os.Remove(path))
		}
		for i := 0; err == nil && running.Err() == nil; i++ {
			err = errors.Join(p.fetch(ctx, "profile?seconds=5", fmt.Sprintf("cpu.%03d", i)), p.fetch(ctx, "heap", fmt.Sprintf("heap.%03d", i)))
		}
		p.done <- err
	}()
}

// finish does nothing if there is no profiler, or the second time.
func (p *profiler) finish(ctx context.Context) error {
	if p == nil || p.stop == nil {
		return nil
	}
	p.stop()
	p.stop = nil
	return errors.Join(<-p.done, p.fetch(ctx, "heap?gc=1", "heap"))
}

func (p *profiler) fetch(ctx context.Context, profile, name string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.address+"/debug/pprof/"+profile, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", request.URL, response.Status)
	}
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(p.prefix+"."+name+".prof", content, 0o644)
}
