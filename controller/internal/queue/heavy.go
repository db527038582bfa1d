package queue

import (
	"slices"
	"sync"

	"k8s.io/client-go/tools/cache"
)

// Heavy shares a few turns among the workflows whose passes yield, so that they never take all the workers, nor all
// the CPU. Their events still reach them at once, through the queue.
type Heavy struct {
	turns int
	add   func(cache.ObjectName)

	mu      sync.Mutex
	running []cache.ObjectName
	waiting []cache.ObjectName
}

// NewHeavy returns a scheduler that lets so many go on at a time, by passing them to add.
func NewHeavy(turns int, add func(cache.ObjectName)) *Heavy { return &Heavy{turns: turns, add: add} }

// HasTurn reports whether a workflow's next pass may be a long one.
func (h *Heavy) HasTurn(key cache.ObjectName) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Contains(h.running, key)
}

// Done ends a pass. HadTurn is what HasTurn said before it, and yielded whether it needs another.
func (h *Heavy) Done(key cache.ObjectName, hadTurn, yielded bool) {
	if !hadTurn && !yielded {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if hadTurn {
		h.running = slices.DeleteFunc(h.running, func(other cache.ObjectName) bool { return other == key })
	}
	if yielded && !slices.Contains(h.running, key) && !slices.Contains(h.waiting, key) {
		h.waiting = append(h.waiting, key)
	}
	for len(h.running) < h.turns && len(h.waiting) > 0 {
		h.running = append(h.running, h.waiting[0])
		h.add(h.waiting[0])
		h.waiting = h.waiting[1:]
	}
}
