package executor

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	// helperTimeout bounds the wait for a helper container. The kubelet starts those first, from an image that it has.
	helperTimeout = 2 * time.Minute
	// reportMargin is the end of the grace period, which is kept for storing the outputs.
	reportMargin = 2 * time.Second
)

// wrapper stands in front of one container's command.
type wrapper struct {
	options

	task    *Task
	signals <-chan os.Signal
	// stop ends every wait, as SIGTERM does.
	stop func()
	// member is nil outside a container set, and uploads is nil if the container has nothing to upload.
	member  *member
	uploads *uploads
}

// run is a wrapped container. It returns the command's exit code, and what else went wrong.
func run(o options, command []string) (int, error) {
	// Signals stay caught to the end, so that none cuts the report short. Waits end with ctx, and uploads do not.
	signals := catchSignals()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	w := &wrapper{options: o, signals: signals, stop: stop}
	var err error
	if w.task, err = readTask(o.dir); err != nil {
		return 0, err
	}
	if w.member, err = joinSet(o.dir, w.task.Set, o.container); err != nil {
		return 0, err
	}
	defer w.member.leave()

	// A step that could never report or upload does not start, so its side effects are not spent for nothing.
	connecting, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	deliver, disconnect, err := w.connectReporter(connecting)
	if err == nil {
		defer disconnect()
		w.uploads, err = w.connectUploader(connecting)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return exitStopped, err
	case err != nil:
		return 0, err
	}
	defer w.uploads.close()

	if deliver != nil {
		return w.runAndReport(ctx, command, deliver)
	}
	end := w.execute(ctx, command)
	log, err := w.uploads.finishLog()
	return end.exitCode(), errors.Join(end.err, end.outputFault(errors.Join(err, w.member.publishLog(log))))
}

// connectReporter returns how to store a report, which is nil for a container that makes none.
func (w *wrapper) connectReporter(ctx context.Context) (deliver func(report) error, disconnect func(), err error) {
	switch {
	case w.relayed:
		relay, err := dialRelay(ctx, filepath.Join(w.dir, relaySocket))
		if err != nil {
			return nil, nil, err
		}
		return relay.deliver, relay.close, nil
	case w.credentials != "":
		reporter, err := newReporter(w.task.Report, w.credentials)
		if err != nil {
			return nil, nil, err
		}
		deliver = reporter.deliver
	}
	return deliver, func() {}, nil
}

func (w *wrapper) runAndReport(ctx context.Context, command []string, deliver func(report) error) (int, error) {
	progress := filepath.Join(w.dir, ProgressFile)
	running, stopProgress := context.WithCancel(context.Background())
	var following sync.WaitGroup
	following.Go(func() { followProgress(running, progress, deliver) })
	end := w.execute(ctx, command)
	stopProgress()
	following.Wait()

	otherLogs := w.member.waitForOthers(ctx)
	collected := &outputs{Result: end.result, ExitCode: strconv.Itoa(end.code)}
	var uploadErr error
	collected.Artifacts, uploadErr = w.uploads.finish(w.task.Artifacts)
	collected.Artifacts = append(collected.Artifacts, otherLogs...)
	fault := end.outputFault(errors.Join(collected.collect(w.dir, w.task.Parameters), uploadErr))

	final := report{Progress: readProgress(progress), Outputs: collected}
	if fault != nil && !w.member.othersFailed() {
		final.Phase, final.Message = "Error", shorten(fault.Error())
	}
	return end.exitCode(), errors.Join(end.err, fault, deliver(final))
}

// ending is what became of a container's command.
type ending struct {
	code int
	// result is the standard output, if the task asks for it.
	result *string
	// err is why the command could not run.
	err error
	// skipped means that a dependency failed, and that code is the dependency's.
	skipped bool
}

// exitCode is the command's own. Zero, together with an error, makes the container exit with [ExitError].
func (e ending) exitCode() int {
	if e.skipped {
		return 0
	}
	return e.code
}

// outputFault only logs what is wrong with the outputs of a command that failed, which need not have left any.
func (e ending) outputFault(err error) error {
	if err != nil && e.code != 0 {
		logf("%v", err)
		return nil
	}
	return err
}

// execute waits for the container's turn, and runs the command between the pauses that its environment asks for.
func (w *wrapper) execute(ctx context.Context, command []string) (end ending) {
	defer func() { end.err = errors.Join(end.err, w.member.publishExit(end.code)) }()
	if code, err := w.member.waitForDependencies(ctx); code != 0 {
		return ending{code: code, err: err, skipped: err != nil}
	}
	dir := containerDir(w.dir, w.container)
	if !pause(ctx, PauseBeforeVariable, filepath.Join(dir, "before")) {
		return ending{code: exitStopped}
	}
	end = w.runCapturing(ctx, command)
	pause(ctx, PauseAfterVariable, filepath.Join(dir, "after"))
	return end
}

// runCapturing puts a pipe between the command and the container's log only where something reads along.
func (w *wrapper) runCapturing(ctx context.Context, command []string) ending {
	wantsResult, archive := w.task.CaptureResult && w.container == mainContainer, w.uploads.logWriter()
	streams := [2]*os.File{os.Stdout, os.Stderr}
	var captures []*capture
	for i, wanted := range []bool{wantsResult || archive != io.Discard, archive != io.Discard} {
		if wanted {
			capture, err := startCapture(streams[i], archive)
			if err != nil {
				return ending{code: exitCannotRun, err: err}
			}
			captures, streams[i] = append(captures, capture), capture.input
		}
	}
	var end ending
	end.code, end.err = w.runAttempts(ctx, command, streams)
	var draining sync.WaitGroup
	for _, capture := range captures {
		draining.Go(capture.drain)
	}
	draining.Wait()
	if wantsResult {
		end.result = new(captures[0].result())
	}
	return end
}

// runAttempts runs the command until it succeeds, cannot start, is stopped or has used up its set's attempts.
func (w *wrapper) runAttempts(ctx context.Context, command []string, streams [2]*os.File) (int, error) {
	attempts, delay := w.member.attempts()
	for attempt := 1; ; attempt++ {
		code, err := supervise(command, streams, w.signals, w.killAfter(), w.stop)
		if code == 0 || err != nil || attempt >= attempts || ctx.Err() != nil {
			return code, err
		}
		logf("attempt %d of %d ended with exit code %d; the next starts in %s", attempt, attempts, code, delay)
		if !sleep(ctx, delay) {
			return code, nil
		}
	}
}

// killAfter is how long the command may outlast SIGTERM. The rest of the grace period is for its outputs.
func (w *wrapper) killAfter() time.Duration {
	grace, margin := time.Duration(w.task.GraceSeconds)*time.Second, reportMargin
	if w.uploads != nil {
		margin = max(margin, grace/3)
	}
	return max(grace-margin, grace/2)
}
