package informers

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
)

// ConfigMapOptions describe the ConfigMap informers. Client and Router are required.
type ConfigMapOptions struct {
	Client corev1client.ConfigMapsGetter
	Router *Router
	// Namespaces are the managed ones. Empty means all.
	Namespaces []string
	// Linger keeps a followed ConfigMap's watch open after its last user, to spare the next one the wait.
	Linger time.Duration
	// ArtifactRepositories adds the informer of [KindArtifactRepositories].
	ArtifactRepositories bool
	// PluginNamespaces adds the informer of [KindExecutorPlugin] there. The empty name means all.
	PluginNamespaces []string
}

// ConfigMaps runs one informer for each label, and follows single ConfigMaps. No watch carries any other ConfigMap.
type ConfigMaps struct {
	options  ConfigMapOptions
	api      API
	labelled map[Kind]*configMapInformer
	// life ends with Run. Watches that are opened on demand run under it.
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	caches    map[string]cacheWatch
	followers map[Key]*follower
	// asked holds the keys for which Get had no answer. Each gets an event once there is one.
	asked map[eventKey]Presence
}

type configMapInformer = Informer[*corev1.ConfigMap]

type cacheWatch struct {
	informer *configMapInformer
	stop     context.CancelFunc
}

// NewConfigMaps returns the informers. Run must be called, since it is also what ends the watches opened on demand.
func NewConfigMaps(options ConfigMapOptions) *ConfigMaps {
	c := &ConfigMaps{
		options:   options,
		api:       configMapAPI(options.Client),
		labelled:  map[Kind]*configMapInformer{},
		caches:    map[string]cacheWatch{},
		followers: map[Key]*follower{},
		asked:     map[eventKey]Presence{},
	}
	c.life, c.end = context.WithCancel(context.Background())
	for _, kind := range []Kind{KindSemaphore, KindParameter, KindWorkflowDefaults} {
		c.labelled[kind] = c.newLabelled(c.life, kind, options.Namespaces)
	}
	if len(options.PluginNamespaces) > 0 {
		c.labelled[KindExecutorPlugin] = c.newLabelled(c.life, KindExecutorPlugin, options.PluginNamespaces)
	}
	if options.ArtifactRepositories {
		c.labelled[KindArtifactRepositories] = c.newLabelled(c.life, KindArtifactRepositories, options.Namespaces)
	}
	return c
}

// Run watches until ctx ends. Nothing is published after it has returned. It may be called once.
func (c *ConfigMaps) Run(ctx context.Context) {
	c.mu.Lock()
	for kind, informer := range c.labelled {
		c.runLabelled(c.life, kind, informer)
	}
	c.mu.Unlock()
	<-ctx.Done()

	c.mu.Lock()
	c.end()
	for _, f := range c.followers {
		c.unfollow(f)
	}
	c.mu.Unlock()
	c.running.Wait()
}

// WaitSettled waits until the labelled informers are synced or broken, and subscribers have had their first state.
func (c *ConfigMaps) WaitSettled(ctx context.Context) error {
	for _, informer := range c.labelled {
		if err := informer.WaitSettled(ctx); err != nil {
			return err
		}
	}
	return c.options.Router.Flush(ctx)
}

// Get returns the state of a ConfigMap of a labelled kind. One without that label is [Absent]. If the state is
// [Unknown] or [Unreadable], an event for the key follows when that changes.
//
// The informer of [KindCache] is opened in a namespace, managed or not, by the first Get there.
func (c *ConfigMaps) Get(kind Kind, key Key) State {
	c.mu.Lock()
	defer c.mu.Unlock()
	informer := c.labelled[kind]
	if kind == KindCache {
		if err := checkKey(key); err != nil {
			return State{Presence: Unreadable, Cause: err}
		}
		informer = c.cacheInformer(key.Namespace)
	}
	state := stateIn(informer, key)
	if state.Presence == Unknown || state.Presence == Unreadable && !errors.Is(state.Cause, ErrNotWatched) {
		c.asked[eventKey{kind, key}] = state.Presence
	}
	return state
}

// CloseCaches ends the informers of [KindCache], for when the caches have moved to other namespaces.
// Whoever still waits for one gets an [Unreadable] event, and may ask again.
func (c *ConfigMaps) CloseCaches() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for namespace, cache := range c.caches {
		cache.stop()
		delete(c.caches, namespace)
		c.forgetAll(KindCache, cache.informer)
	}
	for id := range c.asked {
		if id.kind == KindCache {
			delete(c.asked, id)
			c.options.Router.Publish(Event{Kind: id.kind, Key: id.key, State: State{Presence: Unreadable, Cause: ErrNotWatched}})
		}
	}
}

func (c *ConfigMaps) cacheInformer(namespace string) *configMapInformer {
	cache, open := c.caches[namespace]
	if !open {
		ctx, stop := context.WithCancel(c.life)
		cache = cacheWatch{c.newLabelled(ctx, KindCache, []string{namespace}), stop}
		c.caches[namespace] = cache
		c.runLabelled(ctx, KindCache, cache.informer)
	}
	return cache.informer
}

func (c *ConfigMaps) newLabelled(ctx context.Context, kind Kind, namespaces []string) *configMapInformer {
	labels, fields := v1alpha1.LabelConfigMapType+"="+string(kind), ""
	if kind == KindArtifactRepositories {
		labels, fields = "", "metadata.name="+artifact.RepositoriesConfigMap
	}
	var informer *configMapInformer
	informer = New(Options[*corev1.ConfigMap]{
		Resource:      resourceConfigMaps,
		Name:          watchName(kind),
		API:           c.api,
		Namespaces:    namespaces,
		LabelSelector: labels,
		FieldSelector: fields,
		Transform:     trimConfigMap,
		Monitor:       c.options.Router.monitor,
		OnChange: func(change Change[*corev1.ConfigMap]) {
			c.whileOpen(ctx, func() { c.changed(kind, informer, keyOf(change.Object)) })
		},
		OnSynced: func(string) { c.whileOpen(ctx, func() { c.healthChanged(kind, informer) }) },
		OnError: func(err *WatchError) {
			c.whileOpen(ctx, func() {
				// Nobody asks for defaults by name, so the namespace as a whole is reported.
				whole := eventKey{kind, Key{Namespace: err.Namespace}}
				if _, told := c.asked[whole]; !told && kind == KindWorkflowDefaults && err.Broken && informer.ResourceVersion(err.Namespace) == "" {
					c.asked[whole] = Unknown
				}
				c.healthChanged(kind, informer)
			})
		},
	})
	return informer
}

func (c *ConfigMaps) runLabelled(ctx context.Context, kind Kind, informer *configMapInformer) {
	c.start(ctx, func() {
		informer.Run(ctx)
		if kind != KindCache || c.life.Err() != nil {
			c.forgetAll(kind, informer)
		}
	})
}

func (c *ConfigMaps) forgetAll(kind Kind, informer *configMapInformer) {
	for configMap := range informer.All() {
		c.options.Router.forget(kind, keyOf(configMap))
	}
}

// start needs the lock, which keeps it from racing with the end of Run.
func (c *ConfigMaps) start(ctx context.Context, run func()) {
	if ctx.Err() == nil {
		c.running.Go(run)
	}
}

// whileOpen runs a watch's callback under the lock. Watches are closed under it too, so a closed one publishes nothing.
func (c *ConfigMaps) whileOpen(ctx context.Context, callback func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() == nil {
		callback()
	}
}

func (c *ConfigMaps) changed(kind Kind, informer *configMapInformer, key Key) {
	state := State{Presence: Absent}
	if configMap, found := informer.Get(key.Namespace, key.Name); found {
		state = State{Presence: Present, ConfigMap: configMap}
	}
	c.options.Router.Publish(Event{Kind: kind, Key: key, State: state})
	if f := c.followers[key]; f != nil && kind != KindCache {
		c.selectWatch(f)
	}
}

func (c *ConfigMaps) healthChanged(kind Kind, informer *configMapInformer) {
	for id, told := range c.asked {
		if id.kind != kind || informer.source(id.key.Namespace) == nil {
			continue
		}
		state := stateIn(informer, id.key)
		if state.Presence == told {
			continue
		}
		c.asked[id] = state.Presence
		if state.Presence != Unreadable {
			delete(c.asked, id)
		}
		c.options.Router.Publish(Event{Kind: kind, Key: id.key, State: state})
	}
	if kind != KindCache {
		for _, f := range c.followers {
			c.selectWatch(f)
		}
	}
}

func stateIn(informer *configMapInformer, key Key) State {
	if informer == nil {
		return State{Presence: Unreadable, Cause: ErrNotWatched}
	}
	if err := informer.Readable(key.Namespace); errors.Is(err, ErrNotSynced) {
		return State{}
	} else if err != nil {
		return State{Presence: Unreadable, Cause: err}
	}
	if configMap, found := informer.Get(key.Namespace, key.Name); found {
		return State{Presence: Present, ConfigMap: configMap}
	}
	return State{Presence: Absent}
}
