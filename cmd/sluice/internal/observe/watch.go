package observe

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"sluice.dev/sluice/cmd/sluice/internal/lockview"
	"sluice.dev/sluice/controller/informers"
)

const (
	// minPause is the least time between two snapshots, so that a burst of changes is shown as one. After a costly
	// snapshot the pause is restFactor times its cost, so a long queue keeps no core busy.
	minPause   = 100 * time.Millisecond
	maxPause   = 2 * time.Second
	restFactor = 3
	// outagePause is how often a watch that is down is looked at, since nothing tells of its return.
	outagePause = time.Second
	// refusalPause is how long a refused watch is left alone, to keep the audit log quiet.
	refusalPause = 30 * time.Second
)

// Update is the latest state.
type Update struct {
	// Snapshot is nil if the workflows cannot be read, and then Err says why.
	Snapshot *lockview.Snapshot
	// Err beside a snapshot means that it may be out of date.
	Err error
}

// Watch calls show with the present state and then after each change, until ctx ends or show returns an error.
func (r *Reader) Watch(ctx context.Context, show func(Update) error) error {
	quiet := logrus.New()
	quiet.SetOutput(io.Discard) // Trouble is part of the update.
	w := &watches{monitor: informers.NewMonitor(logrus.NewEntry(quiet)), changed: make(chan struct{}, 1), open: map[watchKey]*openWatch{}}
	defer w.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	for sources := r.sources(w); ; {
		began := time.Now()
		snapshot, err := sources.snapshot(ctx)
		if ctx.Err() != nil {
			return nil
		}
		next, outage := w.sweep()
		update := Update{Snapshot: snapshot, Err: err}
		if snapshot != nil {
			update.Err, next = outage, earlier(next, snapshot.Expires)
		}
		if err := show(update); err != nil {
			return err
		}
		w.await(ctx, min(max(restFactor*time.Since(began), minPause), maxPause), next)
	}
}

// watches keeps a watch for each query that the last snapshot made. One goroutine uses it.
type watches struct {
	monitor *informers.Monitor
	running sync.WaitGroup
	// changed holds at most one signal.
	changed chan struct{}
	open    map[watchKey]*openWatch
}

type watchKey struct {
	resource string
	query
}

// watcher is an informer of any type.
type watcher interface {
	Run(context.Context)
	Readable(namespace string) error
	Health() []informers.Health
}

type openWatch struct {
	watcher

	stop context.CancelFunc
	used bool
	// refusal is set once the watch has been refused and stopped. It is made anew from retryAt on.
	refusal error
	retryAt time.Time
}

// hooks connect an informer to the watches.
type hooks struct {
	monitor  *informers.Monitor
	onChange func()
	onSynced func(string)
	onError  func(*informers.WatchError)
}

// use returns the informer for a key, once it has its first state. Otherwise it says why it has none.
func (w *watches) use(ctx context.Context, key watchKey, create func(hooks) watcher) (watcher, error) {
	open := w.open[key]
	if open == nil || open.refusal != nil && !time.Now().Before(open.retryAt) {
		open = w.start(ctx, create)
		w.open[key] = open
	}
	open.used = true
	if health := open.Health()[0]; open.refusal == nil && health.Broken {
		open.stop()
		open.refusal, open.retryAt = health.LastError, time.Now().Add(refusalPause)
	}
	if open.refusal != nil {
		return nil, open.refusal
	}
	return open.watcher, open.Readable(key.namespace)
}

// start returns once the informer has its first state, or has failed to get it.
func (w *watches) start(ctx context.Context, create func(hooks) watcher) *openWatch {
	ctx, stop := context.WithCancel(ctx)
	answered := make(chan struct{})
	release := sync.OnceFunc(func() { close(answered) })
	answer := func() {
		select {
		case <-answered:
			w.signal()
		default:
			release()
		}
	}
	informer := create(hooks{
		monitor: w.monitor, onChange: w.signal, onSynced: func(string) { answer() }, onError: func(*informers.WatchError) { answer() },
	})
	w.running.Go(func() { informer.Run(ctx) })
	select {
	case <-answered:
	case <-ctx.Done():
	}
	return &openWatch{watcher: informer, stop: stop}
}

func (w *watches) signal() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// sweep ends the watches that the last snapshot did not use. It returns the error of one that is down, and when to
// look again even without a change.
func (w *watches) sweep() (next time.Time, outage error) {
	for key, open := range w.open {
		switch health := open.Health()[0]; {
		case !open.used:
			open.stop()
			delete(w.open, key)
		case open.refusal != nil:
			next = earlier(next, open.retryAt)
		case health.LastError != nil:
			if next = earlier(next, time.Now().Add(outagePause)); outage == nil || health.LastError.Error() > outage.Error() {
				outage = health.LastError // Always the same one, so that the message holds still.
			}
		}
		open.used = false
	}
	return next, outage
}

// await rests, and then waits for a change or for a time, which may be zero.
func (w *watches) await(ctx context.Context, rest time.Duration, until time.Time) {
	var due <-chan time.Time
	if !until.IsZero() {
		due = time.After(time.Until(until))
	}
	select {
	case <-ctx.Done():
	case <-time.After(rest):
	}
	select {
	case <-ctx.Done():
	case <-due:
	case <-w.changed:
	}
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
