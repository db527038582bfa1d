package observer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Options say what to record.
type Options struct {
	Namespace string
	// Grants reads each version of each status. That costs too much beside a benchmark of large workflows.
	Grants bool
	// Ignore is a prefix of names of objects that are mere ballast.
	Ignore string
}

// Observer records a History. It reads etcd and not the API server, whose watches have no order across resources,
// and skip changes when it restarts.
type Observer struct {
	etcd *clientv3.Client
	stop context.CancelFunc
	done chan struct{}

	mu       sync.Mutex
	recorder recorder
	revision int64
	err      error
	changed  chan struct{}
}

const registry = "/registry/"

// Start records all changes from now on.
func Start(ctx context.Context, etcd *clientv3.Client, options Options) (*Observer, error) {
	now, err := etcd.Get(ctx, registry)
	if err != nil {
		return nil, fmt.Errorf("reading etcd's revision: %w", err)
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	o := &Observer{etcd: etcd, stop: stop, done: make(chan struct{}), recorder: newRecorder(options), revision: now.Header.Revision}
	// Every revision changes some key, so a watch of all keys misses none.
	changes := etcd.Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(o.revision+1))
	go func() {
		defer close(o.done)
		for batch := range changes {
			o.update(func() error { return o.record(batch) })
		}
		o.update(func() error { return errors.New("the observer's watch has ended") })
	}()
	return o, nil
}

// Stop ends the recording.
func (o *Observer) Stop() {
	o.stop()
	<-o.done
}

func (o *Observer) update(change func() error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err == nil {
		o.err = change()
	}
	if o.changed != nil {
		close(o.changed)
		o.changed = nil
	}
}

func (o *Observer) record(batch clientv3.WatchResponse) error {
	if err := batch.Err(); err != nil {
		return fmt.Errorf("the history has a gap: %w", err)
	}
	now := time.Now()
	for _, event := range batch.Events {
		o.revision = event.Kv.ModRevision
		key := strings.TrimPrefix(string(event.Kv.Key), registry)
		if err := o.recorder.record(key, event.Kv.Value, Moment{o.revision, now}); err != nil {
			return fmt.Errorf("%s at revision %d: %w", key, o.revision, err)
		}
	}
	return nil
}

// Read calls read with the history, which stands still meanwhile.
func (o *Observer) Read(read func(*History)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	read(o.recorder.history)
}

// Wait returns once reached is true. It asks again after each change, and the history stands still meanwhile.
func (o *Observer) Wait(ctx context.Context, reached func(*History) bool) error {
	for {
		o.mu.Lock()
		if o.changed == nil {
			o.changed = make(chan struct{})
		}
		changed, err := o.changed, o.err
		ok := err == nil && reached(o.recorder.history)
		o.mu.Unlock()
		if ok || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// CatchUp returns once every write that has been acknowledged is in the history, and gives that revision.
func (o *Observer) CatchUp(ctx context.Context) (int64, error) {
	now, err := o.etcd.Get(ctx, registry)
	if err != nil {
		return 0, fmt.Errorf("reading etcd's revision: %w", err)
	}
	return now.Header.Revision, o.Wait(ctx, func(*History) bool { return o.revision >= now.Header.Revision })
}
