package semaphore

import "slices"

// earmark is the slots that a lock keeps for a nominee, so that later waiters cannot starve it. A nominee is a
// waiter that cannot be served yet, and has no such waiter ahead of it on any of its locks.
type earmark struct {
	nominee *request
	weight  int
	// short means that the lock has no room for it yet, so that nobody later may pass.
	short bool
}

// verdict is what one lock has for one waiter.
type verdict uint8

const (
	// fits means that the lock has room for the waiter, beyond what it keeps for earlier ones.
	fits verdict = iota
	// short means that it has not.
	short
	// behind means that an earlier waiter is short of the lock already.
	behind
)

func (k *lock) verdict(r *request, weight int) verdict {
	switch {
	case k.closedTo(r):
		return behind
	case k.hasRoom(r, k.earmarked+weight) || k.hasRoom(r, k.earmarkedBefore(r)+weight):
		return fits
	default:
		return short
	}
}

// closedTo reports whether an earlier waiter is short of this lock, or is about to ask for it.
func (k *lock) closedTo(r *request) bool {
	if gated := k.gatedFor(r); gated || k.shorts == 0 {
		return gated
	}
	first := slices.IndexFunc(k.earmarks, func(e earmark) bool { return e.short })
	return compareRank(k.earmarks[first].nominee, r) < 0
}

func (k *lock) hasRoom(r *request, slots int) bool {
	return slots <= k.free(r.workflow.credit(k))
}

func (k *lock) earmarkedBefore(r *request) int {
	slots := 0
	for _, e := range k.earmarks[:k.earmarkIndex(r)] {
		slots += e.weight
	}
	return slots
}

func (k *lock) earmarkIndex(r *request) int {
	index, _ := slices.BinarySearchFunc(k.earmarks, r, func(e earmark, r *request) int { return compareRank(e.nominee, r) })
	return index
}

// staleNominee returns the first nominee whose earmark no longer matches the lock.
func (k *lock) staleNominee() *request {
	if k.shorts == 0 && k.earmarked <= k.free(0) {
		return nil
	}
	slots, closed := 0, false
	for _, e := range k.earmarks {
		slots += e.weight
		if closed || e.short == k.hasRoom(e.nominee, slots) {
			return e.nominee
		}
		closed = e.short
	}
	return nil
}
