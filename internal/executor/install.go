package executor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// LinkVariable, when "true", has the init container link to its binary instead of copying it.
// That suits a node whose containers all see the same files.
const LinkVariable = "SLUICE_EXECUTOR_LINK"

// install is the init container: it puts the executor, its task, a large script and large arguments where main finds them.
func install(o options) error {
	task, err := TaskFromEnvironment(os.Getenv)
	if err != nil {
		return err
	}
	syscall.Umask(0) // The main container may run as any user.
	if o.script != "" {
		if err := os.WriteFile(o.script, []byte(task.Script), 0o755); err != nil {
			return err
		}
		task.Script = ""
	}
	for name, content := range task.Arguments {
		path := filepath.Join(o.dir, ArgumentsDir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			return err
		}
	}
	task.Arguments = nil
	for _, container := range append([]string{mainContainer}, task.Wrapped...) {
		if err := os.MkdirAll(containerDir(o.dir, container), 0o777); err != nil {
			return err
		}
	}
	text, err := json.Marshal(task)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(o.dir, taskFile), text, 0o644); err != nil {
		return err
	}
	return installBinary(filepath.Join(o.dir, Name))
}

func installBinary(target string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// An init container runs again when the pod's sandbox is made anew.
	if err := os.Remove(target); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if os.Getenv(LinkVariable) == "true" {
		return os.Symlink(self, target)
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close())
}

func readTask(dir string) (*Task, error) {
	task := new(Task)
	text, err := os.ReadFile(filepath.Join(dir, taskFile))
	if err == nil {
		err = json.Unmarshal(text, task)
	}
	if err != nil {
		return nil, fmt.Errorf("read the task: %w", err)
	}
	return task, nil
}
