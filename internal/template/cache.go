package template

import (
	"strings"
	"sync"
)

// cache keeps what was made from a text. It bounds the entries' total size, where an LRU bounds only their
// number, and starts afresh when it is full.
type cache[V any] struct {
	limit int

	mu      sync.RWMutex
	entries map[string]V
	size    int
}

func (c *cache[V]) get(text string) (V, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	value, found := c.entries[text]
	return value, found
}

func (c *cache[V]) add(text string, value V, size int) {
	if size > c.limit {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || c.size+size > c.limit {
		c.entries, c.size = map[string]V{}, 0
	}
	c.entries[strings.Clone(text)] = value // A part of a string would keep all of it alive.
	c.size += size
}
