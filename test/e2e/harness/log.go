package harness

import (
	"context"
	"strings"
	"sync"
)

// processLog collects a process's output, and lets tests wait for a line.
type processLog struct {
	mu      sync.Mutex
	lines   []string
	partial string
	changed chan struct{}
}

func newProcessLog() *processLog { return &processLog{changed: make(chan struct{})} }

func (l *processLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := strings.Split(l.partial+string(p), "\n")
	l.lines, l.partial = append(l.lines, lines[:len(lines)-1]...), lines[len(lines)-1]
	close(l.changed)
	l.changed = make(chan struct{})
	return len(p), nil
}

func (l *processLog) snapshot() ([]string, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines, l.changed
}

// await returns the first line from an index on that holds all the parts.
func (l *processLog) await(ctx context.Context, from int, parts ...string) (string, error) {
	for {
		ended := ctx.Err() != nil // Read first, so that a process's last lines are still seen.
		lines, changed := l.snapshot()
		for ; from < len(lines); from++ {
			if containsAll(lines[from], parts) {
				return lines[from], nil
			}
		}
		if ended {
			return "", context.Cause(ctx)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func containsAll(line string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(line, part) {
			return false
		}
	}
	return true
}
