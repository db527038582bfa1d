package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// startPlain runs a command with the user's own rights. Nothing can be mounted, so each argument and
// variable that is a path within a mount is replaced by the real path. Paths inside longer text are not.
func (r *Runner) startPlain(command Command) (*Process, error) {
	cmd := &exec.Cmd{Path: r.self}
	for _, arg := range command.Args {
		cmd.Args = append(cmd.Args, translate(arg, command.Mounts))
	}
	for name, value := range command.Env {
		cmd.Env = append(cmd.Env, name+"="+translate(value, command.Mounts))
	}
	var err error
	if cmd.Dir, err = plainDir(command); err != nil {
		return nil, err
	}
	if !command.Self {
		if cmd.Path, err = lookPath(cmd.Args[0], command.Env["PATH"], cmd.Dir); err != nil {
			return nil, err
		}
	}
	process, err := tethered(cmd, command.Output)
	if err != nil {
		return nil, err
	}
	return &Process{
		outer: process, terminate: func() { process.Signal(syscall.SIGTERM) },
		startBeside: func(args []string) (*Process, error) {
			return r.startPlain(Command{Args: args, Env: command.Env, Dir: command.Dir, Mounts: command.Mounts, Scratch: command.Scratch})
		},
	}, nil
}

// plainDir returns the working directory. One that the host lacks is made in the scratch folder.
func plainDir(command Command) (string, error) {
	dir := translate(command.Dir, command.Mounts)
	if dir == command.Dir {
		if info, err := os.Stat(dir); err == nil && info.IsDir() && filepath.IsAbs(dir) {
			return dir, nil
		}
		dir = filepath.Join(command.Scratch, filepath.Join("/", dir))
	}
	return dir, os.MkdirAll(dir, 0o755)
}

func translate(text string, mounts []Mount) string {
	var deepest Mount
	for _, mount := range mounts {
		if within(text, mount.Target) && len(mount.Target) > len(deepest.Target) {
			deepest = mount
		}
	}
	return deepest.Source + strings.TrimPrefix(text, deepest.Target)
}
