package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// routerName is the name under which this program runs as a router.
const routerName = "sluice-pod-network"

// router is a copy of this program that is root in a user namespace, where it may set up the pods' networks.
// Every sandbox of a Runner lies inside that namespace. The router exits when its control socket closes.
type router struct {
	cmd     *exec.Cmd
	control *net.UnixConn
}

// request asks the router for one thing. Each is answered on a socket of its own, with files or an error.
type request struct {
	// Bridge joins all later pods. It is the first request.
	Bridge bool
	// PodIP asks for a new network namespace with that address, and for a listener inside it on each of Listen.
	PodIP  string
	Listen []string
	// Dial asks for a connection to a pod.
	Dial string
}

func startRouter(self string, ownNetwork bool) (*router, error) {
	control, theirs, err := socketPair(unix.SOCK_SEQPACKET)
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd := &exec.Cmd{Path: self, Args: []string{routerName}, Env: []string{}, ExtraFiles: []*os.File{theirs}, SysProcAttr: &syscall.SysProcAttr{
		Setpgid: true, Cloneflags: syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}}
	if ownNetwork {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWNET
	}
	if err := cmd.Start(); err != nil {
		control.Close()
		return nil, fmt.Errorf("making a user namespace: %w", err)
	}
	return &router{cmd: cmd, control: control}, nil
}

func (r *router) close() {
	r.control.Close()
	_ = r.cmd.Wait() // Nothing is left to do about a failure.
}

// enter returns the start of a command line that runs a program in the router's user namespace.
func (r *router) enter() []string {
	return []string{"nsenter", "--preserve-credentials", "--user=" + namespaceOf(r.cmd.Process.Pid, "user")}
}

func namespaceOf(pid int, kind string) string { return "/proc/" + strconv.Itoa(pid) + "/ns/" + kind }

func (r *router) ask(ctx context.Context, question request) ([]*os.File, error) {
	replies, theirs, err := socketPair(unix.SOCK_SEQPACKET)
	if err != nil {
		return nil, err
	}
	defer replies.Close()
	defer context.AfterFunc(ctx, func() { replies.Close() })()
	err = send(r.control, question, theirs)
	theirs.Close()
	if err != nil {
		return nil, err
	}
	var failure string
	files, err := take(replies, &failure)
	if failure != "" {
		return nil, errors.New(failure)
	}
	return files, err
}

// send writes a value as one message, with files attached.
func send[T any](socket *net.UnixConn, value T, files ...*os.File) error {
	message, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var fds []int
	for _, file := range files {
		fds = append(fds, int(file.Fd()))
	}
	_, _, err = socket.WriteMsgUnix(message, unix.UnixRights(fds...), nil)
	return err
}

// maxFiles is the most that one message carries: a pod's network namespace and its two listeners.
const maxFiles = 3

// take reads what send wrote.
func take[T any](socket *net.UnixConn, value *T) (files []*os.File, err error) {
	message, attached := make([]byte, 4096), make([]byte, unix.CmsgSpace(unix.SizeofUcred)+unix.CmsgSpace(maxFiles*4))
	n, size, _, _, err := socket.ReadMsgUnix(message, attached)
	if err != nil {
		return nil, err
	}
	if n == 0 {
		return nil, io.EOF
	}
	parts, err := unix.ParseSocketControlMessage(attached[:size])
	for _, part := range parts {
		fds, _ := unix.ParseUnixRights(&part) // The other part holds credentials.
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "passed"))
		}
	}
	return files, errors.Join(err, json.Unmarshal(message[:n], value))
}
