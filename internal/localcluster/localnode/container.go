package localnode

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/executor"
	"sluice.dev/sluice/internal/localcluster/podlife"
	"sluice.dev/sluice/internal/localcluster/sandbox"
)

// The kubelet's limits on a termination message, and containerd's exit code for a command that cannot start.
const (
	maxMessageBytes    = 4096
	maxFallbackBytes   = 2048
	exitCodeStartError = 128
)

// runContainer runs one container to its end, and reports whether it succeeded. The container gets SIGTERM when
// wanted ends. started is called once it runs and has passed its startup probe.
func (r *podRun) runContainer(wanted context.Context, container corev1.Container, started func()) bool {
	var command sandbox.Command
	err := r.persist(container.Name, "CreateContainerConfigError", func(ctx context.Context) (err error) {
		command, err = r.command(ctx, container)
		return err
	})
	if err != nil {
		return false
	}
	state := r.execute(wanted, container, command, started)
	r.setState(container.Name, state)
	return state.Terminated.ExitCode == 0
}

func (r *podRun) execute(wanted context.Context, container corev1.Container, command sandbox.Command, started func()) corev1.ContainerState {
	// Bubblewrap dies with the thread that started it, so no other goroutine may end that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	since, log := time.Now(), r.logs[container.Name]
	closeLog := log.close
	if podlife.IsSidecar(container) {
		closeLog = func() {} // It may be restarted.
	}
	process, err := r.sandbox.Start(command)
	if err != nil {
		closeLog()
		state := podlife.Exited(since, exitCodeStartError, err.Error())
		state.Terminated.Reason = "StartError"
		return state
	}
	defer context.AfterFunc(wanted, process.Terminate)()
	defer context.AfterFunc(r.spared, process.Kill)()

	running, exited := context.WithCancel(context.Background())
	var probing sync.WaitGroup
	probing.Go(func() { r.supervise(running, prober{r.sandbox, process, container, command.Env, since}, started) })
	code := process.Wait()
	exited()
	probing.Wait()
	closeLog()

	message := readStart(r.terminationLog(container), maxMessageBytes)
	if message == "" && code != 0 && container.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
		message = log.end(maxFallbackBytes)
	}
	return podlife.Exited(since, code, message)
}

// supervise shows a container as running, and acts on its probes until it exits.
func (r *podRun) supervise(running context.Context, p prober, started func()) {
	container, state := p.container, podlife.Running(p.since)
	stopUnhealthy := func(probe *corev1.Probe) {
		p.process.Terminate()
		if sleep(running, grace(cmp.Or(probe.TerminationGracePeriodSeconds, r.pod.Spec.TerminationGracePeriodSeconds))) {
			p.process.Kill()
		}
	}
	if probe := container.StartupProbe; probe != nil {
		r.setState(container.Name, state)
		up := false
		p.watch(running, probe, func(passed bool) bool { up = passed; return false })
		if !up {
			stopUnhealthy(probe)
			return
		}
	}
	r.change(container.Name, func(c *containerState) { c.state, c.started, c.ready = state, true, container.ReadinessProbe == nil })
	started()

	var probing sync.WaitGroup
	defer probing.Wait()
	if probe := container.ReadinessProbe; probe != nil {
		probing.Go(func() {
			p.watch(running, probe, func(passed bool) bool {
				r.change(container.Name, func(c *containerState) { c.ready = passed })
				return true
			})
		})
	}
	if probe := container.LivenessProbe; probe != nil {
		p.watch(running, probe, func(passed bool) bool { return passed })
		stopUnhealthy(probe)
	}
}

func (r *podRun) command(ctx context.Context, container corev1.Container) (sandbox.Command, error) {
	command := sandbox.Command{
		Dir: container.WorkingDir, Scratch: filepath.Join(r.dir, container.Name+".scratch"), Output: r.logs[container.Name],
	}
	err := os.MkdirAll(command.Scratch, 0o700)
	if err != nil {
		return command, err
	}
	declared, err := r.environment(ctx, container)
	if err != nil {
		return command, err
	}
	command.Env = r.node.runner.Environment(command.Scratch)
	command.Env["HOSTNAME"] = cmp.Or(r.pod.Spec.Hostname, r.pod.Name)
	maps.Copy(command.Env, declared)
	// With no command the arguments are the command, as in an image that has no entrypoint.
	for _, arg := range slices.Concat(container.Command, container.Args) {
		command.Args = append(command.Args, expand(arg, declared))
	}
	if command.Args[0] == executor.Name {
		command.Self, command.Env[executor.LinkVariable] = true, "true"
	}
	if pod := r.pod.Spec.SecurityContext; pod != nil {
		command.UID, command.GID = pod.RunAsUser, pod.RunAsGroup
	}
	if own := container.SecurityContext; own != nil {
		command.UID, command.GID = cmp.Or(own.RunAsUser, command.UID), cmp.Or(own.RunAsGroup, command.GID)
	}
	if command.Mounts, err = r.mounts(container, declared); err != nil {
		return command, err
	}
	err = provideProgram(&command)
	return command, err
}

func (r *podRun) terminationLog(container corev1.Container) string {
	return filepath.Join(r.dir, container.Name+".termination")
}

func readStart(path string, limit int64) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, limit))
	return string(content)
}
