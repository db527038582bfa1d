package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/testbed"
)

// contender saves a trial's source, and loads it to the trial's destination.
type contender struct {
	name       string
	save, load func(trial) (usage, error)
}

// trial is one contender's turn.
type trial struct {
	workload

	source string
	digest uint32
	// dir is empty at the start of each turn, but for the credentials.
	dir           string
	endpoint, key string
}

func (t trial) destination() string { return filepath.Join(t.dir, "in", "data") }
func (t trial) credentials() string { return filepath.Join(t.dir, "credentials") }

func (t trial) artifact(path string) artifact.Artifact {
	a := artifact.Artifact{Name: "data", Path: path, Location: artifact.Location{S3: &artifact.S3{Key: t.key, S3Bucket: artifact.S3Bucket{
		Endpoint: t.endpoint, Bucket: testbed.Bucket, Region: "us-east-1", Insecure: new(true),
		AccessKeySecret: &artifact.KeySelector{Name: "s3", Key: "access"}, SecretKeySecret: &artifact.KeySelector{Name: "s3", Key: "secret"},
	}}}}
	if !t.packed {
		a.Archive = &artifact.Archive{None: &struct{}{}}
	}
	return a
}

func (t trial) run(c contender) (save, load usage, err error) {
	defer os.RemoveAll(t.dir)
	err = errors.Join(
		create(filepath.Join(t.credentials(), "s3", "access"), strings.NewReader(testbed.AccessKey)),
		create(filepath.Join(t.credentials(), "s3", "secret"), strings.NewReader(testbed.SecretKey)),
		os.Mkdir(filepath.Dir(t.destination()), 0o755))
	if err != nil {
		return save, load, err
	}
	if save, err = c.save(t); err != nil {
		return save, load, err
	}
	if load, err = c.load(t); err != nil {
		return save, load, err
	}
	got, err := digest(t.destination())
	if err == nil && got != t.digest {
		err = errors.New("what was loaded is not what was saved")
	}
	return save, load, err
}

// usage counts the contender's processes, from their start to their end, and not the server.
type usage struct {
	wall, cpu time.Duration
	// memoryKiB is the peak resident size of the largest process.
	memoryKiB   int64
	loadAverage string
}

// measure runs the commands side by side.
func measure(commands ...*exec.Cmd) (usage, error) {
	syscall.Sync() // What an earlier turn wrote is not this one's to flush.
	var u usage
	outputs := make([]bytes.Buffer, len(commands))
	start := time.Now()
	for i, command := range commands {
		command.Stdout, command.Stderr = &outputs[i], &outputs[i]
		command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		if err := command.Start(); err != nil {
			return u, err
		}
	}
	for i, command := range commands {
		if err := command.Wait(); err != nil {
			output := outputs[i].Bytes()
			return u, fmt.Errorf("%s: %w\n%s", command.Path, err, output[max(0, len(output)-3000):])
		}
		u.cpu += command.ProcessState.UserTime() + command.ProcessState.SystemTime()
		u.memoryKiB = max(u.memoryKiB, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	u.wall = time.Since(start)
	loads, err := os.ReadFile("/proc/loadavg")
	u.loadAverage, _, _ = strings.Cut(string(loads), " ")
	return u, err
}
