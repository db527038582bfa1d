package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"slices"
)

// prepare gives a pod its network and its PID namespace.
func (c *confinement) prepare(ctx context.Context, p *Pod, options PodOptions) error {
	p.enter = c.router.enter()
	if !c.options.HostNetwork {
		if err := c.connect(ctx, p); err != nil {
			return fmt.Errorf("setting up the pod's network: %w", err)
		}
	}
	switch {
	case !options.ShareProcesses:
		p.processArgs = []string{"--unshare-pid", "--as-pid-1"}
	case options.Alone:
		p.processArgs = []string{"--unshare-pid"} // Bubblewrap's own PID 1 plays the pause container.
	default:
		if err := c.pause(p); err != nil {
			return fmt.Errorf("setting up the pod's process namespace: %w", err)
		}
	}
	return nil
}

// connect gives a pod an address, and leads the addresses of the API server and the store on its loopback to them.
func (c *confinement) connect(ctx context.Context, p *Pod) error {
	const first, count = 2, math.MaxUint16 - 2
	p.IP = podAddress(uint16(first + (c.pods.Add(1)-1)%count)).String()
	targets := []string{c.options.APIServer}
	if c.options.Store != "" {
		targets = append(targets, c.options.Store)
	}
	files, err := c.router.ask(ctx, request{PodIP: p.IP, Listen: targets})
	if err != nil {
		return err
	}
	namespace := files[0]
	p.undo = append(p.undo, func() { namespace.Close() })
	for i, socket := range files[1:] {
		listener, failure := net.FileListener(socket)
		socket.Close()
		if err = errors.Join(err, failure); failure == nil {
			p.undo = append(p.undo, relay(listener, targets[i]))
		}
	}
	if err != nil {
		return err
	}
	p.enter = append(p.enter, fmt.Sprintf("--net=/proc/%d/fd/%d", os.Getpid(), namespace.Fd()))
	p.Dial = c.dial
	return nil
}

func (c *confinement) dial(ctx context.Context, _, address string) (net.Conn, error) {
	files, err := c.router.ask(ctx, request{Dial: address})
	if err != nil {
		return nil, err
	}
	defer files[0].Close()
	return net.FileConn(files[0])
}

// pause starts a process that holds a PID namespace, and a /proc for it, until its input closes.
func (c *confinement) pause(p *Pod) error {
	info, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer info.Close()
	args := slices.Concat(c.router.enter(), []string{
		c.bubblewrap, "--unshare-pid", "--new-session", "--dev-bind", "/", "/", "--proc", "/proc", "--info-fd", "3",
		"/bin/sh", "-c", "echo; read -r _",
	})
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.ExtraFiles, cmd.SysProcAttr = []string{}, []*os.File{theirs}, ownGroup()
	input, _ := cmd.StdinPipe() // Start fails as well if there are no pipes to be had.
	output, _ := cmd.StdoutPipe()
	err = cmd.Start()
	theirs.Close()
	if err != nil {
		return err
	}
	p.undo = append(p.undo, func() { input.Close(); _ = cmd.Wait() })
	var started struct {
		PID int `json:"child-pid"`
	}
	if err := json.NewDecoder(info).Decode(&started); err != nil {
		return err
	}
	// The shell prints its line once /proc is mounted.
	if _, err := output.Read(make([]byte, 1)); err != nil {
		return err
	}
	p.enter = append(p.enter, "--pid="+namespaceOf(started.PID, "pid"), "--mount="+namespaceOf(started.PID, "mnt"))
	return nil
}
