package sandbox

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

func isolation(options Options) []string {
	args := []string{"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL", "--new-session", "--die-with-parent"}
	if !options.HostNetwork {
		args = append(args, "--unshare-net")
	}
	return args
}

func findBubblewrap(options Options) (string, error) {
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return "", errors.New("bwrap is not on PATH")
	}
	args := append(isolation(options), "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":")
	if output, err := exec.Command(path, args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, bytes.TrimSpace(output))
	}
	return path, nil
}

func (r *Runner) bubblewrapArgs(command Command) []string {
	args := isolation(r.options)
	for flag, id := range map[string]*int64{"--uid": command.UID, "--gid": command.GID} {
		if id != nil {
			args = append(args, flag, strconv.FormatInt(*id, 10))
		}
	}
	if name := command.Env["HOSTNAME"]; name != "" {
		args = append(args, "--hostname", fmt.Sprintf("%.63s", name))
	}
	mounts := append(slices.Clone(command.Mounts), Mount{Source: r.self, Target: entryPath, ReadOnly: true})
	if resolver := resolve("/etc/resolv.conf"); r.options.HostNetwork && isPrivate(resolver) {
		mounts = append(mounts, Mount{Source: resolver, Target: resolver, ReadOnly: true})
	}
	return slices.Concat(args, rootArgs(mounts, command.Dir), []string{"--", entryPath})
}

// startConfined has bubblewrap start this program, which then becomes the command: see Enter.
func (r *Runner) startConfined(command Command) (*Process, error) {
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer control.Close()
	cmd := exec.Command(r.bubblewrap, r.bubblewrapArgs(command)...)
	cmd.Env, cmd.ExtraFiles = []string{}, []*os.File{theirs}
	outer, err := tethered(cmd, command.Output)
	theirs.Close()
	if err != nil {
		return nil, err
	}
	order := order{Args: command.Args, Self: command.Self, Env: command.Env}
	if !r.options.HostNetwork {
		order.Listen = r.options.APIServer
	}
	process := &Process{outer: outer, release: func() {}}
	if err := r.handOver(control, order, process); err != nil {
		process.Kill()
		process.Wait()
		return nil, err
	}
	return process, nil
}

// handOver sends the order into the sandbox, and returns once the command has replaced this program there.
func (r *Runner) handOver(control *net.UnixConn, order order, process *Process) error {
	_ = gob.NewEncoder(control).Encode(order) // If nobody reads it, nobody answers either.
	pid, listener, err := receive(control)
	if err != nil {
		return fmt.Errorf("bubblewrap could not set up the container; its log says why: %w", err)
	}
	inner, _ := os.FindProcess(pid) // It does not fail on Unix.
	stopRelay := relay(listener, order.Listen)
	process.terminate = func() { _ = inner.Signal(syscall.SIGTERM) }
	process.release = stopRelay

	failure, err := io.ReadAll(control)
	if len(failure) > 0 {
		return errors.New(string(failure))
	}
	return err
}

func socketPair() (*net.UnixConn, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "control"), os.NewFile(uintptr(fds[1]), "control")
	defer ours.Close()
	var conn net.Conn
	if err = unix.SetsockoptInt(fds[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1); err == nil {
		conn, err = net.FileConn(ours)
	}
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}

// receive returns the sender's process ID as this process sees it, and the listener that it passed, if any.
func receive(control *net.UnixConn) (pid int, listener net.Listener, err error) {
	attached := make([]byte, unix.CmsgSpace(unix.SizeofUcred)+unix.CmsgSpace(4))
	n, size, _, _, err := control.ReadMsgUnix(make([]byte, 1), attached)
	if err != nil {
		return 0, nil, err
	}
	messages, err := unix.ParseSocketControlMessage(attached[:size])
	for _, message := range messages {
		if sender, notThat := unix.ParseUnixCredentials(&message); notThat == nil {
			pid = int(sender.Pid)
		} else if fds, notThat := unix.ParseUnixRights(&message); notThat == nil && len(fds) == 1 {
			file := os.NewFile(uintptr(fds[0]), "listener")
			listener, err = net.FileListener(file)
			file.Close()
		}
	}
	if err == nil && (n == 0 || pid <= 0) {
		err = io.ErrUnexpectedEOF
	}
	return pid, listener, err
}
