// Package stream carries a step's outputs and log from its container to the one that uploads them, over a Unix
// socket. It imports only the standard library, since the wrapper links it.
//
// A connection starts with a [Request] on one line. Frames follow, each a 32-bit length and that many bytes; an empty
// frame marks the data as complete. An output's data is a tar archive, uncompressed, whose first entry is the output
// itself. The uploader answers with a [Reply], early if it failed, and the sender then closes the connection.
package stream

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
)

// Kind is what a connection is for.
type Kind string

const (
	// KindSession carries no data. It stays open while its container lives, so the uploader sees that end, even by a kill.
	KindSession Kind = "session"
	// KindLog carries a container's log.
	KindLog Kind = "log"
	// KindOutput carries an output artifact.
	KindOutput Kind = "output"
)

// Request opens a connection. It names what is sent, and only the uploader's own task says where that goes.
type Request struct {
	Kind Kind `json:"kind"`
	// Name is that of the artifact, or else of the container.
	Name string `json:"name"`
	// Size is an estimate of the data's length.
	Size int64 `json:"size,omitempty"`
}

// Reply ends a connection.
type Reply struct {
	// Artifact is what was saved, as a status records it.
	Artifact json.RawMessage `json:"artifact,omitempty"`
	Error    string          `json:"error,omitempty"`
	// Resend says that the failure may pass, and that the store can only begin again.
	Resend bool `json:"resend,omitempty"`
}

// ErrIncomplete is the error for data that ends without the mark of its sender.
var ErrIncomplete = errors.New("the step's container stopped sending it")

// frameWriter sends each Write as a frame.
type frameWriter struct{ conn io.Writer }

func (w frameWriter) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	frame := net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(len(data))), data}
	if _, err := frame.WriteTo(w.conn); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (w frameWriter) complete() error {
	_, err := w.conn.Write(make([]byte, 4))
	return err
}

// frameReader returns io.EOF only after the empty frame.
type frameReader struct {
	conn *bufio.Reader
	left int
	err  error
}

func (r *frameReader) Read(into []byte) (int, error) {
	if r.err == nil && r.left == 0 {
		var length [4]byte
		if _, err := io.ReadFull(r.conn, length[:]); err != nil {
			r.err = ErrIncomplete
		} else if r.left = int(binary.BigEndian.Uint32(length[:])); r.left == 0 {
			r.err = io.EOF
		}
	}
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.conn.Read(into[:min(len(into), r.left)])
	if r.left -= n; err != nil {
		r.err = ErrIncomplete
	}
	return n, r.err
}

// Receive reads a connection's request, and returns it with its data.
func Receive(conn io.Reader) (Request, io.Reader, error) {
	var request Request
	buffered := bufio.NewReaderSize(conn, 32<<10)
	line, err := buffered.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &request)
	}
	return request, &frameReader{conn: buffered}, err
}

// Listen opens the socket to every user, since the step's container may run as any.
func Listen(socket string) (*net.UnixListener, error) {
	_ = os.Remove(socket) // A container that was restarted finds its old one.
	address, release, err := shortAddress(socket)
	if err != nil {
		return nil, err
	}
	defer release()
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err := os.Chmod(socket, 0o666); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// shortAddress reaches a socket through its open folder if its path is over the limit of about 100 bytes.
func shortAddress(socket string) (address *net.UnixAddr, release func(), err error) {
	if len(socket) < 100 {
		return &net.UnixAddr{Net: "unix", Name: socket}, func() {}, nil
	}
	folder, err := os.Open(filepath.Dir(socket))
	if err != nil {
		return nil, nil, err
	}
	name := fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), filepath.Base(socket))
	return &net.UnixAddr{Net: "unix", Name: name}, func() { folder.Close() }, nil
}
