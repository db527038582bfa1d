package podlife

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// NewQueue returns a work queue whose retries stay frequent, so that work goes on soon after an API server's restart.
func NewQueue[T comparable]() workqueue.TypedRateLimitingInterface[T] {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[T](10*time.Millisecond, time.Second))
}

// Enqueue passes on the key of every object that an informer sees added, changed or deleted.
func Enqueue(informer cache.SharedInformer, add func(key string)) error {
	enqueue := func(object any) {
		if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(object); err == nil {
			add(key)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, object any) { enqueue(object) },
		DeleteFunc: enqueue,
	})
	return err
}

// Work handles a queue's items until ctx ends, and retries those that fail.
func Work[T comparable](ctx context.Context, queue workqueue.TypedRateLimitingInterface[T], workers int, handle func(context.Context, T) error) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for {
				item, shutDown := queue.Get()
				if shutDown || ctx.Err() != nil {
					return
				}
				if handle(ctx, item) != nil {
					queue.AddRateLimited(item)
				} else {
					queue.Forget(item)
				}
				queue.Done(item)
			}
		})
	}
	<-ctx.Done()
	queue.ShutDown()
	running.Wait()
}
