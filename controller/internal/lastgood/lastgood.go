// Package lastgood keeps the last good version of a user's ConfigMap in the API server, so that it outlives the
// process. Each copy is a ConfigMap of its own in the controller's namespace. The user's ConfigMap is never written:
// a GitOps tool may own it, and it may be deleted.
//
// Any replica may save. A copy names the resource version that it was taken from, and an older one never replaces it.
package lastgood

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/workqueue"

	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/internal/savedcopy"
)

const (
	labelKind               = savedcopy.LabelKind
	annotationSource        = savedcopy.AnnotationSource
	annotationSourceVersion = "sluice.dev/source-version"

	requestTimeout = 10 * time.Second
	loadRetry      = 500 * time.Millisecond
	maxSaveRetry   = 30 * time.Second
	maxSourceName  = 200
)

var errNotACopy = errors.New("a ConfigMap without the label " + labelKind + " has the copy's name")

// Options say where copies are kept.
type Options struct {
	// Client is for the ConfigMaps of the controller's namespace.
	Client corev1client.ConfigMapInterface
	Kind   informers.Kind
	// OnFailure is told of a source that could not be saved. It is called once for each version.
	OnFailure func(source *corev1.ConfigMap, message string)
	Log       *logrus.Entry
}

// Copies holds the copies of one kind of ConfigMap. It writes in the background, so that an edit waits for nothing.
type Copies struct {
	options     Options
	queue       workqueue.TypedRateLimitingInterface[informers.Key]
	loadWarning rate.Sometimes

	mu sync.Mutex
	// pending holds what is yet to be written. Nil stands for a deletion.
	pending map[informers.Key]*corev1.ConfigMap
}

// New returns copies that write nothing until they are run.
func New(options Options) *Copies {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[informers.Key](50*time.Millisecond, maxSaveRetry)
	return &Copies{
		options: options, queue: workqueue.NewTypedRateLimitingQueue(backoff),
		loadWarning: rate.Sometimes{Interval: time.Minute}, pending: map[informers.Key]*corev1.ConfigMap{},
	}
}

// Save queues a write of the source's data.
func (c *Copies) Save(source *corev1.ConfigMap) {
	c.enqueue(informers.Key{Namespace: source.Namespace, Name: source.Name}, source)
}

// Delete queues the deletion of a source's copy.
func (c *Copies) Delete(key informers.Key) { c.enqueue(key, nil) }

func (c *Copies) enqueue(key informers.Key, source *corev1.ConfigMap) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending[key] = source
	c.queue.Forget(key)
	c.queue.Add(key)
}

// Load returns the source as it was saved, or nil if there is no copy, it may not be read, or ctx has ended.
// It waits out any other failure: to go on without the copy could lift a limit.
func (c *Copies) Load(ctx context.Context, key informers.Key) *corev1.ConfigMap {
	for {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		stored, err := c.get(attempt, key)
		cancel()
		switch {
		case err == nil:
			return &corev1.ConfigMap{Data: stored.Data, ObjectMeta: metav1.ObjectMeta{
				Namespace: key.Namespace, Name: key.Name, ResourceVersion: sourceVersion(stored),
			}}
		case apierrors.IsNotFound(err) || ctx.Err() != nil:
			return nil
		case apierrors.IsForbidden(err) || errors.Is(err, errNotACopy):
			c.log(key).WithError(err).Warn("Cannot read the last good version; going on without it")
			return nil
		}
		c.loadWarning.Do(func() { c.log(key).WithError(err).Warn("Cannot read the last good version; retrying") })
		select {
		case <-ctx.Done():
		case <-time.After(loadRetry):
		}
	}
}

// Run writes until ctx ends. A refused write is retried too, so a permission that is granted later takes effect.
func (c *Copies) Run(ctx context.Context) {
	context.AfterFunc(ctx, c.queue.ShutDown)
	for {
		key, shutDown := c.queue.Get()
		if shutDown {
			return
		}
		c.sync(ctx, key)
		c.queue.Done(key)
	}
}

func (c *Copies) sync(ctx context.Context, key informers.Key) {
	c.mu.Lock()
	source, pending := c.pending[key]
	c.mu.Unlock()
	if !pending {
		return
	}
	err := c.write(ctx, key, source)
	if source == nil && apierrors.IsForbidden(err) {
		c.log(key).WithError(err).Warn("Cannot delete the last good version of a deleted ConfigMap; it is left behind")
		err = nil
	}
	switch {
	case ctx.Err() != nil:
	case err == nil:
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.pending[key] == source {
			delete(c.pending, key)
		}
		c.queue.Forget(key)
	default:
		lostRace := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
		if source != nil && !lostRace && c.queue.NumRequeues(key) == 0 {
			message := fmt.Sprintf("Cannot save the last good version; until that works, a bad edit followed by a restart holds up work: %v", err)
			c.log(key).Warn(message)
			c.options.OnFailure(source, message)
		}
		c.queue.AddRateLimited(key)
	}
}

func (c *Copies) write(ctx context.Context, key informers.Key, source *corev1.ConfigMap) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stored, err := c.get(ctx, key)
	missing := apierrors.IsNotFound(err)
	switch {
	case source == nil && (missing || errors.Is(err, errNotACopy)):
		return nil
	case missing:
		_, err = c.options.Client.Create(ctx, c.copyOf(key, source), metav1.CreateOptions{})
	case err != nil:
	case source == nil:
		err = c.options.Client.Delete(ctx, stored.Name, *metav1.NewRVDeletionPrecondition(stored.ResourceVersion))
	case sourceVersion(stored) == source.ResourceVersion && maps.Equal(stored.Data, source.Data):
	case !Newer(sourceVersion(stored), source.ResourceVersion):
		next := c.copyOf(key, source)
		next.ResourceVersion = stored.ResourceVersion
		_, err = c.options.Client.Update(ctx, next, metav1.UpdateOptions{})
	}
	return err
}

func (c *Copies) get(ctx context.Context, key informers.Key) (*corev1.ConfigMap, error) {
	stored, err := c.options.Client.Get(ctx, c.name(key), metav1.GetOptions{})
	if err == nil && stored.Labels[labelKind] != string(c.options.Kind) {
		return nil, errNotACopy
	}
	return stored, err
}

func (c *Copies) copyOf(key informers.Key, source *corev1.ConfigMap) *corev1.ConfigMap {
	return &corev1.ConfigMap{Data: source.Data, ObjectMeta: metav1.ObjectMeta{
		Name: c.name(key), Labels: map[string]string{labelKind: string(c.options.Kind)},
		Annotations: map[string]string{annotationSource: key.String(), annotationSourceVersion: source.ResourceVersion},
	}}
}

func (c *Copies) name(key informers.Key) string {
	hash := sha256.Sum256([]byte(string(c.options.Kind) + "/" + key.String()))
	return fmt.Sprintf("last-good-%s-%x", strings.TrimRight(key.Name[:min(len(key.Name), maxSourceName)], ".-"), hash[:8])
}

func (c *Copies) log(key informers.Key) *logrus.Entry {
	return c.options.Log.WithFields(logrus.Fields{"namespace": key.Namespace, "configmap": key.Name, "copy": c.name(key)})
}

// sourceVersion is empty for a copy that was restored from another cluster, whose versions mean nothing here.
// Within one cluster, a copy is always written after its source.
func sourceVersion(stored *corev1.ConfigMap) string {
	if version := stored.Annotations[annotationSourceVersion]; Newer(stored.ResourceVersion, version) {
		return version
	}
	return ""
}

// Newer reports whether a and b are both resource versions, and a is the later one.
func Newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}
