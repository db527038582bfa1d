package sandbox

import (
	"encoding/gob"
	"fmt"
	"net"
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
	// Listen is the address at which the sandbox's own network must lead to the API server.
	Listen string
}

// Enter returns at once, unless this process was started inside a sandbox, where it becomes the command.
// A program that uses a Runner calls it before anything else.
func Enter() {
	if os.Args[0] != entryPath {
		return
	}
	syscall.CloseOnExec(controlFD)
	control := os.NewFile(controlFD, "control")
	var o order
	err := gob.NewDecoder(control).Decode(&o)
	if err == nil {
		err = announce(o.Listen)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "entering the sandbox:", err)
	} else {
		fmt.Fprint(control, become(o))
	}
	syscall.Exit(128)
}

// announce sends one byte, to which the kernel adds this process's ID, and with it a listener on address.
func announce(address string) error {
	if address == "" {
		return unix.Sendmsg(controlFD, []byte{0}, nil, nil, 0)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	file, err := listener.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Sendmsg(controlFD, []byte{0}, unix.UnixRights(int(file.Fd())), nil, 0)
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
