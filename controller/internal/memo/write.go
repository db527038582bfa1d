package memo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/fault"
)

const (
	writers = 2
	// maxRetries gives up on an outage after about two minutes, since unsaved results are held in memory.
	maxRetries   = 14
	writeTimeout = 30 * time.Second
	// flushTime is how long a stop waits for the last saves.
	flushTime = time.Second
)

var errNotACache = fmt.Errorf("it exists and lacks the label %s=%s, so it is left alone",
	v1alpha1.LabelConfigMapType, v1alpha1.ConfigMapTypeCache)

// Run writes saves until ctx ends, and then briefly those that are left. It may be called once.
func (c *Caches) Run(ctx context.Context) {
	subscription := c.options.Router.Subscribe("memoization", c.observe, informers.KindCache)
	defer subscription.Close()
	c.wakeAll()

	writing, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	var workers sync.WaitGroup
	for range writers {
		workers.Go(func() {
			for at, closed := c.queue.Get(); !closed; at, closed = c.queue.Get() {
				c.flush(writing, at)
				c.queue.Done(at)
			}
		})
	}
	<-ctx.Done()
	c.queue.ShutDown()
	defer time.AfterFunc(flushTime, abort).Stop()
	workers.Wait()
}

// wakeAll is for those who asked before there was a subscription.
func (c *Caches) wakeAll() {
	c.mu.Lock()
	waiters := maps.Clone(c.waiters)
	clear(c.waiters)
	c.mu.Unlock()
	for _, workflows := range waiters {
		for workflow := range workflows {
			c.options.Wake(workflow)
		}
	}
}

// flush writes all that waits for one cache at once. What comes in meanwhile makes the next batch.
func (c *Caches) flush(ctx context.Context, at informers.Key) {
	c.mu.Lock()
	batch, hits := maps.Clone(c.overlay[at]), maps.Clone(c.hits[at])
	maps.DeleteFunc(batch, func(_ string, s *save) bool { return s.version != "" })
	c.mu.Unlock()
	if len(batch) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	version, evicted, err := c.write(ctx, at, batch, hits)
	if err != nil && !errors.Is(err, errNotACache) && fault.Of(err) == fault.Passing && c.queue.NumRequeues(at) < maxRetries {
		c.queue.AddRateLimited(at)
		return
	}
	c.queue.Forget(at)
	unreadable := c.settle(at, batch, hits, version)
	if err != nil {
		c.options.Metrics.Memoized(0, len(batch), 0)
		c.warnAll(batch, fmt.Sprintf("a result was not saved in ConfigMap %s: %v", at, err))
		return
	}
	c.options.Metrics.Memoized(len(batch), 0, len(evicted))
	if unreadable != nil {
		c.warnAll(batch, fmt.Sprintf("a result was saved in ConfigMap %s, but every look-up there misses: %v", at, unreadable))
	}
}

// settle notes the version that a batch was written in, or drops the batch if there is none.
// It returns why the cache cannot be read, if it cannot.
func (c *Caches) settle(at informers.Key, batch map[string]*save, hits map[string]time.Time, version string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.hits[at], func(key string, hit time.Time) bool { return hit.Equal(hits[key]) })
	state := c.options.ConfigMaps.Get(informers.KindCache, at)
	for key, s := range batch {
		s.version = version
		if (version == "" || state.Presence == informers.Unreadable) && c.overlay[at][key] == s {
			delete(c.overlay[at], key)
		}
	}
	if state.Presence == informers.Present {
		c.dropShown(at, state.ConfigMap)
	} else if len(c.overlay[at]) == 0 {
		delete(c.overlay, at)
	}
	return state.Cause
}

func (c *Caches) warnAll(batch map[string]*save, message string) {
	var warned []corev1.ObjectReference
	for _, s := range batch {
		if !slices.ContainsFunc(warned, func(w corev1.ObjectReference) bool { return w.UID == s.workflow.UID }) {
			warned = append(warned, s.workflow)
			c.warn(s.workflow, message)
		}
	}
}

// write starts from the informer's copy, and reads the ConfigMap only if that turns out to be out of date.
func (c *Caches) write(ctx context.Context, at informers.Key, batch map[string]*save, hits map[string]time.Time) (string, []string, error) {
	entries := make(map[string]string, len(batch))
	for key, s := range batch {
		entries[key] = s.text
	}
	version, evicted, err := c.writeOver(ctx, at, c.options.ConfigMaps.Get(informers.KindCache, at).ConfigMap, entries, hits)
	if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsNotFound(err) {
		return version, evicted, err
	}
	current, err := c.options.Client.ConfigMaps(at.Namespace).Get(ctx, at.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		current = nil
	} else if err != nil {
		return "", nil, err
	}
	return c.writeOver(ctx, at, current, entries, hits)
}

// writeOver carries current's resource version, so the label that it checks is still there when the write lands.
func (c *Caches) writeOver(
	ctx context.Context, at informers.Key, current *corev1.ConfigMap, entries map[string]string, hits map[string]time.Time,
) (version string, evicted []string, err error) {
	next := current.DeepCopy()
	if next == nil {
		next = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Name: at.Name, Labels: map[string]string{v1alpha1.LabelConfigMapType: v1alpha1.ConfigMapTypeCache},
		}}
	}
	if next.Labels[v1alpha1.LabelConfigMapType] != v1alpha1.ConfigMapTypeCache {
		return "", nil, errNotACache
	}
	evicted = fill(next, entries, hits)
	if client := c.options.Client.ConfigMaps(at.Namespace); current == nil {
		next, err = client.Create(ctx, next, metav1.CreateOptions{})
	} else {
		next, err = client.Update(ctx, next, metav1.UpdateOptions{})
	}
	if err != nil {
		return "", nil, err
	}
	return next.ResourceVersion, evicted, nil
}
