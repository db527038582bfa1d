package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// concurrentOutputs is how many outputs are sent at once.
	concurrentOutputs = 4
	// sendAttempts is how often an output is packed before a failure that may pass is final.
	sendAttempts = 5
	resendDelay  = 250 * time.Millisecond
	dialInterval = 10 * time.Millisecond
)

// Output is what the wrapper knows of an output artifact.
type Output struct {
	Name     string `json:"name"`
	Path     string `json:"path"`
	Optional bool   `json:"optional,omitempty"`
}

// Sender is a container's link to the uploader.
type Sender struct {
	socket, container string
	session           net.Conn
}

// Connect waits until the uploader listens on socket, or ctx ends. The uploader stays until [Sender.Close], or
// until this process dies.
func Connect(ctx context.Context, socket, container string) (*Sender, error) {
	s := &Sender{socket: socket, container: container}
	for {
		conn, err := s.open(Request{Kind: KindSession, Name: container})
		if err == nil {
			s.session = conn
			// The uploader answers once it has counted the session, and no signal then ends it.
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			if _, err := readReply(conn).result(); err != nil {
				conn.Close()
				return nil, err
			}
			return s, nil
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("the container that uploads artifacts did not start: %w", err)
		case <-time.After(dialInterval):
		}
	}
}

// Close tells the uploader that this container has nothing more to send.
func (s *Sender) Close() error { return s.session.Close() }

func (s *Sender) open(request Request) (*net.UnixConn, error) {
	address, release, err := shortAddress(s.socket)
	if err != nil {
		return nil, err
	}
	defer release()
	conn, err := net.DialUnix("unix", nil, address)
	if err != nil {
		return nil, err
	}
	if err := json.NewEncoder(conn).Encode(request); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func readReply(conn io.Reader) Reply {
	var reply Reply
	if err := json.NewDecoder(conn).Decode(&reply); err != nil {
		return Reply{Error: fmt.Sprintf("the container that uploads artifacts did not answer: %v", err)}
	}
	return reply
}

func (r Reply) result() (json.RawMessage, error) {
	if r.Error != "" {
		return nil, errors.New(r.Error)
	}
	return r.Artifact, nil
}

// Save uploads the outputs, and returns those that were saved, in order and as a status records them. One that
// fails does not stop the others. A missing one is an error, which wraps [fs.ErrNotExist], unless it is optional.
func (s *Sender) Save(ctx context.Context, outputs []Output) ([]json.RawMessage, error) {
	saved, errs := make([]json.RawMessage, len(outputs)), make([]error, len(outputs))
	slots := make(chan struct{}, concurrentOutputs)
	var sending sync.WaitGroup
	for i, output := range outputs {
		slots <- struct{}{}
		sending.Go(func() {
			defer func() { <-slots }()
			if saved[i], errs[i] = s.save(ctx, output); errs[i] != nil {
				errs[i] = fmt.Errorf("output artifact %q: %w", output.Name, errs[i])
			}
		})
	}
	sending.Wait()
	return slices.DeleteFunc(saved, func(a json.RawMessage) bool { return a == nil }), errors.Join(errs...)
}

func (s *Sender) save(ctx context.Context, output Output) (json.RawMessage, error) {
	info, err := os.Stat(output.Path)
	switch {
	case output.Optional && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.IsDir() && !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is neither a file nor a folder", output.Path)
	}
	absolute, err := filepath.Abs(output.Path)
	if err != nil {
		return nil, err
	}
	// A link at the path itself is followed. Links below it are kept.
	root, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return nil, err
	}
	name := filepath.Base(absolute)
	if name == string(filepath.Separator) {
		name = output.Name
	}
	for attempt := 1; ; attempt++ {
		reply := s.send(ctx, output.Name, root, name)
		if !reply.Resend || attempt == sendAttempts {
			return reply.result()
		}
		select {
		case <-ctx.Done():
			return reply.result()
		case <-time.After(resendDelay << (2 * (attempt - 1))):
		}
	}
}

func (s *Sender) send(ctx context.Context, artifact, root, name string) Reply {
	conn, err := s.open(Request{Kind: KindOutput, Name: artifact, Size: measure(root)})
	if err != nil {
		return Reply{Error: fmt.Sprintf("the container that uploads artifacts is gone: %v", err)}
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	replied := make(chan Reply, 1)
	go func() {
		defer conn.Close() // After an early reply, this stops the packing.
		replied <- readReply(conn)
	}()

	frames := frameWriter{conn}
	if err = pack(frames, root, name); err == nil {
		err = frames.complete()
	}
	_ = conn.CloseWrite()
	reply := <-replied
	if _, isSocket := errors.AsType[*net.OpError](err); err != nil && !isSocket {
		return Reply{Error: err.Error(), Resend: errors.Is(err, errShrank)}
	}
	if reply.Error != "" && ctx.Err() != nil {
		return Reply{Error: context.Cause(ctx).Error()}
	}
	return reply
}

// Log is a container's log on its way to the uploader.
type Log struct {
	mutex sync.Mutex
	conn  *net.UnixConn
}

// Log starts to send the container's log. If this process dies, what it wrote is still saved.
func (s *Sender) Log() (*Log, error) {
	conn, err := s.open(Request{Kind: KindLog, Name: s.container})
	if err != nil {
		return nil, fmt.Errorf("archive the log: %w", err)
	}
	return &Log{conn: conn}, nil
}

// Write may be called concurrently. It does not wait for the store and never fails: a broken archive must not
// disturb the command, and [Log.Finish] reports it.
func (l *Log) Write(text []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	_, _ = frameWriter{l.conn}.Write(text)
	return len(text), nil
}

// Finish waits until the log is saved, and returns its artifact as a status records it.
func (l *Log) Finish(ctx context.Context) (json.RawMessage, error) {
	defer l.conn.Close()
	defer context.AfterFunc(ctx, func() { l.conn.Close() })()
	l.mutex.Lock()
	_ = frameWriter{l.conn}.complete() // If the uploader has failed, its reply says why.
	_ = l.conn.CloseWrite()
	l.mutex.Unlock()
	saved, err := readReply(l.conn).result()
	if err != nil {
		return nil, fmt.Errorf("archive the log: %w", err)
	}
	return saved, nil
}
