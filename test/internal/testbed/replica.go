package testbed

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"sluice.dev/sluice/test/internal/process"
	"sluice.dev/sluice/test/internal/proxy"
)

// Replica is a place for one controller process at a time, with a proxy of its own.
type Replica struct {
	*process.Process
	Proxy *proxy.Proxy

	spec process.Spec
	// logStart is where the current process began to write in the log.
	logStart int64
}

// NewReplica prepares a controller that manages Namespace, and does not start it. It takes Argo's flags.
func (b *Bed) NewReplica(name string, spec process.Spec) (*Replica, error) {
	gate, err := proxy.Start(b.identity)
	if err != nil {
		return nil, err
	}
	kubeconfig := filepath.Join(b.Dir, name+".kubeconfig")
	if err := gate.WriteKubeconfig(kubeconfig, ControllerNamespace); err != nil {
		gate.Close()
		return nil, err
	}
	spec.Args = slices.Concat([]string{"--kubeconfig=" + kubeconfig, "--namespaced", "--managed-namespace=" + Namespace}, spec.Args)
	spec.Env = slices.Concat([]string{"HOME=" + b.Dir, "ARGO_HEALTH_ADDRESS=127.0.0.1:0", "ARGO_METRICS_ADDRESS=127.0.0.1:0"}, spec.Env)
	return &Replica{Proxy: gate, spec: spec}, nil
}

// Start starts a process with further environment variables. The one before it must have ended.
func (r *Replica) Start(env ...string) error {
	if log, err := os.Stat(r.spec.Log); err == nil {
		r.logStart = log.Size()
	}
	spec := r.spec
	spec.Env = slices.Concat(spec.Env, env)
	started, err := process.Start(spec)
	if err == nil {
		r.Process = started
	}
	return err
}

var healthLine = regexp.MustCompile(`Serving health.*(127\.0\.0\.1:\d+)`)

// Health returns the URL under which Sluice serves its probes and profiles, once it has logged it.
func (r *Replica) Health() (string, error) {
	log, err := os.ReadFile(r.spec.Log)
	if err != nil {
		return "", err
	}
	match := healthLine.FindSubmatch(log[r.logStart:])
	if match == nil {
		return "", errors.New("no health address in " + r.spec.Log)
	}
	return "http://" + string(match[1]), nil
}

// Close kills the process and closes the proxy.
func (r *Replica) Close() {
	if r.Process != nil {
		r.Kill()
	}
	r.Proxy.Close()
}

// Sleep waits for a time that is itself part of the test, such as the length of a fault.
func Sleep(ctx context.Context, period time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(period):
		return nil
	}
}
