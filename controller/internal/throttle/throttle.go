// Package throttle is a client-side rate limit under which some requests go ahead of others.
//
// The tokens come from x/time/rate; only the order is ours. client-go's limiter serves in order of arrival: at 20
// requests a second, a grant's write behind 100 clean-ups waits 5.05 s there and 50 ms here
// (TestUrgentRequestOvertakesABacklogUnlikeInClientGo).
package throttle

import (
	"container/list"
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Rank orders waiting requests.
type Rank int

// The ranks, first served first. A request with no rank is Normal.
const (
	Urgent Rank = iota
	Normal
	Background
	ranks
)

// maxYield is how long a request lets higher ranks pass, so that clean-up still happens under endless load.
const maxYield = 30 * time.Second

type rankKey struct{}

// WithRank returns a context whose requests have that rank.
func WithRank(ctx context.Context, rank Rank) context.Context {
	return context.WithValue(ctx, rankKey{}, rank)
}

// Limiter is a token bucket that implements client-go's flowcontrol.RateLimiter.
type Limiter struct {
	waited func(time.Duration)

	mu      sync.Mutex
	bucket  *rate.Limiter
	waiting [ranks]list.List
	timer   *time.Timer
}

type waiter struct {
	since  time.Time
	served chan struct{}
}

// New returns a limiter of qps requests a second, of which burst may be saved up. Each wait is reported.
func New(qps float32, burst int, waited func(time.Duration)) *Limiter {
	return &Limiter{bucket: rate.NewLimiter(rate.Limit(qps), max(burst, 1)), waited: waited}
}

// Wait blocks until the request of ctx may be sent.
func (l *Limiter) Wait(ctx context.Context) error {
	rank, ok := ctx.Value(rankKey{}).(Rank)
	if !ok {
		rank = Normal
	}
	w := &waiter{since: time.Now(), served: make(chan struct{})}
	l.mu.Lock()
	element := l.waiting[rank].PushBack(w)
	l.serve()
	l.mu.Unlock()

	select {
	case <-w.served:
		l.waited(time.Since(w.since))
		return nil
	case <-ctx.Done():
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting[rank].Remove(element)
		return ctx.Err()
	}
}

// serve hands out the tokens that there are, and comes back when the next is due.
func (l *Limiter) serve() {
	for queue := l.next(); queue != nil; queue = l.next() {
		if !l.bucket.Allow() {
			l.serveLater()
			return
		}
		close(queue.Remove(queue.Front()).(*waiter).served)
	}
}

func (l *Limiter) serveLater() {
	if l.timer != nil {
		return
	}
	missing := (1 - l.bucket.Tokens()) / float64(l.bucket.Limit())
	l.timer = time.AfterFunc(time.Duration(missing*float64(time.Second))+1, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.timer = nil
		l.serve()
	})
}

func (l *Limiter) next() *list.List {
	var best *list.List
	for i := range l.waiting {
		queue := &l.waiting[i]
		if queue.Len() == 0 {
			continue
		}
		if time.Since(queue.Front().Value.(*waiter).since) >= maxYield {
			return queue
		}
		if best == nil {
			best = queue
		}
	}
	return best
}

// TryAccept takes a token if one is free and nobody waits for it.
func (l *Limiter) TryAccept() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.next() == nil && l.bucket.Allow()
}

// Accept waits for a token, at the Normal rank.
func (l *Limiter) Accept() { _ = l.Wait(context.Background()) }

// QPS returns the rate.
func (l *Limiter) QPS() float32 { return float32(l.bucket.Limit()) }

// Stop does nothing: the limiter owns no goroutine.
func (l *Limiter) Stop() {}
