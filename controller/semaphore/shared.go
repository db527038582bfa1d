package semaphore

import (
	"container/heap"
	"maps"
	"slices"
	"time"
)

const (
	// A class offers as many candidates as its locks have slots, up to maxCandidates, and spareCandidates more.
	// The spare ones keep their places when a limit is raised.
	maxCandidates   = 500
	spareCandidates = 20
)

// Sharing is what the ledger has and wants of the locks that it shares with other controllers.
type Sharing struct {
	Locks []SharedLock
	// Undecided are the locks whose ConfigMap cannot say now whether they are shared.
	Undecided []Name
	// Candidates are the first waiters that lack nothing but shared slots, in order.
	Candidates []Claimant
	// AsOf goes into the [Loan] that answers this.
	AsOf uint64
}

// SharedLock is one shared lock in use.
type SharedLock struct {
	Name Name
	// Limit is the last that the ledger was given.
	Limit int
	// Paused means that the lock's waiters are not among the candidates, because of an outage or an unread limit.
	Paused bool
	// Holders includes the grants and the releases that are not stored yet. Each has this lock's claim alone,
	// less the slots that it has taken over from a release of its own workflow.
	Holders []Claimant
	// Credit is, by UID, the slots that a workflow is releasing. Its own candidates may take them over if they are next.
	Credit map[string]int
}

// Claimant is a request, with its claims on shared locks.
type Claimant struct {
	Workflow Ref
	Node     string
	Priority int32
	Created  time.Time
	Claims   []Claim
	// Yields means that no slot may be kept for it, since a holder that it waits for may need that slot to end.
	Yields bool
}

// Loan is the answer to a [Sharing].
type Loan struct {
	AsOf uint64
	// Limits has the limit of each database semaphore. It is negative for one that has none.
	Limits map[Name]int
	// Granted are the candidates whose slots have been taken.
	Granted []Claimant
	// Held is the slots of each lock that this controller has now. No grant goes beyond them.
	Held map[Name]int
	// Busy are the locks that had no room for some candidate.
	Busy []Name
}

// Sharing returns the state of the shared locks. Ask again after [Effects.SharingChanged].
func (l *Ledger) Sharing() Sharing {
	sharing := Sharing{AsOf: l.changes.tick()}
	var classes set[*class]
	for _, k := range l.locks.byName {
		if !k.limit.shared {
			if k.limit.state != limitSet {
				sharing.Undecided = append(sharing.Undecided, k.name)
			}
			continue
		}
		view := SharedLock{Name: k.name, Limit: k.slots(), Paused: k.outage != "" || k.limit.state == limitUnknown, Credit: map[string]int{}}
		for r := range k.holders {
			view.Holders = append(view.Holders, r.claimant([]Claim{{Lock: k.name, Weight: r.unborrowed(k)}}))
			if r.state == releasing {
				view.Credit[r.workflow.UID] = r.workflow.credit(k)
			}
		}
		sharing.Locks = append(sharing.Locks, view)
		for c := range k.classes {
			classes.add(c)
		}
	}
	var ready []*request
	for c := range classes {
		ready = append(ready, l.scheduler.firstReady(c)...)
	}
	slices.SortFunc(ready, compareRank)
	for _, r := range ready {
		candidate := r.claimant(sharedClaims(r.batch.needs))
		candidate.Yields = slices.ContainsFunc(r.batch.needs, func(n need) bool { return n.lock.limit.shared && n.lock.blockedSlots > 0 })
		sharing.Candidates = append(sharing.Candidates, candidate)
	}
	return sharing
}

// Lend grants the candidates whose slots have been taken, unless they have changed since. It is the only way in which
// a shared lock is granted, so no slot that is freed here goes to a waiter without the other controllers having their
// turn. A slot that is not used now is simply missing from the next [Ledger.Sharing].
func (l *Ledger) Lend(loan Loan) Effects {
	for _, name := range slices.Sorted(maps.Keys(loan.Limits)) {
		next := limit{state: limitSet, slots: min(loan.Limits[name], MaxLimit), shared: true}
		if next.slots < 0 {
			next = limit{state: limitAbsent, problem: "The database has no limit for it", shared: true}
		}
		if k := l.locks.byName[name]; k != nil && k.limit != next {
			l.waiters.resize(k, next)
			l.nesting.changed = true
		}
	}
	for _, granted := range loan.Granted {
		l.decide()
		r := l.find(granted.Workflow.UID, granted.Node)
		if r != nil && r.state == waiting && SameClaims(sharedClaims(r.batch.needs), granted.Claims) && l.scheduler.mayTakeLoan(r, loan) {
			l.holders.reserve(r)
		}
		l.changes.effects.SharingChanged = true
	}
	for b, since := range l.scheduler.unanswered {
		busy := slices.IndexFunc(b.needs, func(n need) bool { return slices.Contains(loan.Busy, n.lock.name) })
		if b.head != nil && since < loan.AsOf && busy >= 0 {
			b.cause = b.needs[busy].lock.busy()
			l.changes.wake(b.workflow)
			delete(l.scheduler.unanswered, b)
		} else {
			l.changes.staleCauses = append(l.changes.staleCauses, b)
		}
	}
	return l.finish()
}

// SetOutage says, in a sentence, why no shared lock can be granted now. The empty text ends the outage.
// Meanwhile their waiters keep no other lock from anybody, and no policy acts on them.
func (l *Ledger) SetOutage(cause string) Effects {
	if cause == l.locks.outage {
		return Effects{}
	}
	l.locks.outage = cause
	for _, k := range l.locks.byName {
		if k.outage = cause; k.limit.shared {
			l.waiters.resize(k, k.limit)
		}
	}
	return l.finish()
}

func (r *request) claimant(claims []Claim) Claimant {
	w := r.workflow
	return Claimant{Workflow: w.ref(), Node: r.Node, Priority: w.Priority, Created: w.Created, Claims: claims}
}

func (r *request) unborrowed(k *lock) int {
	i := slices.IndexFunc(r.needs, func(n need) bool { return n.lock == k })
	if r.borrowed == nil {
		return r.needs[i].weight
	}
	return r.needs[i].weight - r.borrowed[i]
}

func sharedClaims(needs []need) (claims []Claim) {
	for _, n := range needs {
		if n.lock.limit.shared {
			claims = append(claims, Claim{Lock: n.lock.name, Weight: n.weight})
		}
	}
	return claims
}

// sharedLock returns the first lock of a class that is shared, or nil.
func (c *class) sharedLock() *lock {
	for _, n := range c.needs {
		if n.lock.limit.shared {
			return n.lock
		}
	}
	return nil
}

// firstReady returns a class's candidates in order. Its cost follows their number, not the queue's length.
func (s *scheduler) firstReady(c *class) (ready []*request) {
	wanted := min(c.sharedLock().slots(), maxCandidates) + spareCandidates
	next := candidates{{waiter: c.head}}
	for len(next) > 0 && len(ready) < wanted {
		r := heap.Pop(&next).(candidate).waiter
		if !s.lacksOnlyShared(r) {
			break
		}
		ready = append(ready, r)
		if r.next != nil {
			heap.Push(&next, candidate{waiter: r.next})
		}
		if b := r.batch; b.head == r {
			// In a binary heap, a batch comes before the two below it.
			for _, below := range c.children[min(2*b.position-1, len(c.children)):min(2*b.position+1, len(c.children))] {
				heap.Push(&next, candidate{waiter: below.head})
			}
		}
	}
	return ready
}

func (s *scheduler) lacksOnlyShared(r *request) bool {
	b, c := r.batch, r.batch.class
	if !s.open || c.obstacle.lock != nil || !s.quotas.admits(c.quota) {
		return false
	}
	_, nested := c.sharedLock().inner[b]
	for i, n := range c.needs {
		// A step takes a free slot that is kept for one who waits for the step's own holder, as in grantNested.
		if !n.lock.limit.shared && c.stops(i, r) && (!nested || !(heldUp{}).lock(n.lock) || !n.lock.hasRoom(r, n.weight)) {
			return false
		}
	}
	return true
}

// mayTakeLoan allows for what happened while the slots were being taken: a limit may have been lowered, or the write
// may have failed whose release the waiter was to take over.
func (s *scheduler) mayTakeLoan(r *request, loan Loan) bool {
	return s.lacksOnlyShared(r) && !slices.ContainsFunc(r.batch.needs, func(n need) bool {
		k := n.lock
		return !k.hasRoom(r, n.weight) || k.limit.shared && k.used+max(n.weight-r.workflow.credit(k), 0) > loan.Held[k.name]
	})
}

// trackAnswer notes whether a batch awaits its first answer for a shared lock, and asks for one if so.
func (s *scheduler) trackAnswer(b *batch) {
	if b.head == nil || b.cause.reason != ReasonLimitPending || b.class.obstacle.lock != nil {
		delete(s.unanswered, b)
	} else if _, asked := s.unanswered[b]; !asked {
		s.unanswered[b] = s.changes.tick()
		s.changes.effects.SharingChanged = true
	}
}
