package semaphore

import (
	"maps"
	"slices"
)

// Ledger tracks every lock. Make one with [New].
type Ledger struct {
	workflows map[string]*workflow
	requests  map[requestKey]*request

	// Each part calls only those above it.
	changes   *changes
	rates     *rates
	locks     *lockTable
	quotas    *quotas
	nesting   *nesting
	waiters   *waiters
	admitter  *admitter
	holders   *holders
	scheduler *scheduler
}

// New returns an empty ledger without limits on parallelism. It grants nothing until [Ledger.Open].
func New() *Ledger {
	l := &Ledger{workflows: map[string]*workflow{}, requests: map[requestKey]*request{}, changes: &changes{}}
	l.rates = &rates{changes: l.changes}
	l.locks = newLockTable(l.changes, l.rates)
	l.quotas = &quotas{global: &quota{}, namespaces: map[string]*quota{}}
	l.nesting = &nesting{changes: l.changes, requests: l.requests}
	l.waiters = newWaiters(l.changes, l.locks, l.quotas)
	l.admitter = &admitter{l.changes, l.quotas, l.waiters}
	l.holders = &holders{l.requests, l.changes, l.rates, l.locks, l.nesting, l.waiters, l.admitter}
	l.scheduler = &scheduler{
		unanswered: map[*batch]uint64{},
		changes:    l.changes, rates: l.rates, quotas: l.quotas, nesting: l.nesting, waiters: l.waiters, holders: l.holders,
	}
	return l
}

// Open starts granting. Call it once every stored workflow is restored.
func (l *Ledger) Open() Effects {
	l.scheduler.open = true
	l.decide()
	for _, b := range l.changes.staleCauses {
		l.scheduler.updateCause(b) // A restored waiter has its message already, so it is not woken for it.
	}
	return l.finish()
}

// Restore adds what a stored workflow holds, even above a limit, and what it waits for. It may be called
// again for the same workflow to add more. One that is neither admitted nor has a request queues for admission,
// so a completed workflow must not be restored.
func (l *Ledger) Restore(identity Workflow, admitted bool, held, waiting []Request) Effects {
	w := l.workflow(identity)
	if admitted {
		l.admitter.admit(w, admissionStored)
	}
	for _, asked := range held {
		l.restoreHolding(w, asked)
	}
	for _, asked := range waiting {
		if l.requests[requestKey{w, asked.Node}] == nil {
			l.waiters.enqueue(l.newRequest(w, asked))
		}
	}
	l.admitter.setWanted(w, admitted || len(w.requests) == 0)
	return l.finish()
}

// Propose states all that a workflow holds or waits for. It reports whether that changed one of the
// workflow's own standings; the effects name the other workflows only.
//
// A waiter or an unstored grant that is left out goes at once. A stored holding that is left out keeps its
// slots until [Ledger.Settle], but lends them to the workflow's own waiters if they are next, since one write
// records both. A stored holding keeps the claims that it was granted, whatever is listed for it later.
func (l *Ledger) Propose(identity Workflow, demand Demand) (changed bool, effects Effects) {
	w := l.workflow(identity)
	w.proposal++
	l.changes.openGates(w, demand.Partial)
	for i := range demand.Requests {
		l.list(w, &demand.Requests[i])
	}
	l.dropUnlisted(w, demand.Partial)
	l.admitter.setWanted(w, demand.Admission)
	l.decide()
	if w.admission == admissionReserved {
		l.admitter.leaveIfIdle(w)
	}
	l.conclude()
	w.markProposed()
	changed, w.woken = w.woken, false
	return changed, l.changes.report()
}

// Settle reports that the write of the last proposal landed, or needed no write, or that it surely did not
// land. While the outcome is unknown, call neither it nor Propose: the slots stay taken either way.
func (l *Ledger) Settle(uid string, stored bool) Effects {
	w := l.workflows[uid]
	if w == nil {
		return Effects{}
	}
	l.changes.edit(w)
	if stored {
		l.holders.commit(w)
	} else {
		l.holders.rollBack(w)
	}
	return l.finish()
}

// Forget frees all that a workflow holds, at once. Call it when the workflow and its pods are gone.
func (l *Ledger) Forget(uid string) Effects {
	w := l.workflows[uid]
	if w == nil {
		return Effects{}
	}
	l.changes.edit(w)
	w.proposal++
	l.changes.openGates(w, false)
	l.dropUnlisted(w, false)
	l.admitter.setWanted(w, false)
	l.holders.commit(w)
	return l.finish()
}

// workflow finds or adds a workflow, and brings what orders it up to date.
func (l *Ledger) workflow(identity Workflow) *workflow {
	w := l.workflows[identity.UID]
	switch {
	case w == nil:
		w = &workflow{Workflow: identity, arrival: l.changes.tick(), quota: l.quotas.quota(identity.Namespace)}
		w.quota.workflows++
		l.workflows[w.UID] = w
		l.changes.edit(w)
	case w.Priority != identity.Priority || !w.Created.Equal(identity.Created) || w.Sequence != identity.Sequence ||
		!maps.Equal(w.Labels, identity.Labels):
		l.reorder(w, identity)
	default:
		w.Labels = identity.Labels // Lets go of the older copy.
	}
	return w
}

// reorder applies a change to what decides a workflow's position in a queue.
func (l *Ledger) reorder(w *workflow, identity Workflow) {
	for _, b := range w.batches {
		l.waiters.leaveClass(b)
	}
	for _, r := range w.requests {
		if !r.granted() {
			continue
		}
		for _, n := range r.needs {
			if fair := n.lock.fair; fair.Group(&w.Workflow) != fair.Group(&identity) {
				l.locks.charge(n.lock, &w.Workflow, -n.weight)
				l.locks.charge(n.lock, &identity, n.weight)
			}
		}
	}
	w.Priority, w.Created, w.Sequence, w.Labels = identity.Priority, identity.Created, identity.Sequence, identity.Labels
	for _, b := range w.batches {
		l.waiters.joinClass(b)
	}
}

// list takes in one request of a proposal.
func (l *Ledger) list(w *workflow, asked *Request) {
	r := l.requests[requestKey{w, asked.Node}]
	switch {
	case r == nil:
		l.waiters.enqueue(l.newRequest(w, *asked))
		l.changes.wake(w)
		return
	case r.state == releasing:
		l.holders.keep(r)
		l.changes.wake(w)
	case r.state == waiting && r.Parent != asked.Parent,
		r.state != held && r.state != replaced && !SameClaims(r.Claims, asked.Claims):
		l.holders.withdraw(r)
		r.Claims, r.Parent = asked.Claims, asked.Parent
		l.waiters.enqueue(r)
		l.changes.wake(w)
	}
	if r.Parent != asked.Parent {
		r.Parent = asked.Parent
		l.changes.edit(w)
	}
	if r.state == waiting {
		r.batch.behind += asked.Behind - r.Behind
	}
	r.Behind, r.listed = asked.Behind, w.proposal
}

// dropUnlisted gives up the requests that the latest proposal left out.
func (l *Ledger) dropUnlisted(w *workflow, partial bool) {
	w.requests = slices.DeleteFunc(w.requests, func(r *request) bool {
		switch {
		case r.listed == w.proposal || r.state == releasing:
			return false
		case r.state == held:
			l.holders.release(r)
			return false
		default:
			if partial && r.state == reserved {
				closeGates(r, r.needs, true)
			}
			l.holders.withdraw(r)
			delete(l.requests, requestKey{w, r.Node})
			return true
		}
	})
}

func (l *Ledger) newRequest(w *workflow, asked Request) *request {
	r := &request{Request: asked, workflow: w, arrival: l.changes.tick(), listed: w.proposal}
	w.requests = append(w.requests, r)
	l.requests[requestKey{w, r.Node}] = r
	return r
}

func (l *Ledger) finish() Effects {
	l.conclude()
	return l.changes.report()
}

// conclude makes every grant that the call allows, and then works out what the rest are told.
func (l *Ledger) conclude() {
	l.decide()
	if l.scheduler.open {
		drain(&l.changes.staleCauses, func(b *batch) {
			if l.scheduler.updateCause(b) {
				l.changes.wake(b.workflow)
			}
		})
		l.nesting.findDeadlocks()
		l.scheduler.tellExpectedStarts()
	}
	drain(&l.changes.unused, l.locks.discardLock)
}

// decide makes every grant and admission that is possible.
func (l *Ledger) decide() {
	for again := true; again; {
		if l.scheduler.open {
			l.scheduler.serve()
		}
		drain(&l.changes.edited, func(w *workflow) {
			w.edited = false
			l.nesting.refresh(w)
			l.discardIfEmpty(w)
		})
		again = l.scheduler.open && l.scheduler.grantNested()
	}
}

func (l *Ledger) discardIfEmpty(w *workflow) {
	if len(w.requests)+len(w.gates) == 0 && w.admission == notAdmitted && w.admissionRequest == nil {
		delete(l.workflows, w.UID)
		w.quota.workflows--
		l.quotas.discard(w.Namespace)
	}
}

func (l *Ledger) restoreHolding(w *workflow, asked Request) {
	r := l.requests[requestKey{w, asked.Node}]
	switch {
	case r == nil:
		r = l.newRequest(w, asked)
	case r.state == held:
		return
	case r.state == releasing:
		l.holders.keep(r)
		return
	default:
		l.holders.withdraw(r)
		r.Request, r.replacedBy = asked, nil
	}
	l.holders.occupy(r, l.locks.needs(asked.Claims), held)
}

func (l *Ledger) find(uid, node string) *request {
	return l.requests[requestKey{l.workflows[uid], node}]
}
