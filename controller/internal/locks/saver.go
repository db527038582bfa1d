package locks

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"
	"k8s.io/client-go/tools/cache"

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
	wake     func(cache.ObjectName)
	warnings rate.Sometimes
	// changed holds at most one signal.
	changed chan struct{}

	mu sync.Mutex
	// settled is signalled when a write ends, and when the saver stops.
	settled *sync.Cond
	// requested numbers the changes, and saved is the last that the store has.
	requested, saved uint64
	// failure is that of the last write, or why there will be no more.
	failure error
	// deferred are the workflows to wake when writes work again.
	deferred map[cache.ObjectName]bool
}

func newSaver(options Options, snapshot func() lock.Saved) *saver {
	s := &saver{
		store: options.Store, log: options.Log, snapshot: snapshot, wake: options.Wake,
		warnings: rate.Sometimes{Interval: 10 * time.Minute}, changed: make(chan struct{}, 1), deferred: map[cache.ObjectName]bool{},
	}
	s.settled = sync.NewCond(&s.mu)
	return s
}

// request asks for a write. It never blocks.
func (s *saver) request() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requested++
	signal(s.changed)
}

// await waits until all changes so far are saved, and reports whether a workflow may go on. During an outage it
// may not, and is woken afterwards. If the store refuses to save, it may: that could last for ever.
func (s *saver) await(workflow cache.ObjectName) bool {
	if s.store == nil {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := s.requested
	for s.saved < wanted && s.failure == nil {
		s.settled.Wait()
	}
	if s.saved >= wanted || isRefusal(s.failure) {
		return true
	}
	s.deferred[workflow] = true
	return false
}

// load waits out an outage, in which nothing could run anyway. After any other failure, work goes on.
func (s *saver) load(ctx context.Context) lock.Saved {
	saved, err := s.read(ctx)
	for err != nil && !isRefusal(err) && pause(ctx, retryPause) {
		saved, err = s.read(ctx)
	}
	if err != nil || saved.RatesOmitted {
		saved.UnknownBefore, saved.RatesOmitted = time.Now(), false
	}
	if err == nil {
		// If this controller may not save, the last one probably could not either, and its grants are missing.
		if err = s.write(ctx, saved); isRefusal(err) {
			saved.UnknownBefore = time.Now()
		}
	}
	if isRefusal(err) {
		s.log.WithError(err).Warn("The saved state of locks cannot be used: last good limits may be lost, and each rate waits for one window")
	}
	return saved
}

func (s *saver) read(ctx context.Context) (lock.Saved, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.store.Load(ctx)
}

func (s *saver) write(ctx context.Context, saved lock.Saved) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.store.Save(ctx, saved)
}

// run writes until ctx ends.
func (s *saver) run(ctx context.Context) {
	defer s.settle(0, context.Canceled)
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		}
		s.mu.Lock()
		covered := s.requested
		s.mu.Unlock()
		err := s.write(ctx, s.snapshot())
		s.settle(covered, err)
		if err == nil || ctx.Err() != nil {
			continue
		}
		s.warnings.Do(func() { s.log.WithError(err).Warn("Last good limits and rates would not outlast a restart") })
		signal(s.changed)
		if isRefusal(err) {
			pause(ctx, refusedPause)
		} else {
			pause(ctx, retryPause)
		}
	}
}

// settle records how the write of the changes up to a number has ended.
func (s *saver) settle(covered uint64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure = err; err == nil {
		s.saved = covered
	}
	s.settled.Broadcast()
	if err == nil || isRefusal(err) {
		for workflow := range s.deferred {
			s.wake(workflow)
		}
		clear(s.deferred)
	}
}

// isRefusal reports whether an error lasts until somebody mends its cause.
func isRefusal(err error) bool {
	return err != nil && (errors.Is(err, errDamaged) || fault.Of(err) != fault.Passing)
}

func signal(pending chan<- struct{}) {
	select {
	case pending <- struct{}{}:
	default:
	}
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
