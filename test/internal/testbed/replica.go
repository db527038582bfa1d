package testbed

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"sluice.dev/sluice/test/internal/process"
	"sluice.dev/sluice/test/internal/proxy"
)

// Replica is a place for one controller process at a time, with a proxy of its own.
type Replica struct {
	*process.Process
	Proxy *proxy.Proxy
	// Health is where Sluice serves its probes and profiles.
	Health string

	spec process.Spec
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
	spec.Env = slices.Concat([]string{"HOME=" + b.Dir, "ARGO_METRICS_ADDRESS=127.0.0.1:0"}, spec.Env)
	return &Replica{Proxy: gate, spec: spec}, nil
}

// Start starts a process. The one before it must have ended.
func (r *Replica) Start() error {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	r.Health = free.Addr().String()
	if err := free.Close(); err != nil {
		return err
	}
	spec := r.spec
	spec.Env = slices.Concat(spec.Env, []string{"ARGO_HEALTH_ADDRESS=" + r.Health})
	started, err := process.Start(spec)
	if err == nil {
		r.Process = started
	}
	return err
}

// Close kills the process and closes the proxy.
func (r *Replica) Close() {
	if r.Process != nil {
		r.Kill()
	}
	r.Proxy.Close()
}

// Build compiles a package of this module into dir, and returns the binary's path.
func Build(ctx context.Context, dir, pkg string) (string, error) {
	binary := filepath.Join(dir, filepath.Base(pkg))
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", binary, "sluice.dev/sluice/"+pkg)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return "", fmt.Errorf("building %s: %w", pkg, err)
	}
	return binary, nil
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
