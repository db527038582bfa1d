package informers

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// A delivery that panicked is repeated after firstRetry, doubling up to lastRetry while panics go on.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = time.Minute
)

// Subscription is one subscriber's queue. It holds at most one event for each key, so its size is bounded
// however slow the subscriber is.
type Subscription struct {
	router *Router
	name   string
	handle func(Event)
	kinds  []Kind

	wake     chan struct{}
	stop     chan struct{}
	stopOnce sync.Once
	done     chan struct{}

	mu      sync.Mutex
	order   []eventKey
	waiting map[eventKey]Event
	// queued and handled count entries of order, which is first in, first out.
	queued, handled uint64
	// progress is closed when handled grows, if somebody has made it.
	progress chan struct{}
}

func newSubscription(router *Router, name string, handle func(Event), kinds []Kind) *Subscription {
	return &Subscription{
		router: router, name: name, handle: handle, kinds: slices.Clone(kinds),
		wake: make(chan struct{}, 1), stop: make(chan struct{}), done: make(chan struct{}),
		waiting: map[eventKey]Event{},
	}
}

// Flush waits until the handler has been through every event published so far, or a newer one for its key,
// or until the subscription is closed.
func (s *Subscription) Flush(ctx context.Context) error {
	s.mu.Lock()
	for target := s.queued; s.handled < target; s.mu.Lock() {
		if s.progress == nil {
			s.progress = make(chan struct{})
		}
		progress := s.progress
		s.mu.Unlock()
		select {
		case <-progress:
		case <-s.done:
			return nil
		case <-ctx.Done():
			return fmt.Errorf("waiting for subscriber %s: %w", s.name, context.Cause(ctx))
		}
	}
	s.mu.Unlock()
	return nil
}

// Close ends the subscription and waits for a running handler, which therefore must not call it.
func (s *Subscription) Close() {
	s.router.mu.Lock()
	delete(s.router.subscriptions, s)
	s.router.mu.Unlock()
	s.stopOnce.Do(func() { close(s.stop) })
	<-s.done
}

func (s *Subscription) offer(event Event) {
	if !slices.Contains(s.kinds, event.Kind) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enqueue(event)
}

func (s *Subscription) enqueue(event Event) {
	if _, waits := s.waiting[event.id()]; !waits {
		s.order = append(s.order, event.id())
		s.queued++
	}
	s.waiting[event.id()] = event
	s.signal()
}

func (s *Subscription) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Subscription) run() {
	defer close(s.done)
	panicked := map[eventKey]Event{}
	var retry <-chan time.Time
	delay := firstRetry
	for {
		select {
		case <-s.stop:
			return
		case <-retry:
			retry, delay = nil, min(2*delay, lastRetry)
			s.requeue(panicked)
		case <-s.wake:
			s.deliverOne(panicked)
		}
		if len(panicked) == 0 {
			retry, delay = nil, firstRetry
		} else if retry == nil {
			retry = time.After(delay)
		}
	}
}

func (s *Subscription) deliverOne(panicked map[eventKey]Event) {
	s.mu.Lock()
	if len(s.order) == 0 {
		s.mu.Unlock()
		return
	}
	id := s.order[0]
	event := s.waiting[id]
	s.order = s.order[1:]
	delete(s.waiting, id)
	s.mu.Unlock()

	if s.router.monitor.guard(s.name, func() { s.handle(event) }) {
		delete(panicked, id)
	} else {
		panicked[id] = event
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.handled++
	if s.progress != nil {
		close(s.progress)
		s.progress = nil
	}
	if len(s.order) > 0 {
		s.signal()
	}
}

// requeue never replaces a waiting event, which is the newer one.
func (s *Subscription) requeue(panicked map[eventKey]Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, event := range panicked {
		if _, waits := s.waiting[id]; !waits {
			s.enqueue(event)
		}
	}
}
