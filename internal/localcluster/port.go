package localcluster

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// reservedPort is a loopback port that is bound but not listened on. The kernel gives it to nobody
// who asks for a free port, so the API server can take it at its start and at every restart.
type reservedPort struct {
	number int
	socket int
}

// reservePort takes any free port if number is 0.
func reservePort(number int) (*reservedPort, error) {
	syscall.ForkLock.RLock()
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(socket)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	port := &reservedPort{number: number, socket: socket}
	if err := port.bind(); err != nil {
		port.release()
		return nil, err
	}
	return port, nil
}

func (p *reservedPort) bind() error {
	if err := unix.Bind(p.socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: p.number}); err != nil {
		return err
	}
	address, err := unix.Getsockname(p.socket)
	if err != nil {
		return err
	}
	p.number = address.(*unix.SockaddrInet4).Port
	// Sharing is allowed only after the bind, which could otherwise pick another cluster's port.
	return unix.SetsockoptInt(p.socket, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
}

func (p *reservedPort) release() { _ = unix.Close(p.socket) }
