package gc

import (
	"cmp"
	"time"

	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/internal/store"
)

// Why a workflow is deleted.
const (
	reasonTTL       = "ttl"
	reasonRetention = "retention"
)

// policy decides which finished workflows are to go. It does no I/O and has no clock.
// Without a TTL or a retention policy, a workflow costs it one map entry.
type policy struct {
	settings *config.Config
	limits   map[v1alpha1.WorkflowPhase]int
	finished map[cache.ObjectName]*store.Record

	expiring *order
	kept     map[v1alpha1.WorkflowPhase]*order
	doomed   map[*store.Record]string
}

func newPolicy(settings *config.Config, finished map[cache.ObjectName]*store.Record) *policy {
	p := &policy{
		settings: settings,
		finished: make(map[cache.ObjectName]*store.Record, len(finished)),
		kept:     map[v1alpha1.WorkflowPhase]*order{},
		doomed:   map[*store.Record]string{},
		expiring: newOrder(func(a, b *store.Record) bool { return expiry(a).Before(expiry(b)) }),
	}
	if retention := settings.RetentionPolicy; retention != nil {
		p.limits = map[v1alpha1.WorkflowPhase]int{
			v1alpha1.WorkflowSucceeded: retention.Completed,
			v1alpha1.WorkflowFailed:    retention.Failed,
			v1alpha1.WorkflowError:     retention.Errored,
		}
	}
	for phase := range p.limits {
		p.kept[phase] = newOrder(func(a, b *store.Record) bool { return OldestFirst(a, b) < 0 })
	}
	for _, r := range finished {
		p.add(r)
	}
	return p
}

// MustKeep reports whether deleting a finished workflow would lose what the config promises to archive.
func MustKeep(r *store.Record, settings *config.Config) bool {
	return settings.KeepsLogs() || r.AwaitsArchive(settings)
}

// OldestFirst orders finished workflows by their end, and within one second by their start.
func OldestFirst(a, b *store.Record) int {
	return cmp.Or(a.FinishedAt.Compare(b.FinishedAt), a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
}

// expiry is zero for a workflow that has no TTL.
func expiry(r *store.Record) time.Time {
	if r.TTL == nil || r.FinishedAt.IsZero() {
		return time.Time{}
	}
	seconds := r.TTL.SecondsAfterCompletion
	switch r.Phase {
	case v1alpha1.WorkflowSucceeded:
		seconds = cmp.Or(r.TTL.SecondsAfterSuccess, seconds)
	case v1alpha1.WorkflowFailed:
		seconds = cmp.Or(r.TTL.SecondsAfterFailure, seconds)
	default:
	}
	if seconds == nil {
		return time.Time{}
	}
	return r.FinishedAt.Add(time.Duration(*seconds) * time.Second)
}

func (p *policy) add(r *store.Record) {
	p.remove(r.Key())
	if r.DeletionTimestamp != nil || !r.Phase.Completed() {
		return
	}
	if p.finished[r.Key()] = r; MustKeep(r, p.settings) {
		return
	}
	if !expiry(r).IsZero() {
		p.expiring.add(r)
	}
	if kept := p.kept[r.Phase]; kept != nil {
		kept.add(r)
	}
}

func (p *policy) remove(key cache.ObjectName) {
	if r := p.finished[key]; r != nil {
		p.unlist(r)
		delete(p.doomed, r)
		delete(p.finished, key)
	}
}

func (p *policy) unlist(r *store.Record) {
	p.expiring.remove(r)
	if kept := p.kept[r.Phase]; kept != nil {
		kept.remove(r)
	}
}

// advance returns the workflows that are newly doomed, and when time alone dooms the next, if it ever does.
func (p *policy) advance(now time.Time) (doomed []cache.ObjectName, next time.Time) {
	doom := func(r *store.Record, reason string) {
		p.unlist(r)
		p.doomed[r], doomed = reason, append(doomed, r.Key())
	}
	for p.expiring.Len() > 0 && !expiry(p.expiring.first()).After(now) {
		doom(p.expiring.first(), reasonTTL)
	}
	for phase, kept := range p.kept {
		for kept.Len() > max(p.limits[phase], 0) {
			doom(kept.first(), reasonRetention)
		}
	}
	if p.expiring.Len() > 0 {
		next = expiry(p.expiring.first())
	}
	return doomed, next
}
