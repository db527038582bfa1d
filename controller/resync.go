package controller

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
)

const (
	// sweepPatience is how long each swept workflow lets other work go first.
	sweepPatience = 10 * time.Millisecond
	resyncJitter  = 0.2
)

// resync looks at every unfinished workflow now and then. Events only make the controller fast; this would
// reach the same state without them.
func (t *term) resync(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.resyncChanged:
		case <-time.After(wait.Jitter(t.configs.Current().Sluice.ResyncPeriod.Duration, resyncJitter)):
			keys := t.podManager.Workflows()
			for record := range t.workflows.Unfinished.All() {
				keys = append(keys, record.Key())
			}
			t.sweep(ctx, keys)
		}
	}
}

// sweep queues workflows one at a time, behind all other work.
func (t *term) sweep(ctx context.Context, keys []cache.ObjectName) {
	for _, key := range keys {
		if t.queue.Yield(ctx, time.Now().Add(sweepPatience)); ctx.Err() != nil {
			return
		}
		t.queue.Add(key)
	}
}
