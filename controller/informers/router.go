package informers

import (
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

// Kind says which watch an event comes from.
type Kind string

// The labelled kinds are named after their value of [v1alpha1.LabelConfigMapType]. For them, [Absent] means
// only that no such ConfigMap carries the label.
const (
	KindSemaphore Kind = v1alpha1.ConfigMapTypeSemaphore
	KindParameter Kind = v1alpha1.ConfigMapTypeParameter
	KindCache     Kind = v1alpha1.ConfigMapTypeCache
	// KindWorkflowDefaults also has events without a name: [Unreadable] for a namespace that could never be
	// listed, and [Absent] once all its ConfigMaps have been published after all.
	KindWorkflowDefaults Kind = v1alpha1.ConfigMapTypeWorkflowDefaults
	KindExecutorPlugin   Kind = v1alpha1.ConfigMapTypeExecutorPlugin
	// KindArtifactRepositories is each namespace's ConfigMap artifact-repositories, whatever its labels.
	KindArtifactRepositories Kind = "ArtifactRepositories"
	// KindConfig is the controller's own ConfigMap.
	KindConfig Kind = "Config"
	// KindFollowed is a ConfigMap given to [ConfigMaps.Follow], whatever its labels.
	KindFollowed Kind = "Followed"
)

// Presence is what is known of a ConfigMap.
type Presence int

// Unknown lasts until a watch has its first answer. No event carries it.
const (
	Unknown Presence = iota
	Present
	Absent
	Unreadable
)

func (p Presence) String() string {
	return [...]string{"Unknown", "Present", "Absent", "Unreadable"}[p]
}

// State is the state of one ConfigMap.
type State struct {
	Presence Presence
	// ConfigMap is set if it is [Present].
	ConfigMap *corev1.ConfigMap
	// Cause is set if it is [Unreadable].
	Cause error
}

// Event is the newest state of a ConfigMap. Earlier ones may have been skipped, and it may come twice.
type Event struct {
	Kind Kind
	Key  Key
	State
}

type eventKey struct {
	kind Kind
	key  Key
}

func (e Event) id() eventKey { return eventKey{e.Kind, e.Key} }

// Router passes events from informers to subscribers. Publishing never waits for a subscriber.
type Router struct {
	monitor *Monitor

	mu            sync.Mutex
	current       map[eventKey]Event
	subscriptions map[*Subscription]struct{}
}

// NewRouter returns a router. The monitor logs subscribers' panics, and may be nil.
func NewRouter(monitor *Monitor) *Router {
	if monitor == nil {
		monitor = NewMonitor(nil)
	}
	return &Router{monitor: monitor, current: map[eventKey]Event{}, subscriptions: map[*Subscription]struct{}{}}
}

// Monitor returns the monitor of the router and of the informers that feed it.
func (r *Router) Monitor() *Monitor { return r.monitor }

// Publish queues an event for each subscriber of its kind, in place of any that still waits for the same key.
func (r *Router) Publish(event Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The absence of a labelled ConfigMap is not kept, or every name ever used would be.
	if event.Presence != Absent || event.Kind == KindConfig || event.Kind == KindFollowed {
		r.current[event.id()] = event
	} else {
		delete(r.current, event.id())
	}
	for s := range r.subscriptions {
		s.offer(event)
	}
}

// forget drops the state of keys that are no longer watched, without an event.
func (r *Router) forget(kind Kind, key Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.current, eventKey{kind, key})
}

// Subscribe calls handle with the current state of the given kinds, and then with each change, until the
// subscription is closed. Calls come one at a time on a goroutine of their own, so handle may block.
// If it panics, the key's newest state is delivered again a little later.
func (r *Router) Subscribe(name string, handle func(Event), kinds ...Kind) *Subscription {
	s := newSubscription(r, name, handle, kinds)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, event := range r.current {
		s.offer(event)
	}
	r.subscriptions[s] = struct{}{}
	go s.run()
	return s
}

// Flush is [Subscription.Flush] for every subscriber. After the informers have settled, it waits until
// their first state has been delivered.
func (r *Router) Flush(ctx context.Context) error {
	for _, s := range r.subscribers() {
		if err := s.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Close closes every subscription.
func (r *Router) Close() {
	for _, s := range r.subscribers() {
		s.Close()
	}
}

func (r *Router) subscribers() []*Subscription {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.subscriptions))
}
