package dbtest

import (
	"io"
	"net"
	"sync"
)

// Link is one client's way to a server. A test cuts it to play an outage, while other tests go on.
type Link struct {
	listener net.Listener
	target   string
	running  sync.WaitGroup

	mu          sync.Mutex
	cut, silent bool
	open        map[net.Conn]bool
}

func newLink(target string) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{listener: listener, target: target, open: map[net.Conn]bool{}}
	l.running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			l.running.Go(func() { l.serve(client) })
		}
	})
	return l, nil
}

// Port is where the link listens on 127.0.0.1.
func (l *Link) Port() int { return l.listener.Addr().(*net.TCPAddr).Port }

// Cut closes every connection, and each new one, until Mend.
func (l *Link) Cut() { l.set(true, false) }

// Silence drops all that is sent either way, and closes nothing, until Mend.
func (l *Link) Silence() { l.set(false, true) }

// Mend ends an outage. The connections that lived through it are closed.
func (l *Link) Mend() { l.set(false, false) }

// Close ends the link.
func (l *Link) Close() {
	_ = l.listener.Close()
	l.Cut()
	l.running.Wait()
}

func (l *Link) set(cut, silent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut, l.silent = cut, silent; !silent {
		for conn := range l.open {
			_ = conn.Close()
		}
	}
}

func (l *Link) serve(client net.Conn) {
	defer client.Close()
	l.mu.Lock()
	cut := l.cut
	l.open[client] = true
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, client)
	}()
	if cut {
		return
	}
	server, err := net.Dial("tcp", l.target)
	if err != nil {
		return
	}
	defer server.Close()
	l.running.Go(func() {
		defer client.Close()
		_, _ = io.Copy(lossy{l, client}, server)
	})
	_, _ = io.Copy(lossy{l, server}, client)
}

type lossy struct {
	link *Link
	to   io.Writer
}

func (w lossy) Write(data []byte) (int, error) {
	w.link.mu.Lock()
	silent := w.link.silent
	w.link.mu.Unlock()
	if silent {
		return len(data), nil
	}
	return w.to.Write(data)
}
