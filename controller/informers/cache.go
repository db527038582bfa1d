package informers

import (
	"maps"
	"slices"
	"sync"
)

// objectCache holds the objects of one watch. One goroutine writes it.
type objectCache[T Object] struct {
	indexers map[string]func(T) []string

	mu      sync.RWMutex
	objects map[Key]T
	indexed map[indexEntry]map[T]struct{}
	version string
}

type indexEntry struct{ index, value string }

func newObjectCache[T Object](indexers map[string]func(T) []string) *objectCache[T] {
	return &objectCache[T]{indexers: indexers, objects: map[Key]T{}, indexed: map[indexEntry]map[T]struct{}{}}
}

func (c *objectCache[T]) get(key Key) (T, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	object, found := c.objects[key]
	return object, found
}

func (c *objectCache[T]) list() []T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.AppendSeq(make([]T, 0, len(c.objects)), maps.Values(c.objects))
}

func (c *objectCache[T]) appendIndexed(objects []T, index, value string) []T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	found := c.indexed[indexEntry{index, value}]
	return slices.AppendSeq(slices.Grow(objects, len(found)), maps.Keys(found))
}

func (c *objectCache[T]) resourceVersion() string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.version
}

func (c *objectCache[T]) bookmark(version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version = version
}

func (c *objectCache[T]) put(object T) []Change[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version = object.GetResourceVersion()
	return c.store(nil, object)
}

func (c *objectCache[T]) remove(last T) []Change[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version = last.GetResourceVersion()
	old, found := c.objects[keyOf(last)]
	if found {
		c.drop(old)
	}
	return []Change[T]{{Object: last, Old: old, Deleted: true}}
}

// replace makes the cache hold exactly these objects, and returns what that changed.
func (c *objectCache[T]) replace(objects []T, version string) []Change[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version = version
	missing := maps.Clone(c.objects)
	for _, object := range objects {
		delete(missing, keyOf(object))
	}
	var changes []Change[T]
	for _, old := range missing {
		c.drop(old)
		changes = append(changes, Change[T]{Object: old, Old: old, Deleted: true})
	}
	for _, object := range objects {
		changes = c.store(changes, object)
	}
	return changes
}

func (c *objectCache[T]) store(changes []Change[T], object T) []Change[T] {
	change := Change[T]{Object: object}
	if old, found := c.objects[keyOf(object)]; found {
		switch {
		case old.GetUID() != object.GetUID():
			changes = append(changes, Change[T]{Object: old, Old: old, Deleted: true})
		case old.GetResourceVersion() == object.GetResourceVersion():
			return changes
		default:
			change.Old = old
		}
		c.drop(old)
	}
	c.objects[keyOf(object)] = object
	for index, values := range c.indexers {
		for _, value := range values(object) {
			entry := indexEntry{index, value}
			if c.indexed[entry] == nil {
				c.indexed[entry] = map[T]struct{}{}
			}
			c.indexed[entry][object] = struct{}{}
		}
	}
	return append(changes, change)
}

func (c *objectCache[T]) drop(object T) {
	delete(c.objects, keyOf(object))
	for index, values := range c.indexers {
		for _, value := range values(object) {
			entry := indexEntry{index, value}
			delete(c.indexed[entry], object)
			if len(c.indexed[entry]) == 0 {
				delete(c.indexed, entry)
			}
		}
	}
}
