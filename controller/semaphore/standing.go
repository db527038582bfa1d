package semaphore

import "slices"

// Standing returns the state of a node's request, or of the workflow's own for an empty node.
func (l *Ledger) Standing(uid, node string) Standing {
	return l.find(uid, node).standing()
}

// Standings returns a copy of a workflow's admission and of the state of each of its requests.
func (l *Ledger) Standings(uid string) Standings {
	w := l.workflows[uid]
	if w == nil {
		return Standings{}
	}
	all := Standings{Admitted: w.admission != notAdmitted}
	if len(w.requests) > 0 {
		all.ByNode = make(map[string]*Standing, len(w.requests))
	}
	var shared *Standing
	for _, r := range w.requests {
		if standing := r.standing(); shared == nil || standing != *shared {
			shared = new(standing)
		}
		all.ByNode[r.Node] = shared
		if r.state == waiting && r.isBehindRelease() {
			if all.BehindRelease == nil {
				all.BehindRelease = map[string]bool{}
			}
			all.BehindRelease[r.Node] = true
		}
	}
	return all
}

// isBehindRelease leaves out later releases, since a lock in heavy use always has one under way.
func (r *request) isBehindRelease() bool {
	for _, n := range r.batch.needs {
		for holder := range n.lock.releasing {
			if holder.workflow != r.workflow && holder.released < r.arrival {
				return true
			}
		}
	}
	return false
}

// Held returns the claims that a node has been granted, or nil.
func (l *Ledger) Held(uid, node string) []Claim {
	if r := l.find(uid, node); r != nil && r.granted() {
		return r.Claims
	}
	return nil
}

// PrepareWrite returns what a workflow's next write must record, as [Ledger.RequestsOf] does, and adds the grants
// made since the last proposal to that proposal, so that [Ledger.Settle] covers them.
func (l *Ledger) PrepareWrite(uid string) (granted, waiters []Request) {
	if w := l.workflows[uid]; w != nil {
		w.markProposed()
	}
	return l.RequestsOf(uid)
}

// Requests is the former name of [Ledger.PrepareWrite].
//
// Deprecated: It changes the ledger. Use [Ledger.PrepareWrite] before a write, and [Ledger.RequestsOf] to look.
func (l *Ledger) Requests(uid string) (granted, waiters []Request) { return l.PrepareWrite(uid) }

// RequestsOf returns what a workflow has been granted and what it waits for, in order of arrival.
func (l *Ledger) RequestsOf(uid string) (granted, waiters []Request) {
	w := l.workflows[uid]
	if w == nil {
		return nil, nil
	}
	granted = slices.Grow(granted, w.granted)
	waiters = slices.Grow(waiters, len(w.requests)-w.granted)
	for _, r := range w.requests {
		if r.granted() {
			granted = append(granted, r.Request)
		} else if r.state != releasing {
			waiters = append(waiters, r.Request)
		}
	}
	return granted, waiters
}
