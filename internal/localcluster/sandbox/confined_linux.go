package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// isolation is what each container has to itself. Its network and its processes are the pod's affair.
var isolation = []string{"--unshare-user", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL", "--new-session", "--die-with-parent"}

// confinement runs commands under bubblewrap.
type confinement struct {
	options          Options
	self, bubblewrap string
	router           *router
	// pods counts the addresses that were given out.
	pods atomic.Uint32
}

func newConfinement(options Options, self string) (*confinement, error) {
	bubblewrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, errors.New("bwrap is not on PATH")
	}
	c := &confinement{options: options, self: self, bubblewrap: bubblewrap}
	if c.router, err = startRouter(self, !options.HostNetwork); err != nil {
		return nil, err
	}
	if err := c.try(); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// try finds out whether this system allows all that a sandbox takes.
func (c *confinement) try() error {
	args := slices.Concat(c.router.enter(), []string{c.bubblewrap}, isolation,
		[]string{"--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"})
	if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, bytes.TrimSpace(output))
	}
	if c.options.HostNetwork {
		return nil
	}
	_, err := c.router.ask(context.Background(), request{Bridge: true})
	return err
}

func (c *confinement) close() { c.router.close() }

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func (c *confinement) commandLine(p *Pod, command Command) []string {
	args := slices.Concat(p.enter, []string{c.bubblewrap}, isolation, p.processArgs, []string{
		"--uid", strconv.FormatInt(*cmp.Or(command.UID, new(int64(os.Geteuid()))), 10),
		"--gid", strconv.FormatInt(*cmp.Or(command.GID, new(int64(os.Getegid()))), 10),
	})
	if name := command.Env["HOSTNAME"]; name != "" {
		args = append(args, "--hostname", fmt.Sprintf("%.63s", name))
	}
	mounts := append(slices.Clone(command.Mounts), Mount{Source: c.self, Target: entryPath, ReadOnly: true})
	if resolver := resolve("/etc/resolv.conf"); c.options.HostNetwork && isPrivate(resolver) {
		mounts = append(mounts, Mount{Source: resolver, Target: resolver, ReadOnly: true})
	}
	return slices.Concat(args, rootArgs(mounts, command.Dir), []string{"--", entryPath})
}

// start has bubblewrap start this program, which then becomes the command: see Enter.
func (c *confinement) start(p *Pod, command Command) (*Process, error) {
	control, theirs, err := socketPair(unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	args := c.commandLine(p, command)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.ExtraFiles = []string{}, []*os.File{theirs}
	outer, err := tethered(cmd, command.Output)
	theirs.Close()
	if err != nil {
		return nil, err
	}
	process := &Process{outer: outer}
	pid, err := handOver(control, order{Args: command.Args, Self: command.Self, Env: command.Env})
	if err != nil {
		process.Kill()
		process.Wait()
		return nil, err
	}
	inner, _ := os.FindProcess(pid) // It does not fail on Unix.
	process.terminate = func() { _ = inner.Signal(syscall.SIGTERM) }
	process.startBeside = func(args []string) (*Process, error) { return c.startBeside(pid, args, command.Env) }
	return process, nil
}

func (c *confinement) startBeside(pid int, command []string, env map[string]string) (*Process, error) {
	args := append(c.router.enter(), "--target", strconv.Itoa(pid), "--mount", "--pid", "--ipc", "--uts", "--root", "--wd")
	if !c.options.HostNetwork {
		args = append(args, "--net")
	}
	cmd := exec.Command(args[0], slices.Concat(args[1:], []string{"--"}, command)...)
	cmd.Env = environ(env)
	outer, err := tethered(cmd, nil)
	return &Process{outer: outer}, err
}

// handOver sends the order into the sandbox, and returns the command's process ID once it has replaced this program.
func handOver(control *net.UnixConn, order order) (int, error) {
	_ = gob.NewEncoder(control).Encode(order) // If nobody reads it, nobody answers either.
	pid, outcome, err := greeting(control)
	if err != nil {
		return 0, fmt.Errorf("bubblewrap could not set up the container; its log says why: %w", err)
	}
	defer outcome.Close()
	failure, err := io.ReadAll(outcome)
	if len(failure) > 0 {
		return 0, errors.New(string(failure))
	}
	return pid, err
}

func socketPair(kind int) (*net.UnixConn, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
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

// greeting reads what announce sent: the sender's process ID as this process sees it, and its pipe.
func greeting(control *net.UnixConn) (pid int, outcome *os.File, err error) {
	attached := make([]byte, unix.CmsgSpace(unix.SizeofUcred)+unix.CmsgSpace(4))
	_, size, _, _, err := control.ReadMsgUnix(make([]byte, 1), attached)
	if err != nil {
		return 0, nil, err
	}
	messages, err := unix.ParseSocketControlMessage(attached[:size])
	for _, message := range messages {
		if sender, notThat := unix.ParseUnixCredentials(&message); notThat == nil {
			pid = int(sender.Pid)
		} else if fds, notThat := unix.ParseUnixRights(&message); notThat == nil && len(fds) == 1 {
			outcome = os.NewFile(uintptr(fds[0]), "outcome")
		}
	}
	if err == nil && (outcome == nil || pid <= 0) {
		err = io.ErrUnexpectedEOF
	}
	return pid, outcome, err
}
