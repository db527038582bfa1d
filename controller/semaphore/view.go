package semaphore

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Usage is the figures of one lock.
type Usage struct {
	Lock Name
	// Limit is the number of slots. It means nothing unless HasLimit is set.
	Limit    int
	HasLimit bool
	// Held counts slots, so a holder counts as its weight.
	Held int
	// Holding and Waiting count requests.
	Holding, Waiting int
	// Behind is the sum of the waiters' [Request.Behind].
	Behind int
	// Rate is zero for none. RateUsed is the slots that count against it now.
	Rate     Rate
	RateUsed int
}

// Lock is one lock with all who use it.
type Lock struct {
	Usage

	// Problem says why there is no limit, as a phrase that follows the ConfigMap's name.
	Problem   string
	FairShare FairShare
	Holders   []Entry
	// Waiters is in the order in which they are served if no other lock stops them.
	Waiters []Entry
}

// Entry is one request for a lock.
type Entry struct {
	Workflow Ref
	Node     string
	Priority int32
	Weight   int
	Since    time.Time
	// Share is the group that it counts to under fair share.
	Share string
	// Standing is as of now, unlike [Ledger.Standing], which holds a waiter's message still.
	// It is zero for a waiter that nothing stops but a ledger that is not open.
	Standing Standing
}

// Usage returns the figures of every lock in use, by name.
func (l *Ledger) Usage() []Usage {
	all := make([]Usage, 0, len(l.locks.byName))
	for _, k := range l.locks.byName {
		all = append(all, k.usage())
	}
	slices.SortFunc(all, func(a, b Usage) int { return cmp.Compare(a.Lock, b.Lock) })
	return all
}

// Locks returns every lock in use, by name. It sorts all waiters, so it is not for a hot path.
func (l *Ledger) Locks() []Lock {
	all := make([]Lock, 0, len(l.locks.byName))
	for _, name := range slices.Sorted(maps.Keys(l.locks.byName)) {
		k := l.locks.byName[name]
		view := Lock{Usage: k.usage(), Problem: k.limit.problem, FairShare: k.fair}
		for _, r := range k.sortedHolders() {
			view.Holders = append(view.Holders, k.entry(r, r.needs, Standing{Granted: true}))
		}
		waiters := k.sortedWaiters()
		for _, r := range waiters {
			standing := l.scheduler.currentCause(r).standing()
			standing.Deadlock = r.batch.deadlock
			view.Waiters = append(view.Waiters, k.entry(r, r.batch.needs, standing))
		}
		if k.limit.rate.Slots > 0 {
			for i, at := range k.forecast(waiters, l.rates.now) {
				if entry := &view.Waiters[i]; at.After(l.rates.now) {
					entry.Standing = k.rateLimited(entry.Standing, at.UTC().Truncate(time.Second))
				}
			}
		}
		all = append(all, view)
	}
	return all
}

func (k *lock) usage() Usage {
	usage := Usage{Lock: k.name, Limit: k.limit.slots, HasLimit: k.limit.state == limitSet, Held: k.used, Holding: len(k.holders)}
	if usage.Rate = k.limit.rate; k.window != nil {
		usage.RateUsed = k.window.counted + k.reserved
	}
	for c := range k.classes {
		for b := range c.batches() {
			usage.Waiting, usage.Behind = usage.Waiting+b.count, usage.Behind+b.behind
		}
	}
	return usage
}

func (k *lock) entry(r *request, needs []need, standing Standing) Entry {
	w := r.workflow
	return Entry{
		Workflow: w.ref(), Node: r.Node, Priority: w.Priority, Weight: weightOn(needs, k),
		Since: r.Since, Share: k.fair.Group(&w.Workflow), Standing: standing,
	}
}

func (k *lock) sortedHolders() []*request {
	return slices.SortedFunc(maps.Keys(k.holders), compareRank)
}

func (k *lock) sortedWaiters() []*request {
	var all []*request
	for _, b := range k.batches() {
		for r := b.head; r != nil; r = r.next {
			all = append(all, r)
		}
	}
	k.sortAsServed(all)
	return all
}

// Idle returns the view of a semaphore of this ConfigMap that nobody uses.
func (l Limits) Idle(name Name) Lock {
	_, key, _ := name.Source()
	k := lock{name: name, limit: l.of(key)}
	return Lock{Usage: k.usage(), Problem: k.limit.problem, FairShare: l.share}
}
