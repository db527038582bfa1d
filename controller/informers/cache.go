package informers

import (
	"slices"
	"sync/atomic"

	"k8s.io/client-go/tools/cache"
)

// objectCache is client-go's indexed store with types. Each write returns what it changed. One goroutine writes it.
type objectCache[T Object] struct {
	store cache.ThreadSafeStore
	// version is set after the objects, so the cache is never older than it says.
	version atomic.Pointer[string]
}

func newObjectCache[T Object](indexes map[string]func(T) []string) *objectCache[T] {
	indexers := cache.Indexers{}
	for name, values := range indexes {
		indexers[name] = func(object any) ([]string, error) { return values(object.(T)), nil }
	}
	c := &objectCache[T]{store: cache.NewThreadSafeStore(indexers, cache.Indices{})}
	c.bookmark("")
	return c
}

func (c *objectCache[T]) get(key Key) (T, bool) {
	item, _ := c.store.Get(key.String())
	object, found := item.(T)
	return object, found
}

func (c *objectCache[T]) appendIndexed(objects []T, index, value string) []T {
	items, _ := c.store.ByIndex(index, value) // An unknown index finds nothing.
	objects = slices.Grow(objects, len(items))
	for _, item := range items {
		objects = append(objects, item.(T))
	}
	return objects
}

func (c *objectCache[T]) resourceVersion() string { return *c.version.Load() }

func (c *objectCache[T]) bookmark(version string) { c.version.Store(&version) }

func (c *objectCache[T]) put(object T) []Change[T] {
	current, changes := c.compare(nil, object)
	c.store.Update(keyOf(object).String(), current)
	c.bookmark(object.GetResourceVersion())
	return changes
}

func (c *objectCache[T]) remove(last T) []Change[T] {
	old, _ := c.get(keyOf(last))
	c.store.Delete(keyOf(last).String())
	c.bookmark(last.GetResourceVersion())
	return []Change[T]{{Object: last, Old: old, Deleted: true}}
}

// replace makes the cache hold exactly these objects. Deletions come first among the changes.
func (c *objectCache[T]) replace(objects []T, version string) []Change[T] {
	var deletions, changes []Change[T]
	items := make(map[string]any, len(objects))
	for _, object := range objects {
		items[keyOf(object).String()], changes = c.compare(changes, object)
	}
	for _, item := range c.store.List() {
		if old := item.(T); items[keyOf(old).String()] == nil {
			deletions = append(deletions, Change[T]{Object: old, Old: old, Deleted: true})
		}
	}
	c.store.Replace(items, version)
	c.bookmark(version)
	return append(deletions, changes...)
}

// compare appends what an object changes, and returns the one to cache: the old one if it is the same version.
func (c *objectCache[T]) compare(changes []Change[T], object T) (T, []Change[T]) {
	switch old, found := c.get(keyOf(object)); {
	case found && old.GetUID() != object.GetUID():
		return object, append(changes, Change[T]{Object: old, Old: old, Deleted: true}, Change[T]{Object: object})
	case found && old.GetResourceVersion() == object.GetResourceVersion():
		return old, changes
	default:
		return object, append(changes, Change[T]{Object: object, Old: old})
	}
}
