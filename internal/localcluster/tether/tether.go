// Package tether ties processes and folders to the life of this process, even if it is killed.
//
// A shell in a process group of its own waits on a pipe that only this process can write to.
// However this process ends, the kernel closes the pipe, and the shell cleans up.
package tether

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// watchdog runs a script once it is let go.
type watchdog struct {
	shell *exec.Cmd
	leash io.Closer
}

func startWatchdog(script string, args ...string) (*watchdog, error) {
	script = `trap '' HUP INT QUIT TERM; read -r _; ` + script
	shell := exec.Command("/bin/sh", append([]string{"-c", script, "sluice-tether"}, args...)...)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	leash, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, fmt.Errorf("starting a watchdog: %w", err)
	}
	return &watchdog{shell: shell, leash: leash}, nil
}

func (w *watchdog) letGo() error {
	_ = w.leash.Close()
	return w.shell.Wait()
}

// Process is a running command. It and its process group end with this process.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Start starts cmd outside the terminal's process group, so that Ctrl-C reaches only the caller.
// When cmd exits, whatever it left behind in its group is killed.
func Start(cmd *exec.Cmd) (*Process, error) {
	dog, err := startWatchdog("kill -9 0")
	if err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: dog.shell.Process.Pid}
	if err := cmd.Start(); err != nil {
		_ = dog.letGo()
		return nil, err
	}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.err = cmd.Wait()
		_ = dog.letGo() // It dies of its own signal.
	}()
	return p, nil
}

// PID returns the command's process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the command has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the command and returns what [exec.Cmd.Wait] did.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Signal signals the command, unless it has exited.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill kills the command and waits for it.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.done
}

// Dir is a folder that only its owner can enter. It is removed when this process ends.
type Dir struct {
	Path string
	dog  *watchdog
}

// MkdirTemp is like [os.MkdirTemp].
func MkdirTemp(parent, pattern string) (*Dir, error) {
	path, err := os.MkdirTemp(parent, pattern)
	if err != nil {
		return nil, err
	}
	// A second try outlasts writers that are still dying, and folders that they made read-only.
	dog, err := startWatchdog(`rm -rf -- "$1" || { sleep 1; chmod -R u+rwx "$1"; rm -rf -- "$1"; }`, path)
	if err != nil {
		_ = os.Remove(path)
		return nil, err
	}
	return &Dir{Path: path, dog: dog}, nil
}

// Remove removes the folder now. Call it once.
func (d *Dir) Remove() error {
	if err := d.dog.letGo(); err != nil {
		return fmt.Errorf("removing %s: %w", d.Path, err)
	}
	return nil
}
