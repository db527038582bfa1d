package executor

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"
)

const (
	progressPollInterval = time.Second
	// progressWriteInterval bounds the writes that a chatty step causes, each of which rewrites its workflow.
	progressWriteInterval = 10 * time.Second
	progressTailBytes     = 256
)

// followProgress reports each change of the progress file until ctx ends.
func followProgress(ctx context.Context, path string, deliver func(report) error) {
	var reported string
	for wait := progressPollInterval; sleep(ctx, wait); {
		wait = progressPollInterval
		progress := readProgress(path)
		if progress == "" || progress == reported {
			continue
		}
		wait = progressWriteInterval
		// A write is not cancelled with ctx: one left in flight could land after the final report.
		if err := deliver(report{Progress: progress}); err != nil {
			logf("report progress: %v", err)
			continue
		}
		reported = progress
	}
}

// readProgress returns the file's last line if it is a valid "done/total", and otherwise nothing.
func readProgress(path string) string {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	tail, _ := io.ReadAll(io.NewSectionReader(file, max(0, info.Size()-progressTailBytes), progressTailBytes))
	lines := strings.TrimSpace(string(tail))
	last := strings.TrimSpace(lines[strings.LastIndexByte(lines, '\n')+1:])
	var done, total uint32
	if _, err := fmt.Sscanf(last+"\n", "%d/%d\n", &done, &total); err != nil || total == 0 || done > total {
		return ""
	}
	return fmt.Sprintf("%d/%d", done, total)
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
