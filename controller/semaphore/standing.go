package semaphore

import (
	"fmt"
	"slices"
)

// MessagePostponed is what work that waits for parallelism is told. The text is Argo's.
const MessagePostponed = "Workflow processing has been postponed because too many workflows are already running"

// Standing is the state of one request. It is zero for a request that the ledger has not been told of.
type Standing struct {
	Granted bool
	// BlockedBy is the first lock that the request could not have. It is empty if only a place is lacking.
	BlockedBy Name
	// Busy means that BlockedBy has a readable limit and no room, which is when lock policies apply.
	Busy bool
	// Message tells the user what the request waits for. It does not follow the queue's moves, so that a waiter
	// is written once. It is empty while a limit is not known yet.
	Message string
	// Deadlock names the locks of a wait that can never end, if this is one.
	Deadlock string
	// ReplacedBy names the newer workflow that takes this waiter's place, if one does.
	ReplacedBy string
}

// notice is what a waiter is told.
type notice struct {
	lock    *lock
	busy    bool
	message string
}

func (n notice) standing() Standing {
	standing := Standing{Busy: n.busy, Message: n.message}
	if n.lock != nil {
		standing.BlockedBy = n.lock.name
	}
	return standing
}

// Standing returns the state of a node's request, or of the workflow's own for an empty node.
func (l *Ledger) Standing(uid, node string) Standing {
	r := l.find(uid, node)
	switch {
	case r == nil || r.state == releasing:
		return Standing{}
	case r.state == replaced:
		return Standing{ReplacedBy: r.replacedBy.Name, Message: "Replaced by workflow " + r.replacedBy.Name}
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

// Requests returns what a workflow's next write must record, in order of arrival. A grant that was made
// since the last proposal becomes part of that proposal.
func (l *Ledger) Requests(uid string) (granted, waiters []Request) {
	w := l.workflows[uid]
	if w == nil {
		return nil, nil
	}
	w.markProposed()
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
	if next == b.notice || b.notice.busy && (next.busy || next.lock == nil) {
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
		return notice{message: MessagePostponed}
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
			return notice{lock: n.lock}
		}
		if found := n.obstacle(); first.lock == nil || first.busy && found.lock != nil && !found.busy {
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
		return notice{lock: k, message: fmt.Sprintf("Waiting for %s lock. ConfigMap %s %s", k.name, configMap, k.limit.problem)}
	case k.slots() == 0:
		return k.busy()
	case n.weight > k.slots():
		return notice{lock: k, message: fmt.Sprintf("Waiting for %s lock. It needs %d slots, but the limit is %d", k.name, n.weight, k.slots())}
	default:
		return notice{}
	}
}
