// Package queue is the controller's work queue: client-go's, with two lanes and a signal for when it is idle.
package queue

import (
	"container/list"
	"context"
	"sync"
	"time"

	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	firstRetry = 5 * time.Millisecond
	// lastRetry is short, since a holder that cannot write may keep a slot idle.
	lastRetry = 2 * time.Second
	// urgentRun is how many urgent keys may pass a waiting normal one, so that new work is never shut out.
	urgentRun = 16
	lull      = 25 * time.Millisecond
)

// Queue hands each key to one worker at a time. Adds of a waiting key merge.
type Queue struct {
	workqueue.TypedRateLimitingInterface[cache.ObjectName]

	lanes *lanes
}

// New returns an empty queue. The provider may be nil.
func New(name string, provider workqueue.MetricsProvider) *Queue {
	l := &lanes{
		places:   map[cache.ObjectName]place{},
		promoted: map[cache.ObjectName]struct{}{},
		idle:     make(chan struct{}),
	}
	close(l.idle)
	ordered := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[cache.ObjectName]{
		Name: name, MetricsProvider: provider, Queue: l,
	})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[cache.ObjectName]{
		Name: name, MetricsProvider: provider, Queue: ordered,
	})
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](firstRetry, lastRetry)
	return &Queue{
		lanes: l,
		TypedRateLimitingInterface: workqueue.NewTypedRateLimitingQueueWithConfig(backoff,
			workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{DelayingQueue: delaying}),
	}
}

// AddUrgent queues a key ahead of those added with Add.
func (q *Queue) AddUrgent(key cache.ObjectName) {
	q.lanes.promote(key)
	q.Add(key)
}

// Done ends the work on a key.
func (q *Queue) Done(key cache.ObjectName) {
	q.TypedRateLimitingInterface.Done(key)
	q.lanes.finish()
}

// Yield returns once no key is queued or being worked on, or at the deadline, whichever comes first.
func (q *Queue) Yield(ctx context.Context, deadline time.Time) {
	q.lanes.mu.Lock()
	idle := q.lanes.idle
	q.lanes.mu.Unlock()

	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case <-idle:
	case <-timer.C:
	case <-ctx.Done():
	}
}

// AwaitLull is Yield until the queue has been idle for a moment. One pass often leads to the next within
// milliseconds, and a request that is sent in that gap competes with it for the API server.
func (q *Queue) AwaitLull(ctx context.Context, deadline time.Time) {
	for ctx.Err() == nil && time.Now().Before(deadline) {
		q.Yield(ctx, deadline)
		left := min(lull-q.idleFor(), time.Until(deadline))
		if left <= 0 {
			return
		}
		select {
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
}

func (q *Queue) idleFor() time.Duration {
	q.lanes.mu.Lock()
	defer q.lanes.mu.Unlock()
	if q.lanes.outstanding > 0 {
		return 0
	}
	return time.Since(q.lanes.progressed)
}

// StalledFor returns how long there has been work with none of it ending.
func (q *Queue) StalledFor() time.Duration {
	q.lanes.mu.Lock()
	defer q.lanes.mu.Unlock()
	if q.lanes.outstanding == 0 {
		return 0
	}
	return time.Since(q.lanes.progressed)
}

// lanes orders the keys for client-go's queue, which does the merging.
type lanes struct {
	mu             sync.Mutex
	urgent, normal list.List
	places         map[cache.ObjectName]place
	promoted       map[cache.ObjectName]struct{}
	overtakes      int

	// outstanding counts the keys queued or being worked on. While it is zero, idle is closed.
	outstanding int
	idle        chan struct{}
	progressed  time.Time
}

type place struct {
	lane    *list.List
	element *list.Element
}

func (l *lanes) promote(key cache.ObjectName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.promoted[key] = struct{}{}
}

func (l *lanes) Push(key cache.ObjectName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lane := &l.normal
	if _, ok := l.promoted[key]; ok {
		lane = &l.urgent
	}
	l.places[key] = place{lane, lane.PushBack(key)}
	if l.outstanding++; l.outstanding == 1 {
		l.idle, l.progressed = make(chan struct{}), time.Now()
	}
}

func (l *lanes) Touch(key cache.ObjectName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, ok := l.promoted[key]; ok && l.places[key].lane == &l.normal {
		l.normal.Remove(l.places[key].element)
		l.places[key] = place{&l.urgent, l.urgent.PushBack(key)}
	}
}

func (l *lanes) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.places)
}

func (l *lanes) Pop() cache.ObjectName {
	l.mu.Lock()
	defer l.mu.Unlock()
	lane := &l.urgent
	if l.overtakes++; l.urgent.Len() == 0 || (l.normal.Len() > 0 && l.overtakes > urgentRun) {
		lane, l.overtakes = &l.normal, 0
	}
	key := lane.Remove(lane.Front()).(cache.ObjectName)
	delete(l.places, key)
	delete(l.promoted, key)
	return key
}

func (l *lanes) finish() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.progressed = time.Now()
	if l.outstanding--; l.outstanding == 0 {
		close(l.idle)
	}
}
