package pods

import (
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/controller/internal/fault"
)

// Nothing tells us when a quota has room again or a webhook is mended, so a refused creation is retried on a
// doubling timer.
const (
	firstBackoff = 100 * time.Millisecond
	lastBackoff  = 10 * time.Second
)

// Attempts remembers, for one workflow, the creations that did not succeed. The zero value is ready to use.
type Attempts struct {
	mu       sync.Mutex
	refusals map[string]refusal
	// unconfirmed are the names of pods whose creation returned an error and may have landed.
	unconfirmed map[cache.ObjectName]struct{}
	changed     bool

	backoff time.Duration
	retryAt time.Time
}

type refusal struct {
	fault.Refusal

	at time.Time
}

// Refusals returns the standing refusals, by node ID.
func (a *Attempts) Refusals() map[string]fault.Refusal {
	if len(a.refusals) == 0 {
		return nil
	}
	refusals := make(map[string]fault.Refusal, len(a.refusals))
	for node, r := range a.refusals {
		refusals[node] = r.Refusal
	}
	return refusals
}

// Refused notes that a creation for a node was refused.
func (a *Attempts) Refused(node string, cause fault.Refusal) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.refusals == nil {
		a.refusals = map[string]refusal{}
	}
	a.changed = a.changed || a.refusals[node].Refusal != cause
	a.refusals[node] = refusal{cause, time.Now()}
}

// Succeeded notes that a creation for a node went through.
func (a *Attempts) Succeeded(node string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, wasRefused := a.refusals[node]; wasRefused {
		delete(a.refusals, node)
		a.changed, a.retryAt = true, time.Time{}
	}
}

// Due reports whether a creation for a node may be tried now.
func (a *Attempts) Due(node string) bool {
	_, refused := a.refusals[node]
	return !refused || !time.Now().Before(a.retryAt)
}

// RetryNow ends the back-off, since one of the workflow's own pods has stopped and may have made room.
func (a *Attempts) RetryNow() { a.retryAt = time.Time{} }

// Schedule ends a round of creations. It reports whether the refusals changed in it, and when to retry those that
// stand. That is zero if none does.
func (a *Attempts) Schedule() (changed bool, retryAt time.Time) {
	changed, a.changed = a.changed, false
	for _, r := range a.refusals {
		if r.Final {
			continue
		}
		if now := time.Now(); !now.Before(a.retryAt) {
			a.backoff = min(max(2*a.backoff, firstBackoff), lastBackoff)
			a.retryAt = now.Add(a.backoff)
		}
		return changed, a.retryAt
	}
	a.backoff = 0
	return changed, time.Time{}
}

// order drops the refusals of nodes that no longer start, and returns the nodes that are due, longest untried first.
func (a *Attempts) order(nodes []string) []string {
	if len(a.refusals) == 0 {
		return nodes
	}
	standing := map[string]refusal{}
	for _, node := range nodes {
		if r, ok := a.refusals[node]; ok {
			standing[node] = r
		}
	}
	a.refusals = standing
	due := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return !a.Due(node) })
	slices.SortStableFunc(due, func(x, y string) int { return standing[x].at.Compare(standing[y].at) })
	return due
}

func (a *Attempts) anyRefused(nodes []string) bool {
	return slices.ContainsFunc(nodes, func(node string) bool { return !a.refusals[node].at.IsZero() })
}
