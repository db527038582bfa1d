package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/lockstatus"
)

// openNamespaces are those whose locks are restored, and whose workflows may therefore run.
// All namespaces count as one when the watches are cluster-wide.
type openNamespaces struct {
	mu   sync.RWMutex
	open map[string]bool
}

func (t *term) namespaceOpen(key cache.ObjectName) bool {
	t.namespaces.mu.RLock()
	open := t.namespaces.open[key.Namespace] || t.namespaces.open[metav1.NamespaceAll]
	t.namespaces.mu.RUnlock()
	if !open {
		if record := t.workflows.Get(key); record.Active() {
			t.holdUp(record, t.unreadable(key.Namespace))
		}
	}
	return open
}

// unreadable says why the workflows of a namespace cannot be run safely, if they cannot.
func (t *term) unreadable(namespace string) error {
	return errors.Join(t.workflows.Unfinished.Readable(namespace), t.podWatch.Readable(namespace))
}

// openReadable rebuilds the ledger for the namespaces that can now be read, and returns their unfinished
// workflows in the order of the queues.
func (t *term) openReadable() []*store.Record {
	t.namespaces.mu.Lock()
	defer t.namespaces.mu.Unlock()
	opening := map[string]bool{}
	for _, namespace := range t.scope.watched() {
		if !t.namespaces.open[namespace] && t.unreadable(namespace) == nil {
			opening[namespace], t.namespaces.open[namespace] = true, true
		}
	}
	if len(opening) == 0 {
		return nil
	}
	within := func(namespace string) bool { return opening[namespace] || opening[metav1.NamespaceAll] }

	var records []*store.Record
	var stored []lockstatus.State
	for record := range t.workflows.Unfinished.All() {
		if within(record.Namespace) && record.Active() {
			records = append(records, record)
			if record.Phase != "" {
				stored = append(stored, lockstatus.Read(record.Decode().Workflow))
			}
		}
	}
	slices.SortFunc(stored, lockstatus.ByArrival)
	for _, state := range stored {
		t.locks.Restore(state)
	}
	for _, key := range t.podManager.Workflows() {
		if within(key.Namespace) {
			t.restoreFromPods(key)
			t.queue.Add(key)
		}
	}
	slices.SortFunc(records, inQueueOrder)
	return records
}

// restoreFromPods enters the locks of pods that outlive their workflow. Those of a live one are in already.
func (t *term) restoreFromPods(key cache.ObjectName) {
	held := map[string]map[string]semaphore.Request{}
	for _, pod := range t.podManager.Of(key) {
		requests, err := lockstatus.DecodeHeld(pod.Annotations[pods.AnnotationHolds])
		if err != nil || pod.Stopped() {
			continue
		}
		uid := string(pod.Owner)
		if held[uid] == nil {
			held[uid] = map[string]semaphore.Request{}
		}
		for _, request := range requests {
			held[uid][request.Node] = request
		}
	}
	for uid, requests := range held {
		state := lockstatus.State{Workflow: semaphore.Workflow{UID: uid, Namespace: key.Namespace, Name: key.Name}, Admitted: true}
		for _, request := range requests {
			state.Held = append(state.Held, request)
		}
		t.locks.Restore(state)
	}
}

func inQueueOrder(a, b *store.Record) int {
	return cmp.Or(
		cmp.Compare(b.Priority, a.Priority),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)),
		cmp.Compare(a.ResourceVersion, b.ResourceVersion),
	)
}

// lineUp puts the workflows that came while nobody led into their queues, before the ledger grants anything.
// Otherwise the free slots would go to whichever a worker reached first.
func (t *term) lineUp(ctx context.Context, records []*store.Record) {
	for _, record := range records {
		if record.Phase == "" && t.configs.Current().InitialDelay.Duration == 0 && ctx.Err() == nil {
			t.propose(ctx, record)
		}
	}
}

func (t *term) propose(ctx context.Context, record *store.Record) {
	defer func() { _ = recover() }() // The workflow's own pass meets the same panic, and reports it.
	p := t.newPass(ctx, record.Key())
	p.record = record
	lookup := t.sources.For(ctx, p.key, record.UID)
	p.decide(p.load(), lookup)
	_ = lookup.Close() // Likewise for an error.
}

// resume queues restored workflows. The ledger wakes a parked one that can run, so those are only swept.
func (t *term) resume(ctx context.Context, records []*store.Record) {
	var parked []cache.ObjectName
	for _, record := range records {
		if record.Parked() {
			parked = append(parked, record.Key())
		} else {
			t.queue.Add(record.Key())
		}
	}
	t.spawn(func() { t.sweep(ctx, parked) })
}
