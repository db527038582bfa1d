package semaphore

import (
	"maps"
	"slices"
)

// Ledger tracks every lock. Make one with [New].
type Ledger struct {
	open bool
	// clock numbers arrivals and turns.
	clock uint64

	workflows map[string]*workflow
	requests  map[requestKey]*request
	locks     map[Name]*lock
	sources   map[ConfigMap]*source

	waiters   waiters
	admission admission
	nesting   nesting
	call      call
}

// call is the work that one call has left to do, and what it will report.
type call struct {
	agenda    agenda
	touched   []*lock
	unused    []*lock
	edited    []*workflow
	woken     []*workflow
	unnoticed []*batch
	effects   Effects
}

// Effects is what the caller must do after a change.
type Effects struct {
	// Wake lists the workflows whose standing changed.
	Wake []Ref
	// Watch lists the ConfigMaps that came into use. Their locks grant nothing until [Ledger.SetLimits] is called.
	Watch []ConfigMap
	// Unwatch lists the ConfigMaps that went out of use. Their limits are forgotten.
	Unwatch []ConfigMap
	// Resized lists the locks in use whose limit changed.
	Resized []Resize
	// Granted lists the grants that are now stored, each once.
	Granted []Request
}

// Ref names a workflow.
type Ref struct {
	UID       string
	Namespace string
	Name      string
}

type workflow struct {
	Workflow

	arrival uint64
	gate    *gate
	// requests is in order of arrival.
	requests []*request
	batches  []*batch
	// ticket is the wait for a place alone.
	ticket *request
	// unsettled is nil while the stored workflow agrees with the ledger.
	unsettled *unsettled
	// pins lists, for each holding, the waiters inside it.
	pins map[*request][]*batch

	granted  int
	proposal uint32
	place    place
	// wantsPlace is the last proposal's Demand.Admission.
	wantsPlace    bool
	edited, woken bool
}

func (w *workflow) ref() Ref { return Ref{UID: w.UID, Namespace: w.Namespace, Name: w.Name} }

// New returns an empty ledger without limits on parallelism. It grants nothing until [Ledger.Open].
func New() *Ledger {
	return &Ledger{
		workflows: map[string]*workflow{},
		requests:  map[requestKey]*request{},
		locks:     map[Name]*lock{},
		sources:   map[ConfigMap]*source{},
		waiters:   newWaiters(),
		admission: newAdmission(),
	}
}

// Open starts granting. Call it once every stored workflow is restored.
func (l *Ledger) Open() Effects {
	l.open = true
	l.decide()
	for _, b := range l.call.unnoticed {
		l.renotice(b) // A restored waiter has its message already, so it is not woken for it.
	}
	return l.finish()
}

// Restore adds what a stored workflow holds, even above a limit, and what it waits for. It may be called
// again for the same workflow to add more. One that is neither admitted nor has a request queues for a place,
// so a completed workflow must not be restored.
func (l *Ledger) Restore(identity Workflow, admitted bool, held, waiting []Request) Effects {
	w := l.workflow(identity)
	if admitted {
		l.seatWorkflow(w, placeStored)
	}
	for _, asked := range held {
		l.restoreHolding(w, asked)
	}
	for _, asked := range waiting {
		if l.requests[requestKey{w, asked.Node}] == nil {
			l.enqueue(l.newRequest(w, asked))
		}
	}
	l.wantPlace(w, admitted || len(w.requests) == 0)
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
	for i := range demand.Requests {
		l.list(w, &demand.Requests[i])
	}
	l.dropUnlisted(w)
	l.wantPlace(w, demand.Admission)
	l.decide()
	if w.place == placeReserved {
		l.leaveIfIdle(w)
	}
	l.conclude()
	w.markProposed()
	changed, w.woken = w.woken, false
	return changed, l.report()
}

// Settle reports that the write of the last proposal landed, or needed no write, or that it surely did not
// land. While the outcome is unknown, call neither it nor Propose: the slots stay taken either way.
func (l *Ledger) Settle(uid string, stored bool) Effects {
	w := l.workflows[uid]
	if w == nil {
		return Effects{}
	}
	l.edit(w)
	if stored {
		l.commit(w)
	} else {
		l.rollBack(w)
	}
	return l.finish()
}

// Forget frees all that a workflow holds, at once. Call it when the workflow and its pods are gone.
func (l *Ledger) Forget(uid string) Effects {
	w := l.workflows[uid]
	if w == nil {
		return Effects{}
	}
	l.edit(w)
	w.proposal++
	l.dropUnlisted(w)
	l.wantPlace(w, false)
	l.commit(w)
	return l.finish()
}

func (l *Ledger) workflow(identity Workflow) *workflow {
	w := l.workflows[identity.UID]
	switch {
	case w == nil:
		w = &workflow{Workflow: identity, arrival: l.tick(), gate: l.gate(identity.Namespace)}
		w.gate.workflows++
		l.workflows[w.UID] = w
		l.edit(w)
	case w.Priority != identity.Priority || !w.Created.Equal(identity.Created) || w.Sequence != identity.Sequence ||
		!maps.Equal(w.Labels, identity.Labels):
		l.reorder(w, identity)
	default:
		w.Labels = identity.Labels // Lets go of the older copy.
	}
	return w
}

// reorder applies a change to what decides a workflow's place in a queue.
func (l *Ledger) reorder(w *workflow, identity Workflow) {
	for _, b := range w.batches {
		l.leaveLine(b)
	}
	for _, r := range w.requests {
		if !r.granted() {
			continue
		}
		for _, n := range r.needs {
			if fair := n.lock.fair; fair.Group(&w.Workflow) != fair.Group(&identity) {
				l.charge(n.lock, &w.Workflow, -n.weight)
				l.charge(n.lock, &identity, n.weight)
			}
		}
	}
	w.Priority, w.Created, w.Sequence, w.Labels = identity.Priority, identity.Created, identity.Sequence, identity.Labels
	for _, b := range w.batches {
		l.joinLine(b)
	}
}

// list takes in one request of a proposal.
func (l *Ledger) list(w *workflow, asked *Request) {
	r := l.requests[requestKey{w, asked.Node}]
	switch {
	case r == nil:
		l.enqueue(l.newRequest(w, *asked))
		l.wake(w)
		return
	case r.state == releasing:
		l.keep(r)
		l.wake(w)
	case r.state == waiting && r.Parent != asked.Parent,
		r.state != held && r.state != replaced && !SameClaims(r.Claims, asked.Claims):
		l.withdraw(r)
		r.Claims, r.Parent = asked.Claims, asked.Parent
		l.enqueue(r)
		l.wake(w)
	}
	if r.Parent != asked.Parent {
		r.Parent = asked.Parent
		l.edit(w)
	}
	r.listed = w.proposal
}

func (l *Ledger) dropUnlisted(w *workflow) {
	w.requests = slices.DeleteFunc(w.requests, func(r *request) bool {
		switch {
		case r.listed == w.proposal || r.state == releasing:
			return false
		case r.state == held:
			l.release(r)
			return false
		default:
			l.withdraw(r)
			delete(l.requests, requestKey{w, r.Node})
			return true
		}
	})
}

func (l *Ledger) newRequest(w *workflow, asked Request) *request {
	r := &request{Request: asked, workflow: w, arrival: l.tick(), listed: w.proposal}
	w.requests = append(w.requests, r)
	l.requests[requestKey{w, r.Node}] = r
	return r
}

func (l *Ledger) tick() uint64 {
	l.clock++
	return l.clock
}

// edit notes that a workflow's holdings or batches changed.
func (l *Ledger) edit(w *workflow) {
	if !w.edited {
		w.edited = true
		l.call.edited = append(l.call.edited, w)
	}
}

func (l *Ledger) wake(w *workflow) {
	if !w.woken {
		w.woken = true
		l.call.woken = append(l.call.woken, w)
	}
}

func (l *Ledger) finish() Effects {
	l.conclude()
	return l.report()
}

// conclude makes every grant that the call allows, and then works out what the rest are told.
func (l *Ledger) conclude() {
	l.decide()
	if l.open {
		drain(&l.call.unnoticed, func(b *batch) {
			if l.renotice(b) {
				l.wake(b.workflow)
			}
		})
		l.findDeadlocks()
	}
	drain(&l.call.unused, l.discardLock)
}

func (l *Ledger) report() Effects {
	effects := l.call.effects
	l.call.effects = Effects{}
	drain(&l.call.woken, func(w *workflow) {
		if w.woken {
			w.woken = false
			effects.Wake = append(effects.Wake, w.ref())
		}
	})
	return effects
}

func (l *Ledger) discardIfEmpty(w *workflow) {
	if len(w.requests) == 0 && w.place == placeNone && w.ticket == nil {
		delete(l.workflows, w.UID)
		w.gate.workflows--
		l.discardGate(w.Namespace)
	}
}
