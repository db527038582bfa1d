package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/store"
	"sluice.dev/sluice/internal/artifact/stream"
)

// lastCallTime lets the connections that a killed wrapper had already made be accepted.
const lastCallTime = 20 * time.Millisecond

// server answers the wrappers of one pod.
type server struct {
	job      *Job
	listener *net.UnixListener

	mutex sync.Mutex
	// open and expected count sessions: those under way, and those that have yet to end.
	open, expected int
	stopping       bool
	saved          map[string]artifact.Artifact
}

// Serve saves what the wrappers of so many containers send, and returns it, by name, once they have ended or died.
// The end of ctx cuts nothing short: it only ends the wait for wrappers that have not connected.
func (j *Job) Serve(ctx context.Context, listener *net.UnixListener, containers int) ([]artifact.Artifact, error) {
	s := &server{job: j, listener: listener, expected: containers, saved: map[string]artifact.Artifact{}}
	defer context.AfterFunc(ctx, func() { s.update(func() { s.stopping = true }) })()
	ctx = context.WithoutCancel(ctx)

	var answering sync.WaitGroup
	var err error
	for {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			answering.Go(func() { s.answer(ctx, conn) })
		} else if !isTimeout(err) || s.isDone() {
			break
		}
	}
	listener.Close()
	answering.Wait()
	if isTimeout(err) {
		err = nil
	}

	var saved []artifact.Artifact
	for _, a := range s.saved {
		saved = append(saved, a)
	}
	slices.SortFunc(saved, func(a, b artifact.Artifact) int { return strings.Compare(a.Name, b.Name) })
	return saved, err
}

func isTimeout(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

// update changes the server's state, and sets the listener to time out exactly if there is nothing left to wait for.
func (s *server) update(change func()) (done bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	change()
	var deadline time.Time
	if done = s.open == 0 && (s.expected <= 0 || s.stopping); done {
		deadline = time.Now().Add(lastCallTime)
	}
	_ = s.listener.SetDeadline(deadline)
	return done
}

func (s *server) isDone() bool { return s.update(func() {}) }

func (s *server) answer(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	request, data, err := stream.Receive(conn)
	if err != nil {
		return
	}
	var reply stream.Reply
	if request.Kind == stream.KindSession {
		s.update(func() { s.open++ })
		defer s.update(func() { s.open, s.expected = s.open-1, s.expected-1 })
	} else if reply.Artifact, err = s.handle(ctx, request, data); err != nil {
		s.job.log.Printf("%s %q: %v", request.Kind, request.Name, err)
		reply = stream.Reply{Error: err.Error(), Resend: store.IsTransient(err)}
	}
	_ = json.NewEncoder(conn).Encode(reply)
	// The sender closes. Until then it may be writing, and must not be left to block or to miss the reply.
	_, _ = io.Copy(io.Discard, conn)
}

func (s *server) handle(ctx context.Context, request stream.Request, data io.Reader) (json.RawMessage, error) {
	task := s.job.task
	output := slices.IndexFunc(task.Artifacts, func(a artifact.Artifact) bool { return a.Name == request.Name })
	var saved artifact.Artifact
	var err error
	switch {
	case request.Kind == stream.KindOutput && output >= 0:
		saved, err = s.job.saveOutput(ctx, task.Artifacts[output], data, max(request.Size, 0))
	case request.Kind == stream.KindLog && slices.Contains(task.Logs, request.Name):
		saved, err = s.job.saveLog(ctx, request.Name, data)
	default:
		err = fmt.Errorf("the uploader's task has no such %s", request.Kind)
	}
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.saved[saved.Name] = saved
	return artifact.Encode(&saved), nil
}
