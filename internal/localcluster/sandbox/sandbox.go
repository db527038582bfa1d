// Package sandbox runs a container's command on the host: under bubblewrap where that works, and plainly elsewhere.
// It guards against accidents, not against an attacker.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"sluice.dev/sluice/internal/localcluster/tether"
)

// Command is what a container runs.
type Command struct {
	Args []string
	// Self runs this program instead of looking up Args[0].
	Self bool
	Env  map[string]string
	// Dir is the working directory, which is made if it is missing. It may be empty.
	Dir    string
	Mounts []Mount
	// UID and GID are what the command sees itself as, under bubblewrap.
	UID, GID *int64
	// Scratch is an empty folder for the command's own use.
	Scratch string
	// Output receives standard output and standard error.
	Output io.Writer
}

// Mount shows a file or folder of the host at another path.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// Options configure a Runner.
type Options struct {
	// APIServer is the address to which commands are led by KUBERNETES_SERVICE_HOST and _PORT.
	APIServer string
	// Store is a second address on loopback that commands can reach. It may be empty.
	Store string
	// HostNetwork lets commands reach all that this machine can, not just the API server.
	HostNetwork bool
	// Plain does without bubblewrap.
	Plain bool
}

// Runner starts commands.
type Runner struct {
	options Options
	self    string
	// confinement is nil if whyPlain says why bubblewrap is not used.
	confinement *confinement
	whyPlain    error
}

// New finds out whether bubblewrap works here. The caller closes the result.
func New(options Options) (*Runner, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	r := &Runner{options: options, self: self, whyPlain: errors.New("it was turned off")}
	if !options.Plain {
		r.confinement, r.whyPlain = newConfinement(options, self)
	}
	return r, nil
}

// WhyPlain returns why commands run without bubblewrap, or nil if they run under it.
func (r *Runner) WhyPlain() error { return r.whyPlain }

// Environment returns the variables that stand in for those of an image and of the cluster.
func (r *Runner) Environment(scratch string) map[string]string {
	host, port, _ := net.SplitHostPort(r.options.APIServer)
	env := map[string]string{
		"PATH": os.Getenv("PATH"), "HOME": "/tmp", "KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port,
	}
	if r.whyPlain != nil {
		env["HOME"], env["TMPDIR"] = scratch, scratch
	}
	return env
}

// Close ends what the pods shared. They must have been closed.
func (r *Runner) Close() {
	if r.whyPlain == nil {
		r.confinement.close()
	}
}

// Process is a running command.
type Process struct {
	outer *tether.Process
	// terminate sends SIGTERM to the command itself.
	terminate func()
	// startBeside starts a further command that sees what this one sees.
	startBeside func(args []string) (*Process, error)
}

// Exec runs a further command in the container, and reports whether it succeeded before ctx ended.
func (p *Process) Exec(ctx context.Context, args []string) bool {
	other, err := p.startBeside(args)
	if err != nil {
		return false
	}
	defer context.AfterFunc(ctx, other.Kill)()
	return other.Wait() == 0
}

// Terminate asks the command to stop.
func (p *Process) Terminate() { p.terminate() }

// Kill ends the command and its children.
func (p *Process) Kill() { p.outer.Signal(os.Kill) }

// Wait returns the exit code, which is 128 plus the signal's number if one ended the command.
func (p *Process) Wait() int32 {
	exit, failed := errors.AsType[*exec.ExitError](p.outer.Wait())
	if !failed {
		return 0
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int32(status.Signal())
	}
	return int32(exit.ExitCode())
}

func tethered(cmd *exec.Cmd, output io.Writer) (*tether.Process, error) {
	cmd.Stdout, cmd.Stderr = output, output
	cmd.WaitDelay = time.Second // A child left in the background must not keep the container alive.
	return tether.Start(cmd)
}

// lookPath finds a program as a container runtime would: by the container's PATH and working directory.
func lookPath(name, path, dir string) (string, error) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, folder := range filepath.SplitList(path) {
			candidates = append(candidates, filepath.Join(folder, name))
		}
	}
	for _, candidate := range candidates {
		if !filepath.IsAbs(candidate) {
			candidate = filepath.Join(dir, candidate)
		}
		if found, err := exec.LookPath(candidate); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("command %q was not found on this machine, and the local node pulls no images", name)
}

func environ(env map[string]string) (list []string) {
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	return list
}

// within reports whether path is dir or lies below it. Both must be clean.
func within(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }
