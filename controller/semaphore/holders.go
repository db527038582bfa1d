package semaphore

import "slices"

// grant is what a request has been given.
type grant struct {
	needs []need
	// borrowed is, for each need, the slots that came from the workflow's own unstored releases. It may be nil.
	borrowed []int
	// proposed means that the pending write records this reservation.
	proposed bool
	// released is the tick at which its release began.
	released uint64
}

// unsettled is what the next write of a workflow changes.
type unsettled struct {
	reserved  []*request
	releasing []*request
	// credit is the slots being released that are not lent yet.
	credit map[*lock]int
}

func (w *workflow) pending() *unsettled {
	if w.unsettled == nil {
		w.unsettled = &unsettled{}
	}
	return w.unsettled
}

// credit returns the slots of a lock that only this workflow may take for now.
func (w *workflow) credit(k *lock) int {
	if w.unsettled == nil {
		return 0
	}
	return w.unsettled.credit[k]
}

func (w *workflow) addCredit(k *lock, slots int) {
	pending := w.pending()
	if pending.credit == nil {
		pending.credit = map[*lock]int{}
	}
	pending.credit[k] += slots
}

// markProposed tells the reservations that the next write records from those that are made while it is on its way.
func (w *workflow) markProposed() {
	if w.unsettled != nil {
		for _, r := range w.unsettled.reserved {
			r.proposed = true
		}
	}
}

// holders moves requests through the states of a grant: reserved, held, releasing and gone.
type holders struct {
	requests map[requestKey]*request
	changes  *changes
	rates    *rates
	locks    *lockTable
	nesting  *nesting
	waiters  *waiters
	admitter *admitter
}

// reserve grants a waiter its slots.
func (h *holders) reserve(r *request) {
	w, needs := r.workflow, r.batch.needs
	h.changes.wake(w)
	if r != w.admissionRequest {
		h.waiters.dequeue(r)
		h.occupy(r, needs, reserved)
		h.rates.reserve(needs, 1)
		closeGates(r, needs, r.Behind > 0)
		for i, n := range needs {
			if loan := min(n.weight, w.credit(n.lock)); loan > 0 {
				r.borrow(i, loan)
			}
		}
		w.pending().reserved = append(w.pending().reserved, r)
	}
	h.admitter.admit(w, admissionReserved)
}

func (r *request) borrow(need, slots int) {
	if r.borrowed == nil {
		r.borrowed = make([]int, len(r.needs))
	}
	k := r.needs[need].lock
	r.borrowed[need] = slots
	r.workflow.addCredit(k, -slots)
	k.used -= slots
}

// repay turns a reservation's loans back into credit.
func (r *request) repay() {
	for i, slots := range r.borrowed {
		k := r.needs[i].lock
		r.workflow.addCredit(k, slots)
		k.used += slots
	}
	r.borrowed = nil
}

func (h *holders) occupy(r *request, needs []need, as state) {
	r.state, r.grant = as, &grant{needs: needs}
	h.locks.use(needs, 1)
	for _, n := range needs {
		n.lock.used += n.weight
		n.lock.holders.add(r)
	}
	h.count(r, 1)
}

// vacate frees a request's slots. It must have been counted out already.
func (h *holders) vacate(r *request) {
	for _, n := range r.needs {
		n.lock.used -= n.weight
		delete(n.lock.holders, r)
		delete(n.lock.releasing, r)
		h.changes.touch(n.lock)
	}
	h.locks.use(r.needs, -1)
	h.nesting.unblock(r)
	r.grant = nil
}

// count adds a grant to its workflow and its shares, or takes it off.
func (h *holders) count(r *request, sign int) {
	r.workflow.granted += sign
	for _, n := range r.needs {
		h.locks.charge(n.lock, &r.workflow.Workflow, sign*n.weight)
	}
	h.changes.edit(r.workflow)
}

// withdraw ends a request that no stored status records as a holder.
func (h *holders) withdraw(r *request) {
	h.changes.edit(r.workflow)
	switch r.state {
	case waiting:
		h.waiters.dequeue(r)
	case reserved:
		r.repay()
		h.rates.reserve(r.needs, -1)
		h.count(r, -1)
		h.vacate(r)
		pending := r.workflow.unsettled
		pending.reserved = slices.DeleteFunc(pending.reserved, func(other *request) bool { return other == r })
	}
}

// release begins the end of a stored holding.
func (h *holders) release(r *request) {
	w := r.workflow
	r.state, r.released = releasing, h.changes.tick()
	h.count(r, -1)
	for _, n := range r.needs {
		n.lock.releasing.add(r)
		w.addCredit(n.lock, n.weight)
	}
	w.pending().releasing = append(w.pending().releasing, r)
}

// keep undoes a release. Grants that borrowed from any release of the workflow wait again.
func (h *holders) keep(r *request) {
	w := r.workflow
	h.recallLoans(w)
	h.hold(r)
	w.unsettled.releasing = slices.DeleteFunc(w.unsettled.releasing, func(other *request) bool { return other == r })
}

func (h *holders) hold(r *request) {
	r.state = held
	h.count(r, 1)
	for _, n := range r.needs {
		delete(n.lock.releasing, r)
		r.workflow.addCredit(n.lock, -n.weight)
	}
}

func (h *holders) recallLoans(w *workflow) {
	for _, r := range slices.Backward(slices.Clone(w.unsettled.reserved)) {
		if r.borrowed != nil {
			h.withdraw(r)
			h.waiters.enqueue(r)
			h.changes.wake(w)
		}
	}
}

// commit applies a write that landed.
func (h *holders) commit(w *workflow) {
	if pending := w.unsettled; pending != nil {
		pending.reserved = slices.DeleteFunc(pending.reserved, func(r *request) bool {
			r.repay()
			if r.proposed {
				r.state = held
				h.rates.stored(r.needs)
				h.changes.effects.Granted = append(h.changes.effects.Granted, r.Request)
			}
			return r.proposed
		})
		for _, r := range pending.releasing {
			h.vacate(r)
			delete(h.requests, requestKey{w, r.Node})
		}
		if len(pending.releasing) > 0 {
			w.requests = slices.DeleteFunc(w.requests, func(r *request) bool { return r.state == releasing })
		}
		w.clearReleases()
	}
	if w.admission == admissionReserved {
		w.admission = admissionStored
	}
	h.admitter.leaveIfIdle(w)
}

// rollBack applies a write that did not land. Reservations of free slots stay for the next attempt.
func (h *holders) rollBack(w *workflow) {
	pending := w.unsettled
	if pending == nil {
		return
	}
	h.recallLoans(w)
	for _, r := range pending.releasing {
		h.hold(r)
	}
	for _, r := range pending.reserved {
		r.proposed = false
	}
	w.clearReleases()
}

func (w *workflow) clearReleases() {
	w.unsettled.releasing, w.unsettled.credit = nil, nil
	if len(w.unsettled.reserved) == 0 {
		w.unsettled = nil
	}
}
