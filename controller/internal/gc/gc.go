// Package gc deletes finished workflows, by their ttlStrategy and by the config's retentionPolicy.
package gc

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/metrics"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/controller/internal/throttle"
)

const deleteTimeout = 30 * time.Second

// Options say what a Collector works with. All but Hold are required.
type Options struct {
	// Client is the REST client of the API group.
	Client  rest.Interface
	Config  func() *config.Config
	Workers int
	// Hold puts off the deletion of a workflow whose outcome somebody has yet to note.
	Hold    func(*store.Record) bool
	Metrics *metrics.Metrics
	Log     *logrus.Entry
}

// Collector deletes the finished workflows that it is told of, when their time comes.
type Collector struct {
	options  Options
	queue    workqueue.TypedRateLimitingInterface[cache.ObjectName]
	changed  chan struct{}
	logLimit rate.Sometimes

	mu     sync.Mutex
	policy *policy
}

// New returns a collector that deletes nothing until it is run.
func New(options Options) *Collector {
	return &Collector{
		options: options,
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](10*time.Millisecond, time.Minute),
			workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{Name: "workflow_ttl_queue", MetricsProvider: options.Metrics.Queues()}),
		changed:  make(chan struct{}, 1),
		logLimit: rate.Sometimes{First: 10, Interval: 10 * time.Second},
		policy:   newPolicy(options.Config(), nil),
	}
}

// Observe takes a change among the finished workflows. It does not block.
func (c *Collector) Observe(change informers.Change[*store.Record]) {
	c.update(func() {
		if change.Deleted {
			c.policy.remove(change.Object.Key())
		} else {
			c.policy.add(change.Object)
		}
	})
}

// Reconfigure applies the current config, also to the deletions that are queued but not yet sent.
func (c *Collector) Reconfigure() {
	c.update(func() { c.policy = newPolicy(c.options.Config(), c.policy.finished) })
}

func (c *Collector) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// Run deletes until ctx ends. It may be called once.
func (c *Collector) Run(ctx context.Context) {
	c.Reconfigure()
	var workers sync.WaitGroup
	defer workers.Wait()
	defer c.queue.ShutDown()
	for range max(c.options.Workers, 1) {
		workers.Go(func() {
			for key, closed := c.queue.Get(); !closed && ctx.Err() == nil; key, closed = c.queue.Get() {
				if c.collect(ctx, key) {
					c.queue.Forget(key)
				} else {
					c.queue.AddRateLimited(key)
				}
				c.queue.Done(key)
			}
		})
	}
	for {
		select {
		case <-c.queueDoomed():
		case <-c.changed:
		case <-ctx.Done():
			return
		}
	}
}

// queueDoomed returns a channel that fires at the next expiry, or nil if there is none.
func (c *Collector) queueDoomed() <-chan time.Time {
	c.mu.Lock()
	doomed, next := c.policy.advance(time.Now())
	c.mu.Unlock()
	for _, key := range doomed {
		c.queue.Add(key)
	}
	if next.IsZero() {
		return nil
	}
	return time.After(time.Until(next))
}

// collect reports whether it is done with a key.
func (c *Collector) collect(ctx context.Context, key cache.ObjectName) bool {
	c.mu.Lock()
	record := c.policy.finished[key]
	reason := c.policy.doomed[record]
	c.mu.Unlock()
	if reason == "" {
		return true
	}
	if c.options.Hold != nil && c.options.Hold(record) {
		return false
	}
	log := c.options.Log.WithFields(logrus.Fields{"namespace": key.Namespace, "workflow": key.Name, "reason": reason})
	deleted, err := Delete(throttle.WithRank(ctx, throttle.Background), c.options.Client, record)
	if err != nil && ctx.Err() == nil {
		c.logLimit.Do(func() { log.WithError(err).Warn("Cannot delete a finished workflow; trying again") })
	}
	if deleted {
		c.options.Metrics.WorkflowCollected(reason)
		log.Debug("Deleted a finished workflow")
	}
	return err == nil
}

// Delete removes exactly the given version of a workflow. One that was retried, edited or made anew since then
// stays, and that is no error: its watch is about to tell of the change.
func Delete(ctx context.Context, client rest.Interface, r *store.Record) (deleted bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	err = client.Delete().Namespace(r.Namespace).Resource(v1alpha1.ResourceWorkflows).Name(r.Name).Body(&metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &r.UID, ResourceVersion: &r.ResourceVersion},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}).Do(ctx).Error()
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return false, nil
	}
	return err == nil, err
}
