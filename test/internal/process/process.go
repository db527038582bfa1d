// Package process runs a controller as a child process, measures it and sends it signals.
package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"sluice.dev/sluice/internal/localcluster/tether"
)

// Spec says what to run.
type Spec struct {
	Path string
	Args []string
	// Env is the whole environment, so that nothing in the caller's tunes the controller unseen.
	Env []string
	// Log is the file that both output streams are appended to.
	Log string
}

// Process is a started Spec.
type Process struct{ *tether.Process }

// Start runs spec. The child does not outlive this process.
func Start(spec Spec) (*Process, error) {
	log, err := os.OpenFile(spec.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(spec.Path, spec.Args...)
	cmd.Env = append([]string{}, spec.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	p, err := tether.Start(cmd)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", spec.Path, err)
	}
	return &Process{p}, nil
}

// Freeze stops the process in its tracks until Thaw.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen process go on.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// ErrKilled means that a process outstayed its grace period.
var ErrKilled = errors.New("still running after SIGTERM, and killed")

// Terminate sends SIGTERM and waits, as a kubelet does. It is nil after a clean exit within grace.
func (p *Process) Terminate(grace time.Duration) error {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.Done():
		return p.Wait()
	case <-time.After(grace):
		p.Kill()
		return ErrKilled
	}
}

// Usage is what a running process has used so far.
type Usage struct {
	// CPU is user and system time together.
	CPU time.Duration
	// Memory is the resident set in bytes, and PeakMemory the largest that it has been.
	Memory, PeakMemory int64
}
