package semaphore

import "slices"

// gateProposals is for how many partial proposals without a grant a gate stays, so that a workflow which never gets to its steps
// holds nobody up.
const gateProposals = 8

// gate keeps a lock's slots from later waiters, while a workflow has steps that would come first and are not asking:
// those behind its last granted request, and those that a partial demand leaves out before their grant is stored.
type gate struct {
	lock *lock
	last *request
	// proposal is the workflow's count of them at its latest grant.
	proposal uint32
}

// closeGates is for a request that has been granted. More means that its workflow is going to ask for more. Any grant
// shows that it is getting there.
func closeGates(r *request, needs []need, more bool) {
	w := r.workflow
	for _, n := range needs {
		if i := slices.IndexFunc(w.gates, func(g *gate) bool { return g.lock == n.lock }); i >= 0 {
			w.gates[i].proposal = w.proposal
		} else if more {
			g := &gate{n.lock, r, w.proposal}
			n.lock.gates, w.gates = append(n.lock.gates, g), append(w.gates, g)
		}
	}
}

// openGates is for a workflow that is about to state what it wants.
func (ch *changes) openGates(w *workflow, partial bool) {
	w.gates = slices.DeleteFunc(w.gates, func(g *gate) bool {
		if partial && w.proposal-g.proposal <= gateProposals {
			return false
		}
		g.lock.gates = slices.DeleteFunc(g.lock.gates, func(other *gate) bool { return other == g })
		ch.touch(g.lock)
		return true
	})
}

// gatedFor reports whether a gate stops a waiter. Fair and shared locks have an order of their own.
func (k *lock) gatedFor(r *request) bool {
	return len(k.gates) > 0 && !k.isFair() && !k.limit.shared &&
		slices.ContainsFunc(k.gates, func(g *gate) bool { return g.last.workflow != r.workflow && compareRank(g.last, r) < 0 })
}
