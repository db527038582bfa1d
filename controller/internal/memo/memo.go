// Package memo keeps the outputs of memoized templates in ConfigMaps, in Argo's format.
//
// A cache only saves time, so no trouble with one fails a step: a look-up misses, and a save that cannot be
// made is dropped with a warning.
package memo

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/metrics"
	"sluice.dev/sluice/controller/internal/store"
)

// Options say what the caches work with. All are required.
type Options struct {
	Client     typedcorev1.ConfigMapsGetter
	ConfigMaps *informers.ConfigMaps
	Router     *informers.Router
	// Namespace is the controller's own.
	Namespace string
	Config    func() *config.Config
	// Wake is called for a workflow whose look-up can now be answered.
	Wake func(workflow cache.ObjectName)
	// Warn records a Warning Event.
	Warn    func(object corev1.ObjectReference, reason, message string)
	Metrics *metrics.Metrics
	Log     *logrus.Entry
}

// Caches reads from the informer of labelled ConfigMaps, overlaid with the saves that it does not show yet.
type Caches struct {
	options Options
	queue   workqueue.TypedRateLimitingInterface[informers.Key]

	mu        sync.Mutex
	placement string
	waiters   map[informers.Key]map[cache.ObjectName]struct{}
	overlay   map[informers.Key]map[string]*save
	// hits wait for the cache's next write, so that a hit costs none of its own.
	hits map[informers.Key]map[string]time.Time
}

type save struct {
	text     string
	workflow corev1.ObjectReference
	// version is the ConfigMap's resource version once the entry is written.
	version string
}

// New returns caches that can be read at once. They wake nobody and write nothing until they are run.
func New(options Options) *Caches {
	return &Caches{
		options: options,
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[informers.Key](10*time.Millisecond, 30*time.Second),
			workqueue.TypedRateLimitingQueueConfig[informers.Key]{Name: "memoization_queue", MetricsProvider: options.Metrics.Queues()}),
		waiters: map[informers.Key]map[cache.ObjectName]struct{}{},
		overlay: map[informers.Key]map[string]*save{},
		hits:    map[informers.Key]map[string]time.Time{},
	}
}

// ErrNotReady means that a cache's namespace has not been listed yet.
var ErrNotReady = errors.New("the memoization cache has not been read yet")

var validKey = regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9]{0,252}$`)

// problem never quotes the key, which is as a rule a parameter's value.
func problem(name, key string) string {
	switch {
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		return fmt.Sprintf("memoize.cache.configMap.name %.300q cannot be the name of a ConfigMap", name)
	case !validKey.MatchString(key):
		return "memoize.key must be 1 to 253 letters, digits and hyphens, and start with no hyphen; " +
			"{{=sprig.sha256sum(…)}} makes a key of any text"
	}
	return ""
}

// Lookup finds an entry, however old. After [ErrNotReady] it wakes the workflow when the answer is known.
func (c *Caches) Lookup(workflow cache.ObjectName, name, key string) (pass.CacheSource, error) {
	if problem := problem(name, key); problem != "" {
		return pass.CacheSource{Problem: problem}, nil
	}
	text, err := c.find(workflow, name, key)
	if e, ok := readEntry(text); ok {
		return pass.CacheSource{Found: true, Outputs: e.Outputs, Created: e.Created.Time}, nil
	}
	return pass.CacheSource{}, err
}

func (c *Caches) find(workflow cache.ObjectName, name, key string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := c.locate(workflow.Namespace, name)
	if saved := c.overlay[at][key]; saved != nil {
		return saved.text, nil
	}
	state := c.options.ConfigMaps.Get(informers.KindCache, at)
	if state.Presence == informers.Unknown {
		put(c.waiters, at, workflow, struct{}{})
		return "", ErrNotReady
	}
	if state.Presence != informers.Present {
		return "", nil
	}
	text, found := state.ConfigMap.Data[key]
	if found {
		put(c.hits, at, key, time.Now())
	}
	return text, nil
}

// locate also closes the watches that an edit of sluice.cacheNamespace has left without a use.
func (c *Caches) locate(namespace, name string) informers.Key {
	settings := c.options.Config()
	if c.placement != "" && c.placement != settings.Sluice.CacheNamespace {
		c.options.ConfigMaps.CloseCaches()
		clear(c.hits)
		for at := range c.overlay {
			c.dropSaves(at, func(s *save) bool { return s.version != "" })
		}
	}
	c.placement = settings.Sluice.CacheNamespace
	return informers.Key{Namespace: settings.CacheNamespace(c.options.Namespace, namespace), Name: name}
}

// Save takes a workflow's results, which look-ups find from now on. It writes them later, in batches.
func (c *Caches) Save(workflow corev1.ObjectReference, results []pass.CacheSave) {
	now := metav1.Now()
	for _, result := range results {
		text := entry{NodeID: result.NodeID, Outputs: result.Outputs, Created: now, LastHit: now}.text()
		cause := problem(result.Cache, result.Key)
		if cause == "" && weight(result.Key, len(text)) > capacity {
			cause = fmt.Sprintf("the outputs take %d bytes, which is more than a ConfigMap holds", len(text))
		}
		if cause != "" {
			c.options.Metrics.Memoized(0, 1, 0)
			c.warn(workflow, fmt.Sprintf("a result was not saved in cache %.253q: %s", result.Cache, cause))
			continue
		}
		c.mu.Lock()
		at := c.locate(workflow.Namespace, result.Cache)
		put(c.overlay, at, result.Key, &save{text: text, workflow: workflow})
		c.mu.Unlock()
		c.queue.Add(at)
	}
}

func (c *Caches) warn(workflow corev1.ObjectReference, message string) {
	c.options.Log.WithFields(logrus.Fields{"namespace": workflow.Namespace, "workflow": workflow.Name}).Warn(message)
	c.options.Warn(workflow, "MemoizationFailed", message)
}

func (c *Caches) observe(event informers.Event) {
	c.mu.Lock()
	waiters := c.waiters[event.Key]
	delete(c.waiters, event.Key)
	if event.Presence == informers.Present {
		c.dropShown(event.Key, event.ConfigMap)
	} else { // Deleting a cache clears it.
		delete(c.hits, event.Key)
		c.dropSaves(event.Key, func(s *save) bool { return s.version != "" })
	}
	c.mu.Unlock()
	for workflow := range waiters {
		c.options.Wake(workflow)
	}
}

// dropShown drops the saves that the informer has caught up with.
func (c *Caches) dropShown(at informers.Key, shown *corev1.ConfigMap) {
	c.dropSaves(at, func(s *save) bool { return s.version != "" && !store.Newer(s.version, shown.ResourceVersion) })
}

func (c *Caches) dropSaves(at informers.Key, drop func(*save) bool) {
	maps.DeleteFunc(c.overlay[at], func(_ string, s *save) bool { return drop(s) })
	if len(c.overlay[at]) == 0 {
		delete(c.overlay, at)
	}
}

func put[K comparable, V any](byCache map[informers.Key]map[K]V, at informers.Key, key K, value V) {
	if byCache[at] == nil {
		byCache[at] = map[K]V{}
	}
	byCache[at][key] = value
}
