// Package testbed gives the artifact tests and the benchmark a network of their own, and real servers in it.
package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const insideVariable = "SLUICE_TESTBED"

// Isolate runs the program again as the given user of a namespace that has only a loopback interface, and none of
// the caller's cloud settings, so that no client can reach a cloud or its metadata address. It returns nil only
// inside. Outside it exits as the program did, or returns why there is no namespace.
func Isolate(user int) error {
	if os.Getenv(insideVariable) != "" {
		return raiseLoopback()
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	inside := exec.Command(self, os.Args[1:]...)
	inside.Stdin, inside.Stdout, inside.Stderr = os.Stdin, os.Stdout, os.Stderr
	inside.Env = []string{insideVariable + "=true", "HOME=/nonexistent"}
	for _, variable := range os.Environ() {
		for _, prefix := range []string{"PATH=", "TMPDIR=", "SLUICE_", "GORACE=", "GOCOVERDIR=", "GOMAXPROCS="} {
			if strings.HasPrefix(variable, prefix) {
				inside.Env = append(inside.Env, variable)
			}
		}
	}
	inside.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
		Pdeathsig:   syscall.SIGKILL,
	}
	runtime.LockOSThread() // The signal follows the death of the thread, not of the process.
	if err := inside.Start(); err != nil {
		return fmt.Errorf("make a network namespace: %w", err)
	}
	_ = inside.Wait()
	os.Exit(inside.ProcessState.ExitCode())
	return nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err == nil {
		request.SetUint16(unix.IFF_UP)
		err = unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
	}
	return errors.Join(err, unix.Close(socket))
}
