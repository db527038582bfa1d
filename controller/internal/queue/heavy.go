package queue

import (
	"slices"
	"sync"

	"k8s.io/client-go/tools/cache"
)

// Heavy shares a few turns among the workflows whose passes are long, so that they never take all the workers, nor all
// the CPU.
type Heavy struct {
	turns int
	add   func(cache.ObjectName)

	mu      sync.Mutex
	running []cache.ObjectName
	waiting []cache.ObjectName
	// rushed go before waiting, and have one more turn to themselves.
	rushed []cache.ObjectName
}

// NewHeavy returns a scheduler that lets so many go on at a time, by passing them to add.
func NewHeavy(turns int, add func(cache.ObjectName)) *Heavy { return &Heavy{turns: turns, add: add} }

// HasTurn reports whether a workflow has been given a turn.
func (h *Heavy) HasTurn(key cache.ObjectName) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Contains(h.running, key)
}

// Take gives a workflow a turn if one is free. Otherwise it is passed to add when its turn has come.
func (h *Heavy) Take(key cache.ObjectName) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case slices.Contains(h.running, key):
	case len(h.running) < h.turns:
		h.running = append(h.running, key)
	case slices.Contains(h.waiting, key):
		return false
	default:
		h.waiting = append(h.waiting, key)
		return false
	}
	return true
}

// Done ends a pass. HadTurn is what HasTurn said before it, and yielded whether it needs another.
func (h *Heavy) Done(key cache.ObjectName, hadTurn, yielded bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if hadTurn {
		h.running = without(h.running, key)
	}
	if yielded && !slices.Contains(h.running, key) && !slices.Contains(h.rushed, key) && !slices.Contains(h.waiting, key) {
		h.waiting = append(h.waiting, key)
	}
	h.handOut()
}

// Rush gives a workflow that was told to end the next turn, without waiting for a long pass of another.
func (h *Heavy) Rush(key cache.ObjectName) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Contains(h.running, key) && !slices.Contains(h.rushed, key) {
		h.waiting, h.rushed = without(h.waiting, key), append(h.rushed, key)
	}
	h.handOut()
}

func (h *Heavy) handOut() {
	h.start(&h.rushed, h.turns+1)
	h.start(&h.waiting, h.turns)
}

func (h *Heavy) start(from *[]cache.ObjectName, turns int) {
	for ; len(h.running) < turns && len(*from) > 0; *from = (*from)[1:] {
		h.running = append(h.running, (*from)[0])
		h.add((*from)[0])
	}
}

func without(keys []cache.ObjectName, key cache.ObjectName) []cache.ObjectName {
	return slices.DeleteFunc(keys, func(other cache.ObjectName) bool { return other == key })
}
