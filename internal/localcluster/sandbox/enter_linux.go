package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// entryPath is where a sandbox sees this program.
	entryPath = "/run/sluice/enter"
	controlFD = 3
)

// order tells the program inside a sandbox what to become. It travels on a socket, since a command line
// would show secrets, and the environment would steer bubblewrap itself.
type order struct {
	Args []string
	Self bool
	Env  map[string]string
}

// Enter returns at once, unless this process was started inside a sandbox, where it becomes the command,
// or as a router. A program that uses a Runner calls it before anything else.
func Enter() {
	if os.Args[0] == routerName {
		_ = serveNetwork() // Its askers learn of a failure from their closed sockets.
		syscall.Exit(0)
	}
	if os.Args[0] != entryPath {
		return
	}
	syscall.CloseOnExec(controlFD)
	control := os.NewFile(controlFD, "control")
	var o order
	decodeErr := gob.NewDecoder(control).Decode(&o)
	outcome, err := announce()
	if err = errors.Join(decodeErr, err); err != nil {
		fmt.Fprintln(os.Stderr, "entering the sandbox:", err)
	} else {
		err = become(o)
	}
	fmt.Fprint(outcome, err)
	syscall.Exit(128)
}

// announce sends one byte, to which the kernel adds this process's ID, and with it a pipe. The pipe closes when the
// command starts, or else says why it did not. The control socket cannot, since nsenter keeps it open.
func announce() (*os.File, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	return ours, unix.Sendmsg(controlFD, []byte{0}, unix.UnixRights(int(theirs.Fd())), nil, 0)
}

// become returns only if the command could not be started.
func become(o order) error {
	path := entryPath
	if !o.Self {
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		if path, err = lookPath(o.Args[0], o.Env["PATH"], dir); err != nil {
			return err
		}
	}
	return fmt.Errorf("starting %s: %w", path, syscall.Exec(path, o.Args, environ(o.Env)))
}
