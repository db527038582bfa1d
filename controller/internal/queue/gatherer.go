package queue

import (
	"sync"
	"time"

	"k8s.io/client-go/tools/cache"
)

// Gatherer adds keys for frequent events, and lets the events of some keys wait for one another.
type Gatherer struct {
	queue *Queue

	mu     sync.Mutex
	delays map[cache.ObjectName]time.Duration
}

// NewGatherer returns a gatherer that delays no key yet.
func NewGatherer(queue *Queue) *Gatherer {
	return &Gatherer{queue: queue, delays: map[cache.ObjectName]time.Duration{}}
}

// SetDelay says how long a key's events wait from now on. Zero also ends the wait of any that have come.
func (g *Gatherer) SetDelay(key cache.ObjectName, delay time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if delay > 0 {
		g.delays[key] = delay
	} else if g.delays[key] > 0 {
		delete(g.delays, key)
		g.queue.AddUrgent(key)
	}
}

// Add queues a key for an event. With a delay, the queue merges the adds and keeps the earliest time.
func (g *Gatherer) Add(key cache.ObjectName, urgent bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch delay := g.delays[key]; {
	case delay > 0:
		g.queue.AddAfter(key, delay)
	case urgent:
		g.queue.AddUrgent(key)
	default:
		g.queue.Add(key)
	}
}
