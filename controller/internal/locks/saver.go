package locks

import (
	"context"
	"errors"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"

	"sluice.dev/sluice/controller/internal/fault"
	"sluice.dev/sluice/internal/lock"
)

const (
	// storeTimeout bounds one request to the store.
	storeTimeout = 10 * time.Second
	// retryPause follows a failure that passes by itself, and refusedPause one that somebody has to mend.
	retryPause   = 500 * time.Millisecond
	refusedPause = 30 * time.Second
)

// saver writes the latest state to a store in the background. Changes that come during a write share the next.
type saver struct {
	store    Store
	log      *logrus.Entry
	snapshot func() lock.Saved
	// changed holds at most one signal.
	changed  chan struct{}
	warnings rate.Sometimes
}

func newSaver(store Store, log *logrus.Entry, snapshot func() lock.Saved) *saver {
	return &saver{store: store, log: log, snapshot: snapshot, changed: make(chan struct{}, 1), warnings: rate.Sometimes{Interval: 10 * time.Minute}}
}

// request asks for a write. It never blocks.
func (s *saver) request() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// load waits out an outage, in which nothing could run anyway. After any other failure, work goes on without.
func (s *saver) load(ctx context.Context) lock.Saved {
	for {
		attempt, cancel := context.WithTimeout(ctx, storeTimeout)
		saved, err := s.store.Load(attempt)
		cancel()
		if err == nil {
			return saved
		}
		if isRefusal(err) {
			s.log.WithError(err).Warn("Starting without the last good limits")
			return lock.Saved{}
		}
		if !pause(ctx, retryPause) {
			return lock.Saved{}
		}
	}
}

// run writes until ctx ends.
func (s *saver) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		}
		attempt, cancel := context.WithTimeout(ctx, storeTimeout)
		err := s.store.Save(attempt, s.snapshot())
		cancel()
		if err == nil || ctx.Err() != nil {
			continue
		}
		s.warnings.Do(func() { s.log.WithError(err).Warn("The last good limits would not outlast a restart") })
		s.request()
		if isRefusal(err) {
			pause(ctx, refusedPause)
		} else {
			pause(ctx, retryPause)
		}
	}
}

func isRefusal(err error) bool { return errors.Is(err, errDamaged) || fault.Of(err) != fault.Passing }

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
