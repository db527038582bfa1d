package informers

import (
	"context"
	"reflect"
	"sync"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const (
	// A watch may make requestBurst requests at once, and then one per requestInterval. That bounds every retry
	// loop, yet finds a restarted API server within half a second.
	requestInterval = 500 * time.Millisecond
	requestBurst    = 6
	// slowCost stretches the interval while the watch is broken, or once an outage has lasted longOutage.
	slowCost   = 3
	longOutage = time.Minute
	// refusalGrace is how long a synced watch must be refused to count as broken. An API server that is
	// starting refuses everybody until it has loaded its RBAC rules.
	refusalGrace = 3 * time.Second
)

// source is the watch of one namespace: a reflector that writes straight into the cache, with no queue between.
type source[T Object] struct {
	options   *Options[T]
	namespace string
	cache     *objectCache[T]
	pace      *rate.Limiter

	settled    chan struct{}
	settleOnce sync.Once

	mu           sync.Mutex
	state        Health
	failingSince time.Time
	refusedSince time.Time
}

func newSource[T Object](options *Options[T], namespace string) *source[T] {
	return &source[T]{
		options:   options,
		namespace: namespace,
		cache:     newObjectCache(options.Indexes),
		pace:      rate.NewLimiter(rate.Every(requestInterval), requestBurst),
		settled:   make(chan struct{}),
		state:     Health{Name: options.Name, Namespace: namespace, Optional: options.Optional},
	}
}

func (s *source[T]) run(ctx context.Context) {
	defer s.options.Monitor.track(s)()
	defer s.disconnected()
	// The reflector calls methods of an unstructured example, so it cannot be a nil pointer.
	expected := reflect.New(reflect.TypeFor[T]().Elem()).Interface()
	reflector := cache.NewReflectorWithOptions(
		listWatch{&cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}, s.options.PlainList},
		expected, sink[T]{s},
		// The reflector's own back-off is slow and partly deaf to ctx, so requests are paced here instead.
		cache.ReflectorOptions{Name: s.options.Name, Backoff: &wait.Backoff{Duration: time.Millisecond}},
	)
	for ctx.Err() == nil {
		// A failed watch request was reported when it was made. Lists run on a goroutine that may outlive the
		// reflector, so their failures are reported from here.
		if err := reflector.ListAndWatchWithContext(ctx); err != nil && ctx.Err() == nil {
			s.listFailed(err)
		}
	}
}

// listWatch tells the reflector whether to stream the first state.
type listWatch struct {
	*cache.ListWatch
	plain bool
}

func (l listWatch) IsWatchListSemanticsUnSupported() bool { return l.plain }

func (s *source[T]) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.Continue == "" {
		if err := s.awaitTurn(ctx); err != nil {
			return nil, err
		}
	}
	if options.ResourceVersion == "0" {
		// "0" accepts any past state, in which a lock's holder may be missing.
		options.ResourceVersion = ""
	}
	return s.options.API.List(ctx, s.namespace, s.selected(options))
}

func (s *source[T]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if err := s.awaitTurn(ctx); err != nil {
		return nil, err
	}
	options.Watch = true
	stream, err := s.open(ctx, s.selected(options))
	streamsState := options.SendInitialEvents != nil
	switch {
	case err == nil:
		s.connected(streamsState)
		return stream, nil
	case ctx.Err() != nil:
		return nil, err
	case streamsState && (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || refusal(err)):
		// The reflector falls back to a list, which has the last word.
		return nil, err
	default:
		return nil, s.failed("watch", err)
	}
}

// open ties a watch to ctx only until it is established. From then on the reflector stops it, and does not
// take the end of ctx for a broken stream.
func (s *source[T]) open(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	stream, err := s.options.API.Watch(detached, s.namespace, options)
	if err != nil {
		cancel()
		return nil, err
	}
	return cancelOnStop{stream, cancel}, nil
}

type cancelOnStop struct {
	watch.Interface
	cancel context.CancelFunc
}

func (w cancelOnStop) Stop() {
	w.cancel()
	w.Interface.Stop()
}

func (s *source[T]) selected(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector = s.options.LabelSelector
	options.FieldSelector = s.options.FieldSelector
	return options
}

func (s *source[T]) awaitTurn(ctx context.Context) error {
	s.mu.Lock()
	s.state.Connected = false
	cost := 1
	if s.state.Broken || !s.failingSince.IsZero() && time.Since(s.failingSince) > longOutage {
		cost = slowCost
	}
	s.mu.Unlock()

	// Limiter.Wait fails at once if ctx has a near deadline, which would make the caller spin.
	now := time.Now()
	// A timer that is already due is run by its reader. In a synctest bubble, two such at once crash the race detector.
	if delay := s.pace.ReserveN(now, cost).DelayFrom(now); delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// sink takes the reflector's untyped calls.
type sink[T Object] struct{ *source[T] }

func (s sink[T]) Add(object any) error { return s.Update(object) }

func (s sink[T]) Update(object any) error {
	s.deliver(s.cache.put(s.transform(object)), false)
	return nil
}

func (s sink[T]) Delete(object any) error {
	s.deliver(s.cache.remove(s.transform(object)), false)
	return nil
}

func (s sink[T]) Replace(items []any, version string) error {
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = s.transform(item)
	}
	s.deliver(s.cache.replace(objects, version), !s.health().Synced)
	s.replaced()
	return nil
}

func (s sink[T]) Bookmark(version string) error {
	s.cache.bookmark(version)
	return nil
}

func (s sink[T]) Resync() error { return nil }

// Transformer lets the reflector trim objects while it gathers a streamed first state.
func (s sink[T]) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return s.transform(object), nil }
}

func (s sink[T]) transform(object any) T {
	if s.options.Transform == nil {
		return object.(T)
	}
	return s.options.Transform(object.(T))
}

func (s sink[T]) deliver(changes []Change[T], initial bool) {
	if s.options.OnChange == nil {
		return
	}
	for _, change := range changes {
		change.Initial = initial
		s.options.Monitor.guard(s.options.Name, func() { s.options.OnChange(change) })
	}
}
