//go:build linux

// Command node runs another command beside a cluster whose one node is a real kubelet, in a virtual machine.
//
//	node [flags] COMMAND [ARG...]
//
// The cluster, the machine and the command share a network namespace that leads nowhere else. The command gets the
// variables that point the e2e tests at the cluster. `make e2e-node` passes this program to `go test -exec`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/tether"
)

type options struct {
	// images holds the OCI layouts of `make image`, which are tagged with version.
	images, version string
	logs            string
	cpus            int
}

func main() {
	log.SetFlags(log.Ltime | log.Lmsgprefix)
	log.SetPrefix("node: ")
	var o options
	flag.StringVar(&o.images, "images", "dist", "the `folder` that make image wrote")
	flag.StringVar(&o.version, "version", "dev", "the images' tag")
	flag.StringVar(&o.logs, "logs", "out/node", "the `folder` for the logs of the guest and the control plane")
	flag.IntVar(&o.cpus, "cpus", 1, "the guest's processors")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: node [flags] COMMAND [ARG...]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, flag.Args())
	stop()
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // Only the command itself has already said why it failed.
		os.Exit(max(1, exit.ExitCode()))
	} else if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options, command []string) error {
	cache, err := fillCache(ctx)
	if err != nil {
		return err
	}
	if !isolated() {
		return runIsolated(ctx)
	}
	if err := errors.Join(raiseLoopback(), os.MkdirAll(o.logs, 0o755)); err != nil {
		return err
	}
	// A part that exits ends the run at once, rather than at some test's deadline.
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	parts := &parts{logs: o.logs, fail: fail}

	cluster, err := localcluster.Start(ctx, localcluster.Options{Port: apiServerPort, Progress: os.Stderr})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	// The guest's disk is made from hard links into the cache, so it must be on the same file system.
	dir, err := tether.MkdirTemp(cache.dir, "run-")
	if err != nil {
		return err
	}
	defer func() { _ = dir.Remove() }()
	defer parts.stop()

	disk, err := makeDisk(ctx, dir.Path, cache, cluster, o)
	if err != nil {
		return err
	}
	log.Printf("booting the guest; logs are in %s", o.logs)
	booted := time.Now()
	if err := errors.Join(parts.startGuest(cache, disk, o.cpus), parts.startControlPlane(cache, cluster)); err != nil {
		return err
	}
	node, err := awaitNode(ctx, cluster)
	if err != nil {
		return fmt.Errorf("waiting for the node to be ready: %w; see %s", errors.Join(err, context.Cause(ctx)), o.logs)
	}
	info := node.Status.NodeInfo
	log.Printf("ready after %s: kubelet %s, %s, Linux %s",
		time.Since(booted).Round(time.Second), info.KubeletVersion, info.ContainerRuntimeVersion, info.KernelVersion)

	cmd := inForeground(ctx, command)
	cmd.Env = append(os.Environ(),
		"SLUICE_E2E_KUBECONFIG="+cluster.Kubeconfig,
		"SLUICE_E2E_CONTROLLER_IMAGE=sluice-controller:"+o.version,
		"SLUICE_E2E_EXECUTOR_IMAGE=sluice-executor:"+o.version,
		"SLUICE_E2E_SHARED_LOOPBACK=true",
		"SLUICE_TEST_DEADLINE=5m",
	)
	if err = cmd.Run(); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func inForeground(ctx context.Context, command []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = time.Minute
	return cmd
}

// runTool runs a program to its end, and returns what it printed.
func runTool(ctx context.Context, dir string, command ...string) (string, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "LC_ALL=C")
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command[0], err, output)
	}
	return string(output), nil
}
