//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"syscall"

	"github.com/vishvananda/netlink"
)

// outerNetwork tells the copy of this program which network namespace it was started from.
const outerNetwork = "SLUICE_NODE_OUTER_NETWORK"

func ownNetwork() string {
	name, _ := os.Readlink("/proc/self/ns/net") // Without a name, nothing counts as isolated.
	return name
}

func isolated() bool {
	outer := os.Getenv(outerNetwork)
	return outer != "" && outer != ownNetwork()
}

// runIsolated runs this program again with a network of its own. It is root there, so that it may serve on port 443.
func runIsolated(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := inForeground(ctx, append([]string{self}, os.Args[1:]...))
	cmd.Env = append(os.Environ(), outerNetwork+"="+ownNetwork())
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET | syscall.CLONE_NEWUSER
	cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("the guest runs only in a private network namespace, which this system refuses: %w", err)
	}
	return cmd.Wait()
}

func raiseLoopback() error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	return netlink.LinkSetUp(loopback)
}
