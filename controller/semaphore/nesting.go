package semaphore

import (
	"iter"
	"slices"
)

// nesting tracks waiters that are inside a holding, such as a step of a workflow that has a lock. That holding
// is blocked: it cannot end before the waiter has run. Only blocked holdings can make a wait endless.
type nesting struct {
	// contended are the locks that have a blocked holding and that a waiter inside a holding needs.
	contended set[*lock]
	// withheld are the locks that keep free slots from a waiter inside a holding.
	withheld set[*lock]
	dead     set[*batch]
	// changed means that deadlocks must be looked for again.
	changed bool

	requests map[requestKey]*request
	changes  *changes
}

func (ns *nesting) classify(k *lock) {
	needed := len(k.inner) > 0
	ns.contended.include(k, needed && k.blockedSlots > 0)
	ns.withheld.include(k, needed && k.used < k.slots() && (len(k.earmarks) > 0 || k.isFair()))
}

// enclosing yields the holdings that a batch is inside, innermost first.
func (ns *nesting) enclosing(b *batch) iter.Seq[*request] {
	return func(yield func(*request) bool) {
		if b.own {
			return
		}
		w, node := b.workflow, b.batchKey.parent
		for steps := len(w.requests); node != "" && steps > 0; steps-- { // Parents may form a loop.
			r := ns.requests[requestKey{w, node}]
			if r == nil || r.state == releasing {
				break
			}
			if r.granted() && !yield(r) {
				return
			}
			node = r.Parent
		}
		if r := ns.requests[requestKey{w, ""}]; r != nil && r.granted() {
			yield(r)
		}
	}
}

// refresh works out afresh which holdings of a workflow are blocked.
func (ns *nesting) refresh(w *workflow) {
	for holding := range w.nestedWaiters {
		ns.unblock(holding)
	}
	w.nestedWaiters = nil
	if w.granted == 0 {
		return
	}
	for _, b := range w.batches {
		for holding := range ns.enclosing(b) {
			if w.nestedWaiters == nil {
				w.nestedWaiters = map[*request][]*batch{}
			}
			w.nestedWaiters[holding] = append(w.nestedWaiters[holding], b)
		}
	}
	for holding := range w.nestedWaiters {
		ns.setBlocked(holding, true)
	}
}

func (ns *nesting) unblock(holding *request) {
	if nested := holding.workflow.nestedWaiters; nested[holding] != nil {
		ns.setBlocked(holding, false)
		delete(nested, holding)
	}
}

func (ns *nesting) setBlocked(holding *request, blocked bool) {
	ns.changed = true
	for _, n := range holding.needs {
		n.lock.blockedHolders.include(holding, blocked)
		if blocked {
			n.lock.blockedSlots += n.weight
		} else {
			n.lock.blockedSlots -= n.weight
		}
		ns.classify(n.lock)
	}
	for _, b := range holding.workflow.nestedWaiters[holding] {
		for _, n := range b.needs {
			n.lock.inner.include(b, blocked)
			ns.classify(n.lock)
		}
	}
}

// heldUp remembers which nominees cannot be served before a blocked holding ends.
type heldUp map[*request]bool

// lock reports whether a lock keeps slots for such a waiter.
func (t heldUp) lock(k *lock) bool {
	if next := k.parked.head; k.isFair() && next != nil && k.needsBlockedSlots(k.earmarked+next.batch.class.weightOn(k)) {
		return true
	}
	return t.any(k.earmarks)
}

func (t heldUp) any(earmarks []earmark) bool {
	return slices.ContainsFunc(earmarks, func(e earmark) bool { return t.nominee(e.nominee) })
}

func (t heldUp) nominee(r *request) bool {
	stalled, known := t[r]
	if !known {
		stalled = slices.ContainsFunc(r.batch.needs, func(n need) bool {
			k, index := n.lock, n.lock.earmarkIndex(r)
			return k.earmarks[index].short && (k.needsBlockedSlots(k.earmarkedBefore(r)+n.weight) || t.any(k.earmarks[:index]))
		})
		t[r] = stalled
	}
	return stalled
}

func (k *lock) needsBlockedSlots(slots int) bool {
	return k.blockedSlots > 0 && k.blockedSlots+slots > k.slots()
}
