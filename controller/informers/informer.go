package informers

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// Key names an object. Its namespace is empty for a cluster-scoped one.
type Key = types.NamespacedName

// Object is a pointer to an API object.
type Object interface {
	comparable
	runtime.Object
	metav1.Object
}

// API lists and watches one resource. An empty namespace means all of them.
type API struct {
	List  func(ctx context.Context, namespace string, options metav1.ListOptions) (runtime.Object, error)
	Watch func(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error)
}

// Client is the part of a typed client that an informer needs. L is its list type.
type Client[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Typed makes an [API] of a typed client's getter, such as clientset.CoreV1().Pods.
func Typed[L runtime.Object, C Client[L]](in func(namespace string) C) API {
	return API{
		List: func(ctx context.Context, namespace string, options metav1.ListOptions) (runtime.Object, error) {
			return in(namespace).List(ctx, options)
		},
		Watch: func(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error) {
			return in(namespace).Watch(ctx, options)
		},
	}
}

// Options describe an informer. Only Resource and API are required.
//
// Callbacks run on the goroutine that reads their namespace's watch, so they must not block. Those of one
// namespace come in order; those of different namespaces may overlap. They may read the informer.
type Options[T Object] struct {
	// Resource is the plural that RBAC rules use, such as "pods".
	Resource string
	// Name tells this informer from others in logs and metrics. The default is Resource.
	Name string
	API  API
	// Namespaces get a watch each. Empty means one watch of the whole cluster.
	Namespaces    []string
	LabelSelector string
	FieldSelector string
	// PlainList gets the first state from API.List instead of streaming it through API.Watch.
	PlainList bool
	// Optional means that the caller can do without the resource, so a refusal is logged only once.
	Optional bool

	// Transform trims an object before it is cached. It may modify its argument, and must be idempotent.
	Transform func(T) T
	// Indexes give the values under which [Informer.ByIndex] finds an object.
	Indexes map[string]func(T) []string

	// OnChange is called once the cache holds the change.
	OnChange func(Change[T])
	// OnSynced is called once OnChange has seen a namespace's first state, and again whenever it stops being broken.
	OnSynced func(namespace string)
	// OnError is called for each failed request.
	OnError func(*WatchError)

	// Monitor may be nil, in which case trouble goes to the standard logger.
	Monitor *Monitor
}

// Change is one step in an object's life. A re-created object always comes as a deletion and then an addition.
type Change[T Object] struct {
	// Object is the new state, or the last known one if Deleted.
	Object T
	// Old is what the cache held before, or nil.
	Old T
	// Deleted means that the object is gone or has left the selector.
	Deleted bool
	// Initial marks the objects of a namespace's first state.
	Initial bool
}

// Informer keeps a cache of one resource up to date.
type Informer[T Object] struct {
	options Options[T]
	sources []*source[T]
}

// New returns an informer that does nothing until it is run.
func New[T Object](options Options[T]) *Informer[T] {
	if options.Name == "" {
		options.Name = options.Resource
	}
	if options.Monitor == nil {
		options.Monitor = NewMonitor(nil)
	}
	namespaces := slices.Compact(slices.Sorted(slices.Values(options.Namespaces)))
	if len(namespaces) == 0 || namespaces[0] == metav1.NamespaceAll {
		namespaces = []string{metav1.NamespaceAll}
	}
	informer := &Informer[T]{options: options}
	for _, namespace := range namespaces {
		informer.sources = append(informer.sources, newSource(&informer.options, namespace))
	}
	return informer
}

// Run watches until ctx ends. No callback runs after it has returned. It may be called once.
func (i *Informer[T]) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, s := range i.sources {
		running.Go(func() { s.run(ctx) })
	}
	running.Wait()
}

// WaitSettled waits until each namespace is either broken or synced, with its callbacks returned.
func (i *Informer[T]) WaitSettled(ctx context.Context) error {
	for _, s := range i.sources {
		select {
		case <-s.settled:
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", describe(i.options.Resource, s.namespace), context.Cause(ctx))
		}
	}
	return nil
}

// Get returns a cached object. A miss proves nothing unless [Informer.Readable] agrees.
func (i *Informer[T]) Get(namespace, name string) (object T, found bool) {
	if s := i.source(namespace); s != nil {
		return s.cache.get(Key{Namespace: namespace, Name: name})
	}
	return object, false
}

// All yields the cached objects in no order. The loop's body may use the informer.
func (i *Informer[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, s := range i.sources {
			for _, object := range s.cache.store.List() {
				if !yield(object.(T)) {
					return
				}
			}
		}
	}
}

// ByIndex returns, in no order, the objects for which the named index gave value.
func (i *Informer[T]) ByIndex(index, value string) []T {
	var objects []T
	for _, s := range i.sources {
		objects = s.cache.appendIndexed(objects, index, value)
	}
	return objects
}

// ResourceVersion returns how far the cache of a namespace has come, or "" before its first state.
func (i *Informer[T]) ResourceVersion(namespace string) string {
	if s := i.source(namespace); s != nil {
		return s.cache.resourceVersion()
	}
	return ""
}

// Readable returns nil if the cache can be relied on for a namespace, as it still can during a brief outage.
// Otherwise it returns a [*WatchError], [ErrNotSynced] or [ErrNotWatched].
func (i *Informer[T]) Readable(namespace string) error {
	s := i.source(namespace)
	if s == nil {
		return ErrNotWatched
	}
	switch health := s.health(); {
	case health.Synced && !health.Broken:
		return nil
	case health.LastError != nil:
		return health.LastError
	default:
		return ErrNotSynced
	}
}

// Health returns the state of each namespace's watch.
func (i *Informer[T]) Health() []Health {
	health := make([]Health, len(i.sources))
	for n, s := range i.sources {
		health[n] = s.health()
	}
	return health
}

func (i *Informer[T]) source(namespace string) *source[T] {
	for _, s := range i.sources {
		if s.namespace == namespace || s.namespace == metav1.NamespaceAll {
			return s
		}
	}
	return nil
}

func keyOf(object metav1.Object) Key {
	return Key{Namespace: object.GetNamespace(), Name: object.GetName()}
}
