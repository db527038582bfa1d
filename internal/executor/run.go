package executor

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// reportTimeout is how long an outage of the API server may last before a step's outputs are given up.
const reportTimeout = 10 * time.Minute

// run is the main container. It returns the command's exit code, and what else went wrong.
func run(o options, command []string) (int, error) {
	// Signals stay caught to the end, so that none cuts the report short.
	signals := catchSignals()
	task, err := readTask(o.dir)
	if err != nil {
		return 0, err
	}
	if o.credentials == "" {
		code, _, err := runPausing(o, task, command, signals)
		return code, err
	}
	// A step that could never report does not start, so its side effects are not spent for nothing.
	reporter, err := newReporter(task.Report, o.credentials)
	if err != nil {
		return 0, err
	}

	progress := filepath.Join(o.dir, ProgressFile)
	ctx, stopProgress := context.WithCancel(context.Background())
	var following sync.WaitGroup
	following.Go(func() { followProgress(ctx, progress, reporter) })
	code, result, runErr := runPausing(o, task, command, signals)
	stopProgress()
	following.Wait()

	final := report{
		Progress: readProgress(progress),
		Outputs:  &outputs{Result: result, ExitCode: strconv.Itoa(code)},
	}
	outputErr := final.Outputs.collect(task.Parameters)
	if outputErr != nil && code != 0 {
		// A command that failed is not expected to have left its outputs.
		logf("%v", outputErr)
		outputErr = nil
	}
	if outputErr != nil {
		final.Phase, final.Message = "Error", shorten(outputErr.Error())
	}
	ctx, cancel := context.WithTimeout(context.Background(), reportTimeout)
	defer cancel()
	return code, errors.Join(runErr, outputErr, reporter.finish(ctx, final))
}

// runPausing runs the command between the pauses that its environment asks for.
func runPausing(o options, task *Task, command []string, signals <-chan os.Signal) (code int, result *string, err error) {
	dir := containerDir(o.dir, mainContainer)
	running, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if !pause(running, PauseBeforeVariable, filepath.Join(dir, "before")) {
		return exitSignalled + int(syscall.SIGTERM), nil, nil
	}
	code, result, err = runCommand(task, command, signals)
	pause(running, PauseAfterVariable, filepath.Join(dir, "after"))
	return code, result, err
}

// runCommand returns the command's exit code, and its result if the task asks for one.
func runCommand(task *Task, command []string, signals <-chan os.Signal) (code int, result *string, err error) {
	grace := time.Duration(task.GraceSeconds) * time.Second
	if !task.CaptureResult {
		code, err = supervise(command, os.Stdout, signals, grace)
		return code, nil, err
	}
	capture, err := startCapture(os.Stdout)
	if err != nil {
		return exitCannotRun, nil, err
	}
	code, err = supervise(command, capture.input, signals, grace)
	return code, new(capture.finish()), err
}
