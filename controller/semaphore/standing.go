package semaphore

import (
	"fmt"
	"slices"
)

// notice is what a waiter is told.
type notice struct {
	lock    *lock
	reason  Reason
	message string
}

func (n notice) busy() bool { return n.reason == ReasonBusy }

func (n notice) standing() Standing {
	standing := Standing{Reason: n.reason, Busy: n.busy(), Message: n.message}
	if n.lock != nil {
		standing.BlockedBy = n.lock.name
	}
	return standing
}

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
	all := Standings{Admitted: w.place != placeNone}
	if len(w.requests) > 0 {
		all.ByNode = make(map[string]*Standing, len(w.requests))
	}
	var shared *Standing
	for _, r := range w.requests {
		if standing := r.standing(); shared == nil || standing != *shared {
			shared = new(standing)
		}
		all.ByNode[r.Node] = shared
	}
	return all
}

func (r *request) standing() Standing {
	switch {
	case r == nil || r.state == releasing:
		return Standing{}
	case r.state == replaced:
		return Standing{Reason: ReasonReplaced, ReplacedBy: r.replacedBy.Name, Message: "Replaced by workflow " + r.replacedBy.Name}
	case r.state == waiting:
		standing := r.batch.notice.standing()
		standing.Deadlock = r.batch.deadlock
		return standing
	default:
		return Standing{Granted: true}
	}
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

func (l *Ledger) find(uid, node string) *request {
	return l.requests[requestKey{l.workflows[uid], node}]
}

// renotice updates what a batch is told, and reports whether that changed. Once told that a lock is busy,
// it hears only of trouble with a limit.
func (l *Ledger) renotice(b *batch) bool {
	if b.head == nil || b.head == b.workflow.ticket {
		return false
	}
	next := l.currentNotice(b.head)
	if next == b.notice || b.notice.busy() && (next.busy() || next.lock == nil) {
		return false
	}
	b.notice = next
	return true
}

func (l *Ledger) currentNotice(r *request) notice {
	n := r.batch.line
	if n.obstacle.lock != nil {
		return n.obstacle
	}
	for i, need := range n.needs {
		awaitsTurn := n.shareOf(i) != nil && n.front == nil && !n.hasTurn(i, r)
		if awaitsTurn || need.lock.verdict(r, need.weight) != fits {
			return need.lock.busy()
		}
	}
	switch {
	case !l.admission.admits(n.gate):
		return notice{reason: ReasonParallelism, message: MessagePostponed}
	case l.open:
		return n.needs[0].lock.busy()
	default:
		return notice{}
	}
}

// obstacleTo returns why no release could ever let these needs be met. It is zero if one could.
func obstacleTo(needs []need) notice {
	var first notice
	for _, n := range needs {
		if n.lock.limit.state == limitUnknown {
			return notice{lock: n.lock, reason: ReasonLimitPending}
		}
		if found := n.obstacle(); first.lock == nil || first.busy() && found.lock != nil && !found.busy() {
			first = found
		}
	}
	return first
}

func (n need) obstacle() notice {
	k := n.lock
	switch {
	case k.limit.state == limitBroken || k.limit.state == limitAbsent && !n.optional:
		configMap, _, _ := k.name.Source()
		reason := ReasonLimitUnreadable
		if k.limit.state == limitAbsent {
			reason = ReasonLimitMissing
		}
		return notice{lock: k, reason: reason, message: fmt.Sprintf("Waiting for %s lock. ConfigMap %s %s", k.name, configMap, k.limit.problem)}
	case k.slots() == 0:
		return k.busy()
	case n.weight > k.slots():
		return notice{lock: k, reason: ReasonWeightAboveLimit, message: fmt.Sprintf("Waiting for %s lock. It needs %d slots, but the limit is %d", k.name, n.weight, k.slots())}
	default:
		return notice{}
	}
}
