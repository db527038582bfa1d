package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/controller/internal/engine"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/store"
)

// passTimeout frees a worker whose request gets no answer.
const passTimeout = time.Minute

// workflowState is what the passes over one workflow name hand on. The API server holds all that matters;
// this only saves work and remembers requests in doubt.
type workflowState struct {
	document *store.Document
	memory   engine.Memory
	attempts pods.Attempts
	// prepared means that the workflow's claims and disruption budget exist.
	prepared bool
	// unsettled is the plan of a write that may or may not have landed.
	unsettled *engine.Plan
	// flushAt is when a deferred version must be stored. It is zero if there is none.
	flushAt time.Time
}

// states holds each workflow's state between passes. The queue ensures that one worker has it at a time.
type states struct {
	mu     sync.Mutex
	byName map[cache.ObjectName]*workflowState
}

func (s *states) take(key cache.ObjectName) *workflowState {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.byName[key]
	if state == nil {
		return &workflowState{}
	}
	delete(s.byName, key)
	return state
}

func (s *states) keep(key cache.ObjectName, state *workflowState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byName[key] = state
}

// work runs passes until the queue is shut down.
func (t *term) work(ctx context.Context) {
	for {
		key, closed := t.queue.Get()
		if closed {
			return
		}
		if ctx.Err() == nil {
			t.workOn(ctx, key)
		}
		t.queue.Done(key)
	}
}

// workOn is the one way out of a pass: it turns the outcome into the next requeue.
func (t *term) workOn(ctx context.Context, key cache.ObjectName) {
	defer func(start time.Time) { t.metrics.PassTook(time.Since(start)) }(time.Now())
	passCtx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()

	p := t.newPass(passCtx, key)
	err := p.run()
	p.close(err)
	if !p.wakeAt.IsZero() {
		t.queue.AddAfter(key, time.Until(p.wakeAt))
	}
	switch {
	case err == nil || ctx.Err() != nil:
		t.queue.Forget(key)
		return
	case errors.Is(err, errOvertaken), errors.Is(err, pods.ErrInTheWay), errors.Is(err, errLeaseStale), !t.retryLogs.Allow():
		p.log().WithError(err).Debug("Trying again")
	default:
		p.log().WithError(err).Warn("Trying again")
	}
	t.queue.AddRateLimited(key)
}

func (p *pass) log() *logrus.Entry {
	return p.options.Log.WithFields(logrus.Fields{"namespace": p.key.Namespace, "workflow": p.key.Name})
}
