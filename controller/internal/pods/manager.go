package pods

import (
	"context"
	"errors"
	"regexp"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// maxConcurrent bounds the requests that one workflow has in flight.
const maxConcurrent = 16

// Options say what a Manager works with.
type Options struct {
	Client typedcorev1.PodsGetter
	// Wake asks for a pass over a workflow. It must not block.
	Wake func(workflow cache.ObjectName, urgent bool)
	// Yield waits until more pressing work is done, or the deadline has come.
	Yield func(ctx context.Context, deadline time.Time)
	// TransientErrors matches further refusals that are worth a retry. It may be nil.
	TransientErrors *regexp.Regexp
	// QueueMetrics may be nil.
	QueueMetrics workqueue.MetricsProvider
	Log          *logrus.Entry
}

// Manager acts on the pods of its Tracker.
type Manager struct {
	*Tracker

	RateLimit RateLimiter

	transient *regexp.Regexp
	client    typedcorev1.PodsGetter
	yield     func(ctx context.Context, deadline time.Time)
	log       *logrus.Entry
	logLimit  rate.Sometimes
	// pressing holds the pods that somebody waits to see gone; leisurely holds the rest of the clean-up.
	pressing, leisurely workqueue.TypedRateLimitingInterface[types.UID]
}

// NewManager returns a manager with no pods. Run must be called, to end its queues.
func NewManager(options Options) *Manager {
	newQueue := func(name string) workqueue.TypedRateLimitingInterface[types.UID] {
		return workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](50*time.Millisecond, 30*time.Second),
			workqueue.TypedRateLimitingQueueConfig[types.UID]{Name: name, MetricsProvider: options.QueueMetrics})
	}
	m := &Manager{
		transient: options.TransientErrors,
		client:    options.Client, yield: options.Yield, log: options.Log, logLimit: rate.Sometimes{Interval: time.Second},
		pressing: newQueue("pod_release_queue"), leisurely: newQueue("pod_cleanup_queue"),
	}
	m.Tracker = &Tracker{
		wake:       options.Wake,
		release:    m.pressing.Add,
		byUID:      map[types.UID]*Tracked{},
		byWorkflow: index{},
		shelved:    index{},
	}
	return m
}

// Run cleans up pods until ctx ends.
func (m *Manager) Run(ctx context.Context, workers int) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() { m.cleanUp(ctx, m.pressing) })
		running.Go(func() { m.cleanUp(ctx, m.leisurely) })
	}
	<-ctx.Done()
	m.pressing.ShutDown()
	m.leisurely.ShutDown()
	running.Wait()
}

// concurrently calls do for each item and returns all of their errors.
func concurrently[T any](items []T, do func(T) error) error {
	if len(items) == 1 {
		return do(items[0])
	}
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(maxConcurrent)
	for i, item := range items {
		group.Go(func() error {
			errs[i] = do(item)
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	return errors.Join(errs...)
}
