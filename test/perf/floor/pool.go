package main

import (
	"slices"
	"sync"
)

// pool is a semaphore that serves claims with a priority first, and otherwise in the order of asking.
type pool struct {
	mu          sync.Mutex
	limit, used int
	queue       []chan<- struct{}
}

// claim asks for count slots, and returns a channel that gets a value for each as it is granted.
func (p *pool) claim(count int, urgent bool) <-chan struct{} {
	granted := make(chan struct{}, count)
	claims := slices.Repeat([]chan<- struct{}{granted}, count)
	p.change(func() {
		if urgent {
			p.queue = append(claims, p.queue...)
		} else {
			p.queue = append(p.queue, claims...)
		}
	})
	return granted
}

func (p *pool) release()         { p.change(func() { p.used-- }) }
func (p *pool) resize(limit int) { p.change(func() { p.limit = limit }) }

func (p *pool) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	for ; p.used < p.limit && len(p.queue) > 0; p.used++ {
		p.queue[0] <- struct{}{}
		p.queue = p.queue[1:]
	}
}
