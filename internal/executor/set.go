package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The containers of a set all start together, and learn of each other through these files in each one's directory.
const (
	// lockFile is locked for as long as its container lives. The kernel unlocks it even after an out-of-memory kill.
	lockFile = "lock"
	// exitFile holds the command's exit code.
	exitFile = "exitcode"
	// logFile holds the artifact of the archived log.
	logFile = "log.json"
)

// skippedPrefix starts the error of a container whose dependency failed. Argo's executor has the same words.
const skippedPrefix = "dependency "

// Skipped reports whether a container that ended so did not run its command, because a dependency failed.
func Skipped(exitCode int32, message string) bool {
	return exitCode == ExitError && strings.HasPrefix(strings.TrimPrefix(message, MessagePrefix), skippedPrefix)
}

// member is one container of a set. A nil one stands alone: it waits for nothing and publishes nothing.
type member struct {
	SetContainer

	set  *Set
	dir  string
	lock *os.File
}

// joinSet shows the others that a container has started.
func joinSet(dir string, set *Set, container string) (*member, error) {
	if set == nil {
		return nil, nil
	}
	i := slices.IndexFunc(set.Containers, func(c SetContainer) bool { return c.Name == container })
	if i < 0 {
		return nil, nil
	}
	m := &member{SetContainer: set.Containers[i], set: set, dir: dir}
	path := m.file(container, lockFile)
	lock, err := os.Create(path + ".new")
	if err != nil {
		return nil, err
	}
	// The file gets its name once it is locked, so that nobody takes a container that is starting for one that died.
	if err := errors.Join(lock.Chmod(0o644), syscall.Flock(int(lock.Fd()), syscall.LOCK_EX), os.Rename(lock.Name(), path)); err != nil {
		lock.Close()
		return nil, fmt.Errorf("join the container set: %w", err)
	}
	m.lock = lock
	return m, nil
}

func (m *member) leave() {
	if m != nil {
		m.lock.Close()
	}
}

func (m *member) file(container, name string) string {
	return filepath.Join(containerDir(m.dir, container), name)
}

func (m *member) attempts() (int, time.Duration) {
	if m == nil {
		return 1, 0
	}
	return m.set.Attempts, m.set.RetryDelay
}

func (m *member) publishExit(code int) error { return m.publish(exitFile, []byte(strconv.Itoa(code))) }

func (m *member) publishLog(artifact json.RawMessage) error { return m.publish(logFile, artifact) }

// publish makes a file appear whole, and readable to containers that run as other users.
func (m *member) publish(name string, content []byte) error {
	if m == nil || content == nil {
		return nil
	}
	path := m.file(m.Name, name)
	if err := errors.Join(os.WriteFile(path+".new", content, 0o644), os.Chmod(path+".new", 0o644)); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// presence is how far another container has come.
type presence int

const (
	notStarted presence = iota
	alive
	gone
)

func (m *member) presenceOf(container string) presence {
	lock, err := os.Open(m.file(container, lockFile))
	if err != nil {
		return notStarted
	}
	defer lock.Close()
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil {
		return alive
	}
	return gone
}

// exitOf returns the exit code of another container's command, if it has ended. One that was killed left none.
func (m *member) exitOf(container string) (code int, ended bool) {
	// The lock is tried first: a container that is gone cannot write the file between the two looks.
	killed := m.presenceOf(container) == gone
	if text, err := os.ReadFile(m.file(container, exitFile)); err == nil {
		code, err = strconv.Atoi(string(text))
		if err == nil {
			return code, true
		}
	}
	return exitSignalled + int(syscall.SIGKILL), killed
}

// waitForDependencies returns 0 once all have succeeded. It returns the code of the first to fail with an error,
// and [exitStopped] without one if ctx ends.
func (m *member) waitForDependencies(ctx context.Context) (int, error) {
	if m == nil || len(m.Dependencies) == 0 {
		return 0, nil
	}
	logf("waiting for %s", strings.Join(m.Dependencies, ", "))
	for waiting := m.Dependencies; len(waiting) > 0; {
		var running []string
		for _, name := range waiting {
			switch code, ended := m.exitOf(name); {
			case ctx.Err() != nil:
				return exitStopped, nil //nolint:nilerr // Being stopped is an outcome, not a fault.
			case !ended:
				running = append(running, name)
			case code != 0:
				return code, fmt.Errorf("%s%q exited with non-zero code: %d", skippedPrefix, name, code)
			}
		}
		if waiting = running; len(waiting) > 0 {
			sleep(ctx, filePollInterval)
		}
	}
	return 0, nil
}

// waitForOthers returns the other containers' archived logs once they are gone, if the report has to wait for them.
// Once ctx has ended it still waits for those that are alive, since they are being stopped too.
func (m *member) waitForOthers(ctx context.Context) []json.RawMessage {
	if m == nil || !m.set.ReportsLast {
		return nil
	}
	logf("the outputs are read once the other containers have ended")
	var logs []json.RawMessage
	for _, other := range m.set.Containers {
		if other.Name == m.Name {
			continue
		}
		for state := m.presenceOf(other.Name); state == alive || state == notStarted && ctx.Err() == nil; state = m.presenceOf(other.Name) {
			time.Sleep(filePollInterval)
		}
		if log, err := os.ReadFile(m.file(other.Name, logFile)); err == nil && json.Valid(log) {
			logs = append(logs, log)
		}
	}
	return logs
}

// othersFailed reports whether another container's failure may explain what is wrong with the outputs.
func (m *member) othersFailed() bool {
	return m != nil && slices.ContainsFunc(m.set.Containers, func(other SetContainer) bool {
		code, ended := m.exitOf(other.Name)
		return ended && code != 0
	})
}
