package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// The pods of a Runner hang on one bridge, which leads nowhere else.
const (
	bridgeName  = "pods"
	dialTimeout = time.Minute
)

var podMask = net.CIDRMask(16, 32)

// podAddress returns an address on the bridge. Number 1 is the bridge's own.
func podAddress(number uint16) net.IP { return net.IPv4(10, 244, byte(number>>8), byte(number)) }

// serveNetwork is the router's process: it answers requests until its control socket closes.
func serveNetwork() error {
	control, err := net.FileConn(os.NewFile(controlFD, "control"))
	if err != nil {
		return err
	}
	for {
		var question request
		sockets, err := take(control.(*net.UnixConn), &question)
		if err != nil {
			return err
		}
		go reply(question, sockets[0])
	}
}

func reply(question request, socket *os.File) {
	defer socket.Close()
	replies, err := net.FileConn(socket)
	if err != nil {
		return
	}
	defer replies.Close()
	var files []*os.File
	switch {
	case question.Bridge:
		err = addBridge()
	case question.PodIP != "":
		files, err = addPod(net.ParseIP(question.PodIP), question.Listen)
	default:
		files, err = dialPod(question.Dial)
	}
	// If the asker has gone, nobody wants the answer.
	if err != nil {
		_ = send(replies.(*net.UnixConn), err.Error())
	} else {
		_ = send(replies.(*net.UnixConn), "", files...)
	}
	for _, file := range files {
		file.Close()
	}
}

func addBridge() error {
	// Without a hardware address of its own, a bridge changes it as pods come and go.
	bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridgeName, TxQLen: -1, HardwareAddr: net.HardwareAddr{2, 0, 0, 0, 0, 1}}}
	if err := netlink.LinkAdd(bridge); err != nil {
		return fmt.Errorf("adding a bridge for the pods: %w", err)
	}
	return raise(bridge, podAddress(1))
}

// addPod returns a new network namespace and a listener in it. The namespace lasts until both are closed.
func addPod(ip net.IP, listen []string) ([]*os.File, error) {
	// The thread changes its namespace, so it stays locked and ends with this goroutine.
	runtime.LockOSThread()
	outside, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	defer outside.Close()
	bridge, err := outside.LinkByName(bridgeName)
	if err != nil {
		return nil, err
	}
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return nil, fmt.Errorf("making a network namespace: %w", err)
	}
	namespace, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return nil, err
	}
	files := []*os.File{namespace}
	// As under containerd, a container needs no capability for port 80. The setting is the new namespace's own. Where
	// /proc/sys is read-only, as in some containers, only such ports are lost.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	port := netlink.NewVeth(netlink.LinkAttrs{Name: fmt.Sprintf("pod%x", []byte(ip.To4())), TxQLen: -1, Flags: net.FlagUp, MasterIndex: bridge.Attrs().Index})
	port.PeerName, port.PeerNamespace = "eth0", netlink.NsFd(namespace.Fd())
	if err := outside.LinkAdd(port); err != nil {
		return files, fmt.Errorf("adding a veth device: %w", err)
	}
	loopback, loopbackErr := netlink.LinkByName("lo")
	own, ownErr := netlink.LinkByName(port.PeerName)
	if err := errors.Join(loopbackErr, ownErr); err != nil {
		return files, err
	}
	if err := errors.Join(netlink.LinkSetUp(loopback), raise(own, ip)); err != nil {
		return files, err
	}
	for _, address := range listen {
		file, err := listenOn(address)
		if err != nil {
			return files, err
		}
		files = append(files, file)
	}
	return files, nil
}

func listenOn(address string) (*os.File, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return listener.(*net.TCPListener).File()
}

func raise(link netlink.Link, ip net.IP) error {
	return errors.Join(netlink.AddrAdd(link, &netlink.Addr{IPNet: &net.IPNet{IP: ip, Mask: podMask}}), netlink.LinkSetUp(link))
}

func dialPod(address string) ([]*os.File, error) {
	conn, err := net.DialTimeout("tcp", address, dialTimeout)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	file, err := conn.(*net.TCPConn).File()
	return []*os.File{file}, err
}
