package pods

import (
	"cmp"
	"maps"
	"regexp"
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
	// tries numbers the refusals, and recovered counts the retries that have succeeded since the last one.
	tries, recovered int
	// batch is how many creations may be sent without waiting, since half as many have succeeded together.
	batch int

	backoff time.Duration
	retryAt time.Time
}

type refusal struct {
	fault.Refusal

	try int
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

// Retries returns the refused nodes to try again now: none during the back-off, and otherwise the few that were
// tried longest ago, so that a full quota costs few requests. There are more for each retry that succeeds.
func (a *Attempts) Retries(now time.Time) map[string]bool {
	if len(a.refusals) == 0 || now.Before(a.retryAt) {
		return nil
	}
	nodes := slices.SortedFunc(maps.Keys(a.refusals), func(x, y string) int { return cmp.Compare(a.refusals[x].try, a.refusals[y].try) })
	due := map[string]bool{}
	for _, node := range nodes[:min(len(nodes), firstBatch+a.recovered)] {
		due[node] = true
	}
	return due
}

// Record notes how a creation for a node ended. It returns the error, unless that is a refusal to show on the node.
// One that matches transient, which may be nil, is retried even if it looks final.
func (a *Attempts) Record(node string, err error, transient *regexp.Regexp) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	earlier, wasRefused := a.refusals[node]
	cause, refused := fault.RefusalOf(err, transient)
	switch {
	case refused:
		if a.refusals == nil {
			a.refusals = map[string]refusal{}
		}
		a.tries, a.recovered, a.changed = a.tries+1, 0, a.changed || earlier.Refusal != cause
		a.refusals[node] = refusal{cause, a.tries}
		return nil
	case err == nil && wasRefused:
		delete(a.refusals, node)
		a.recovered, a.changed = a.recovered+1, true
	}
	return err
}

func (a *Attempts) noteBatch(size int) {
	if a.batch = max(a.batch, 2*size); len(a.refusals) > 0 {
		a.batch = 0
	}
}

// Prune drops the refusals of the nodes that no longer want a pod.
func (a *Attempts) Prune(wanted func(node string) bool) {
	maps.DeleteFunc(a.refusals, func(node string, _ refusal) bool { return !wanted(node) })
}

// RetryNow ends the back-off, since one of the workflow's own pods has stopped and may have made room.
func (a *Attempts) RetryNow() { a.recovered = max(a.recovered, 1) }

// Schedule ends a round of creations. It reports whether the refusals changed in it, and when to retry those that
// stand. That is zero if none does.
func (a *Attempts) Schedule(now time.Time) (changed bool, retryAt time.Time) {
	changed, a.changed = a.changed, false
	switch {
	case len(a.refusals) == 0:
		a.backoff, a.retryAt, a.recovered = 0, time.Time{}, 0
	case a.recovered > 0 && (changed || now.Before(a.retryAt)):
		a.retryAt = now
	case !now.Before(a.retryAt):
		a.backoff = min(max(2*a.backoff, firstBackoff), lastBackoff)
		a.retryAt, a.recovered = now.Add(a.backoff), 0
	}
	return changed, a.retryAt
}
