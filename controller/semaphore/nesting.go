package semaphore

import (
	"iter"
	"slices"
)

// nesting tracks waiters that are inside a holding, such as a step of a workflow that has a lock. That holding
// is pinned: it cannot end before the waiter has run. Only pins can make a wait endless.
type nesting struct {
	// knots are the locks that are pinned and that a waiter inside a holding needs.
	knots set[*lock]
	// withheld are the locks that keep free slots from a waiter inside a holding.
	withheld set[*lock]
	dead     set[*batch]
	// changed means that deadlocks must be looked for again.
	changed bool
}

func (n *nesting) classify(k *lock) {
	needed := len(k.inner) > 0
	n.knots.include(k, needed && k.pinned > 0)
	n.withheld.include(k, needed && k.used < k.slots() && (len(k.earmarks) > 0 || k.isFair()))
}

// enclosing yields the holdings that a batch is inside, innermost first.
func (l *Ledger) enclosing(b *batch) iter.Seq[*request] {
	return func(yield func(*request) bool) {
		if b.own {
			return
		}
		w, node := b.workflow, b.batchKey.parent
		for steps := len(w.requests); node != "" && steps > 0; steps-- { // Parents may form a loop.
			r := l.requests[requestKey{w, node}]
			if r == nil || r.state == releasing {
				break
			}
			if r.granted() && !yield(r) {
				return
			}
			node = r.Parent
		}
		if r := l.requests[requestKey{w, ""}]; r != nil && r.granted() {
			yield(r)
		}
	}
}

// repin works out afresh which holdings of a workflow are pinned.
func (l *Ledger) repin(w *workflow) {
	for holding := range w.pins {
		l.unpin(holding)
	}
	w.pins = nil
	if w.granted == 0 {
		return
	}
	for _, b := range w.batches {
		for holding := range l.enclosing(b) {
			if w.pins == nil {
				w.pins = map[*request][]*batch{}
			}
			w.pins[holding] = append(w.pins[holding], b)
		}
	}
	for holding := range w.pins {
		l.setPinned(holding, true)
	}
}

func (l *Ledger) unpin(holding *request) {
	if pins := holding.workflow.pins; pins[holding] != nil {
		l.setPinned(holding, false)
		delete(pins, holding)
	}
}

func (l *Ledger) setPinned(holding *request, pinned bool) {
	l.nesting.changed = true
	for _, n := range holding.needs {
		n.lock.pins.include(holding, pinned)
		if pinned {
			n.lock.pinned += n.weight
		} else {
			n.lock.pinned -= n.weight
		}
		l.nesting.classify(n.lock)
	}
	for _, b := range holding.workflow.pins[holding] {
		for _, n := range b.needs {
			n.lock.inner.include(b, pinned)
			l.nesting.classify(n.lock)
		}
	}
}

// rescue lets one waiter inside a holding take free slots that are kept for a waiter who is itself held up by
// a pin. Otherwise each could wait for the other. It reports whether it made a grant.
func (l *Ledger) rescue() bool {
	if len(l.nesting.withheld) == 0 {
		return false
	}
	var first *request
	tied := ties{}
	for k := range l.nesting.withheld {
		if !tied.lock(k) {
			continue
		}
		for b := range k.inner {
			if earlier(first, b.head) == b.head && l.mayPass(b, tied) {
				first = b.head
			}
		}
	}
	if first != nil {
		l.reserve(first)
	}
	return first != nil
}

func (l *Ledger) mayPass(b *batch, tied ties) bool {
	if b.line.obstacle.lock != nil || !l.admission.admits(b.line.gate) {
		return false
	}
	return !slices.ContainsFunc(b.needs, func(n need) bool {
		if tied.lock(n.lock) {
			return !n.lock.hasRoom(b.head, n.weight)
		}
		return n.lock.verdict(b.head, n.weight) != fits
	})
}

// ties remembers which fronts cannot be served before a pinned holding ends.
type ties map[*request]bool

// lock reports whether a lock keeps slots for such a waiter.
func (t ties) lock(k *lock) bool {
	if next := k.parked.head; k.isFair() && next != nil && k.needsPinned(k.earmarked+next.batch.line.weightOn(k)) {
		return true
	}
	return t.any(k.earmarks)
}

func (t ties) any(earmarks []earmark) bool {
	return slices.ContainsFunc(earmarks, func(e earmark) bool { return t.front(e.front) })
}

func (t ties) front(r *request) bool {
	tied, known := t[r]
	if !known {
		tied = slices.ContainsFunc(r.batch.needs, func(n need) bool {
			k, index := n.lock, n.lock.earmarkIndex(r)
			return k.earmarks[index].short && (k.needsPinned(k.earmarkedBefore(r)+n.weight) || t.any(k.earmarks[:index]))
		})
		t[r] = tied
	}
	return tied
}

func (k *lock) needsPinned(slots int) bool { return k.pinned > 0 && k.pinned+slots > k.slots() }
