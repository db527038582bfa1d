package semaphore

import (
	"container/heap"
	"slices"
)

// scheduler decides which waiters are granted, and why the others are not.
type scheduler struct {
	// open is false until every stored holder is known.
	open       bool
	candidates candidates
	// unanswered are the batches that await their first [Loan], and since when.
	unanswered map[*batch]uint64

	changes *changes
	rates   *rates
	quotas  *quotas
	nesting *nesting
	waiters *waiters
	holders *holders
}

// serve considers, in order of rank, each waiter whose situation changed. What a waiter gets depends only on
// those before it, so no grant ever has to be taken back.
func (s *scheduler) serve() {
	candidates := &s.candidates
	for {
		drain(&s.changes.touched, func(k *lock) {
			k.touched = false
			s.nesting.classify(k)
			if r := s.candidateOf(k); r != nil {
				heap.Push(candidates, candidate{waiter: r, lock: k})
			}
		})
		for len(*candidates) > 0 && s.candidateOf((*candidates)[0].lock) != (*candidates)[0].waiter {
			heap.Pop(candidates)
		}
		overQuota := s.quotas.next()
		switch {
		case overQuota != nil && (len(*candidates) == 0 || compareRank(overQuota, (*candidates)[0].waiter) < 0):
			parked := overQuota.batch.class.bucket
			parked.moveTo(parked.home())
			s.changes.touch(parked.lock)
		case len(*candidates) > 0:
			next := heap.Pop(candidates).(candidate)
			s.changes.touch(next.lock)
			s.consider(next.waiter.batch.class)
		default:
			return
		}
	}
}

// candidateOf returns the first waiter that the lock no longer stops, or whose earmark is out of date.
func (s *scheduler) candidateOf(k *lock) *request {
	r := k.parked.head
	if r != nil && !s.mayLeave(k, r) {
		r = nil
	}
	return earlier(r, k.staleNominee())
}

// mayLeave reports whether a lock no longer stops the first waiter that is parked on it.
func (s *scheduler) mayLeave(k *lock, r *request) bool {
	c := r.batch.class
	switch {
	case !k.isFair():
		return !k.closedTo(r)
	case !s.quotas.admits(c.quota):
		// It keeps its turn for as long as that holds nobody up.
		return k.earmarked < k.free(0)
	default:
		return k.hasSpare(r, c.weightOn(k))
	}
}

// consider grants the head of a class, or makes it a nominee, or parks the class where it must wait.
func (s *scheduler) consider(c *class) {
	if !s.quotas.admits(c.quota) {
		c.bucket.moveTo(&c.quota.queue)
		return
	}
	wasNominee := c.nominee != nil
	s.waiters.unpark(c)
	if !wasNominee {
		if need, ok := c.takeTurns(); !ok {
			s.waiters.park(c, need)
			return
		}
	}
	blocked := c.sharedLock() != nil // Only a loan grants it. Until then its other locks keep their slots for it.
	for i, need := range c.needs {
		switch need.lock.verdict(c.head, need.weight) {
		case behind:
			c.loseTurn(i)
			s.waiters.park(c, i)
			return
		case short:
			blocked = true
		}
	}
	if blocked {
		s.waiters.nominate(c)
	} else {
		s.holders.reserve(c.head)
	}
}

// grantNested lets one waiter inside a holding take free slots that are kept for a waiter who is itself held up by
// a blocked holding. Otherwise each could wait for the other. It reports whether it made a grant.
func (s *scheduler) grantNested() bool {
	if len(s.nesting.withheld) == 0 {
		return false
	}
	var first *request
	stalled := heldUp{}
	for k := range s.nesting.withheld {
		if !stalled.lock(k) {
			continue
		}
		for b := range k.inner {
			if earlier(first, b.head) == b.head && s.mayPass(b, stalled) {
				first = b.head
			}
		}
	}
	if first != nil {
		s.holders.reserve(first)
	}
	return first != nil
}

func (s *scheduler) mayPass(b *batch, stalled heldUp) bool {
	if b.class.obstacle.lock != nil || b.class.sharedLock() != nil || !s.quotas.admits(b.class.quota) {
		return false
	}
	return !slices.ContainsFunc(b.needs, func(n need) bool {
		if stalled.lock(n.lock) {
			return !n.lock.hasRoom(b.head, n.weight)
		}
		return n.lock.verdict(b.head, n.weight) != fits
	})
}

// updateCause updates what a batch is told, and reports whether that changed. Once told that a lock is busy,
// it hears only of trouble with a limit.
func (s *scheduler) updateCause(b *batch) bool {
	defer s.trackAnswer(b)
	if b.head == nil || b.head == b.workflow.admissionRequest {
		return false
	}
	next := s.currentCause(b.head)
	if next == b.cause || b.cause.busy() && (next.busy() || next.lock == nil) {
		return false
	}
	b.cause = next
	return true
}

func (s *scheduler) currentCause(r *request) cause {
	c := r.batch.class
	if c.obstacle.lock != nil {
		return c.obstacle
	}
	for i, need := range c.needs {
		if c.stops(i, r) {
			return need.lock.busy()
		}
	}
	switch shared := c.sharedLock(); {
	case !s.quotas.admits(c.quota):
		return cause{reason: ReasonParallelism, message: MessagePostponed}
	case s.open && shared != nil && r.batch.cause.busy():
		return r.batch.cause
	case s.open && shared != nil:
		return cause{lock: shared, reason: ReasonLimitPending}
	case s.open:
		return c.needs[0].lock.busy()
	default:
		return cause{}
	}
}

// stops reports whether the lock of one of a class's needs has nothing for a waiter.
func (c *class) stops(need int, r *request) bool {
	awaitsTurn := c.shareOf(need) != nil && c.nominee == nil && !c.hasTurn(need, r)
	return awaitsTurn || c.needs[need].lock.verdict(r, c.needs[need].weight) != fits
}

// candidate is a waiter to consider. It is void once the lock has another candidate.
type candidate struct {
	waiter *request
	lock   *lock
}

// candidates implements [heap.Interface].
type candidates []candidate

func (a candidates) Len() int           { return len(a) }
func (a candidates) Less(i, j int) bool { return compareRank(a[i].waiter, a[j].waiter) < 0 }
func (a candidates) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *candidates) Push(next any)     { *a = append(*a, next.(candidate)) }

func (a *candidates) Pop() any {
	last := len(*a) - 1
	next := (*a)[last]
	(*a)[last], *a = candidate{}, (*a)[:last]
	return next
}
