package informers

import (
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Reasons why a cache cannot be relied on for a namespace.
var (
	ErrNotSynced  = errors.New("the first state has not arrived yet")
	ErrNotWatched = errors.New("the namespace is not watched")
)

// Health is the state of one watch.
type Health struct {
	Name      string
	Namespace string
	Optional  bool
	// Synced means that the first state has arrived. It never turns false again.
	Synced bool
	// Connected means that a watch is open.
	Connected bool
	// Broken means that the API server refuses: a permission or the resource's definition is missing.
	Broken bool
	// Errors counts the failed requests.
	Errors uint64
	// LastError is nil once a watch is open again.
	LastError *WatchError
}

// WatchError is a failed list or watch request.
type WatchError struct {
	Verb     string
	Resource string
	// Namespace is empty for the whole cluster.
	Namespace string
	// Broken means that waiting will not help: somebody has to mend the cluster.
	Broken bool
	Err    error
}

// Error names the verb, the resource and the namespace. For a refusal, the text is the same each time.
func (e *WatchError) Error() string {
	action := e.Verb + " " + describe(e.Resource, e.Namespace)
	switch {
	case apierrors.IsForbidden(e.Err):
		return "missing permission to " + action
	case apierrors.IsNotFound(e.Err):
		return "cannot " + action + ": the API server has no such resource; is its CRD installed?"
	default:
		return fmt.Sprintf("cannot %s: %v", action, e.Err)
	}
}

func (e *WatchError) Unwrap() error { return e.Err }

func describe(resource, namespace string) string {
	if namespace == "" {
		return resource + " cluster-wide"
	}
	return fmt.Sprintf("%s in namespace %s", resource, namespace)
}

func refusal(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) }

func (s *source[T]) health() Health {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

func (s *source[T]) listFailed(err error) {
	if _, reported := errors.AsType[*WatchError](err); reported {
		return
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause // The reflector's wrapping only adds a Go type's name.
	}
	_ = s.failed("list", err)
}

func (s *source[T]) failed(verb string, err error) *WatchError {
	now := time.Now()
	s.mu.Lock()
	if s.failingSince.IsZero() {
		s.failingSince = now
	}
	if refusal(err) {
		if s.refusedSince.IsZero() {
			s.refusedSince = now
		}
		s.state.Broken = s.state.Broken || !s.state.Synced || now.Sub(s.refusedSince) >= refusalGrace
	} else {
		s.refusedSince = time.Time{}
	}
	failure := &WatchError{Verb: verb, Resource: s.options.Resource, Namespace: s.namespace, Broken: s.state.Broken, Err: err}
	s.state.Errors++
	s.state.LastError = failure
	health := s.state
	s.mu.Unlock()

	s.options.Monitor.failed(health)
	if s.options.OnError != nil {
		s.options.Monitor.guard(s.options.Name, func() { s.options.OnError(failure) })
	}
	if failure.Broken {
		s.settle()
	}
	return failure
}

// connected notes an open watch. If it streams the first state, it counts as healthy only once that has arrived.
func (s *source[T]) connected(streamsState bool) {
	s.mu.Lock()
	s.state.Connected = true
	s.mu.Unlock()
	if !streamsState {
		s.recovered()
	}
}

func (s *source[T]) disconnected() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Connected = false
}

// replaced notes a whole state. After a list, a broken source stays so until it may watch as well.
func (s *source[T]) replaced() {
	s.mu.Lock()
	announce := !s.state.Synced && !s.state.Broken
	s.state.Synced = true
	streamed := s.state.Connected
	s.mu.Unlock()
	if streamed {
		s.recovered()
	}
	if announce {
		s.announce()
	}
}

func (s *source[T]) recovered() {
	s.mu.Lock()
	before := s.state
	s.state.Broken, s.state.LastError = false, nil
	s.failingSince, s.refusedSince = time.Time{}, time.Time{}
	s.mu.Unlock()
	if before.LastError != nil {
		s.options.Monitor.recovered(before)
	}
	if before.Broken {
		s.announce()
	}
}

func (s *source[T]) announce() {
	if s.options.OnSynced != nil {
		s.options.Monitor.guard(s.options.Name, func() { s.options.OnSynced(s.namespace) })
	}
	s.settle()
}

func (s *source[T]) settle() { s.settleOnce.Do(func() { close(s.settled) }) }
