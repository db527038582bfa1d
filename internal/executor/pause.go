package executor

import (
	"context"
	"os"
	"path/filepath"
	"time"
)

// These variables, when "true", hold a container before or after its command until someone creates a file.
const (
	PauseBeforeVariable = "ARGO_DEBUG_PAUSE_BEFORE"
	PauseAfterVariable  = "ARGO_DEBUG_PAUSE_AFTER"
)

const filePollInterval = 25 * time.Millisecond

// containerDir holds the files by which a container is steered. Its path is Argo's.
func containerDir(dir, container string) string { return filepath.Join(dir, "ctr", container) }

// pause waits for a file if the variable asks for it. It is false if ctx ends first.
func pause(ctx context.Context, variable, file string) bool {
	if os.Getenv(variable) != "true" {
		return true
	}
	logf("paused by %s: create %s to go on", variable, file)
	return waitForFile(ctx, file)
}

// waitForFile reports whether a file came to exist before ctx ended.
func waitForFile(ctx context.Context, file string) bool {
	for {
		if _, err := os.Stat(file); err == nil {
			return true
		}
		if !sleep(ctx, filePollInterval) {
			return false
		}
	}
}
