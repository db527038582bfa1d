package executor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"
)

// Exit codes, as shells give them.
const (
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignalled = 128
	exitStopped   = exitSignalled + int(syscall.SIGTERM)
)

func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH, syscall.SIGALRM, syscall.SIGCONT)
	// Without this, Go ends the process on a write to a closed log.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signals
}

// supervise runs a command to its end, passes signals on to it, and returns its exit code. The streams are its
// standard output and error. It calls stop on SIGTERM, before the command can end of it.
func supervise(command []string, streams [2]*os.File, signals <-chan os.Signal, killAfter time.Duration, stop func()) (int, error) {
	// A group lets signals reach a shell's children. On a terminal it would put the command in the background.
	group := !term.IsTerminal(int(os.Stdin.Fd()))
	pid, err := start(command, streams, group)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound, err
	} else if err != nil {
		return exitCannotRun, err
	}
	target := pid
	if group {
		target = -pid
	}

	exited := make(chan int, 1)
	go func() { exited <- reapUntil(pid) }()
	var lastMoment <-chan time.Time
	for {
		select {
		case code := <-exited:
			return code, nil
		case received := <-signals:
			if received == syscall.SIGTERM {
				stop()
			}
			_ = syscall.Kill(target, received.(syscall.Signal)) // It fails only if the command has just ended.
			if received == syscall.SIGTERM && lastMoment == nil && killAfter > 0 {
				lastMoment = time.After(killAfter)
			}
		case <-lastMoment:
			logf("the grace period is ending: killing the command to store its outputs")
			_ = syscall.Kill(target, syscall.SIGKILL)
		}
	}
}

func start(command []string, streams [2]*os.File, group bool) (int, error) {
	path, err := exec.LookPath(command[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return 0, err
	}
	pid, err := syscall.ForkExec(path, command, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{os.Stdin.Fd(), streams[0].Fd(), streams[1].Fd()},
		Sys:   &syscall.SysProcAttr{Setpgid: group},
	})
	if err != nil {
		return 0, fmt.Errorf("exec: %q: %w", command[0], err)
	}
	return pid, nil
}

// reapUntil waits for every child, since PID 1 inherits the container's orphans, and returns the exit code of pid.
func reapUntil(pid int) int {
	for {
		var status syscall.WaitStatus
		reaped, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case err != nil && !errors.Is(err, syscall.EINTR):
			logf("wait for the command: %v", err)
			return exitCannotRun
		case reaped != pid:
		case status.Signaled():
			return exitSignalled + int(status.Signal())
		default:
			return status.ExitStatus()
		}
	}
}
