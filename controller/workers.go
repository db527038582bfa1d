package controller

import (
	"context"
	"errors"
	"math"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/queue"
	"sluice.dev/sluice/controller/internal/reconcile"
	"sluice.dev/sluice/controller/internal/store"
)

const (
	// passTimeout frees a worker whose request gets no answer.
	passTimeout = time.Minute
	// flushTimeout bounds how long a leader that is told to stop goes on writing.
	flushTimeout = 10 * time.Second
	// residentBytesPerTurn is how much of large workflows stays decoded, at least and for each heavy turn.
	residentBytesPerTurn = 96 << 20
	// sweepPatience is how long each swept workflow lets other work go first.
	sweepPatience = 10 * time.Millisecond
	resyncJitter  = 0.2
)

// Any pass may be light. A workflow that needs more waits for a turn.
var (
	lightPass = reconcile.Budget{Work: 1 << 20, Light: true}
	heavyPass = reconcile.Budget{Work: 16 << 20}
)

// residentBytes follows GOMEMLIMIT, if that is set. Decoding, garbage and the caches take the rest.
func residentBytes() int {
	const share = 5
	if limit := debug.SetMemoryLimit(-1); limit < math.MaxInt64 {
		return max(int(limit/share), residentBytesPerTurn)
	}
	return residentBytesPerTurn
}

// workers take names from the queue, give each a pass, and put it back when it needs another.
type workers struct {
	environment

	queue     *queue.Queue
	podEvents *queue.Gatherer
	// heavy has the turns for heavy passes, and large those for any other pass over a large workflow.
	heavy, large *queue.Heavy
	namespaces   *namespaces
	reconciler   *reconcile.Reconciler
	// retryLogs keeps an outage, in which every pass fails again and again, from flooding the log.
	retryLogs *rate.Limiter
	// resyncChanged is signalled when the config may have another resync period.
	resyncChanged chan struct{}
}

func newWorkers(env environment, workQueue *queue.Queue, podEvents *queue.Gatherer, open *namespaces, reconciler *reconcile.Reconciler) *workers {
	turns := max(min(runtime.GOMAXPROCS(0)/2, env.options.WorkflowWorkers/2, residentBytes()/residentBytesPerTurn), 1)
	// Much of a pass is spent waiting for the API server.
	largeTurns := max(min(2*runtime.GOMAXPROCS(0), env.options.WorkflowWorkers/4), 1)
	return &workers{
		environment: env, queue: workQueue, podEvents: podEvents, namespaces: open, reconciler: reconciler,
		heavy: queue.NewHeavy(turns, workQueue.Add), large: queue.NewHeavy(largeTurns, workQueue.Add),
		retryLogs: rate.NewLimiter(1, 20), resyncChanged: make(chan struct{}, 1),
	}
}

// work runs passes until the queue is shut down.
func (w *workers) work(ctx context.Context) {
	for {
		key, closed := w.queue.Get()
		if closed {
			return
		}
		if ctx.Err() == nil {
			w.workOn(ctx, key)
		}
		w.queue.Done(key)
	}
}

// workOn is the one way out of a pass: it turns the outcome into the next requeue.
func (w *workers) workOn(ctx context.Context, key cache.ObjectName) {
	hasTurn := w.heavy.HasTurn(key)
	if !hasTurn && w.reconciler.IsLarge(key) && !w.large.Take(key) {
		return
	}
	if w.large.HasTurn(key) {
		defer w.large.Done(key, true, false)
	}
	defer func(start time.Time) { w.metrics.PassTook(time.Since(start)) }(time.Now())
	result, err := w.pass(ctx, key, hasTurn)
	w.podEvents.SetDelay(key, result.Gather)
	switch {
	case result.Yielded && result.Ending && !hasTurn:
		w.heavy.Rush(key)
	case result.Yielded || hasTurn:
		w.heavy.Done(key, hasTurn, result.Yielded)
	}
	if !result.RequeueAt.IsZero() {
		w.queue.AddAfter(key, time.Until(result.RequeueAt))
	}
	if err == nil || ctx.Err() != nil {
		w.queue.Forget(key)
		return
	}
	level := logrus.WarnLevel
	if errors.Is(err, reconcile.ErrConflict) || errors.Is(err, pods.ErrInTheWay) || errors.Is(err, errLeaseStale) || !w.retryLogs.Allow() {
		level = logrus.DebugLevel
	}
	w.options.Log.WithFields(logrus.Fields{"namespace": key.Namespace, "workflow": key.Name}).WithError(err).Log(level, "Trying again")
	w.queue.AddRateLimited(key)
}

func (w *workers) pass(ctx context.Context, key cache.ObjectName, hasTurn bool) (reconcile.Result, error) {
	if !w.lease.Valid() {
		return reconcile.Result{}, errLeaseStale
	}
	if !w.namespaces.allows(key) {
		return reconcile.Result{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if hasTurn {
		return w.reconciler.Reconcile(ctx, key, heavyPass)
	}
	return w.reconciler.Reconcile(ctx, key, lightPass)
}

// flush stores what only pods record so far, once the workers have stopped. The next leader could read it from them,
// but Argo could not.
func (w *workers) flush(ctx context.Context) {
	if !w.lease.Valid() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	if err := w.reconciler.Flush(ctx, heavyPass); err != nil {
		w.options.Log.WithError(err).Warn("Could not bring the status of a large workflow up to date; the next leader will")
	}
}

// enqueueNew gives the workflows that came while nobody led their places, before the ledger grants anything.
// Otherwise the free slots would go to whichever a worker reached first.
func (w *workers) enqueueNew(ctx context.Context, records []*store.Record) {
	for _, record := range records {
		if record.Phase == "" && ctx.Err() == nil {
			w.reconciler.Enqueue(ctx, record, lightPass)
		}
	}
}

// resume queues what was restored. The ledger wakes a waiter that can run, so waiters are only swept.
func (w *workers) resume(ctx context.Context, r restored, goroutines *sync.WaitGroup) {
	for _, key := range r.leftovers {
		w.queue.Add(key)
	}
	var waiters []cache.ObjectName
	for _, record := range r.workflows {
		if record.Waits() {
			waiters = append(waiters, record.Key())
		} else {
			w.queue.Add(record.Key())
		}
	}
	goroutines.Go(func() { w.sweep(ctx, waiters) })
}

// resync looks at every unfinished workflow now and then. Events only make the controller fast; this would
// reach the same state without them.
func (w *workers) resync(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.resyncChanged:
		case <-time.After(wait.Jitter(w.configs.Current().Sluice.ResyncPeriod.Duration, resyncJitter)):
			w.sweep(ctx, w.namespaces.unfinished())
		}
	}
}

// sweep queues workflows one at a time, behind all other work.
func (w *workers) sweep(ctx context.Context, keys []cache.ObjectName) {
	for _, key := range keys {
		if w.queue.Yield(ctx, time.Now().Add(sweepPatience)); ctx.Err() != nil {
			return
		}
		w.queue.Add(key)
	}
}
