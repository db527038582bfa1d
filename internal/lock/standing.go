package lock

import "time"

// MessagePostponed is what work that waits for parallelism is told. The text is Argo's.
const MessagePostponed = "Workflow processing has been postponed because too many workflows are already running"

// Reason says why a request is not granted.
type Reason string

// The reasons for which a request is not granted.
const (
	// ReasonNone is for a request that is granted, or that the ledger has not judged yet.
	ReasonNone Reason = ""
	// ReasonLimitPending means that the limit has not been read yet. The workflow is woken when it has been.
	ReasonLimitPending Reason = "LimitPending"
	// ReasonBusy means that the lock has no slot for the request. A limit of 0 counts as that too.
	ReasonBusy Reason = "Busy"
	// ReasonParallelism means that only the controller's or the namespace's parallelism stops the request.
	ReasonParallelism Reason = "Parallelism"
	// ReasonLimitMissing means that the limit's ConfigMap or key does not exist.
	ReasonLimitMissing Reason = "LimitMissing"
	// ReasonLimitUnreadable means that the limit is invalid or may not be read, and no earlier value is known.
	ReasonLimitUnreadable Reason = "LimitUnreadable"
	// ReasonWeightAboveLimit means that the request needs more slots than the lock can give at once, or in one window.
	ReasonWeightAboveLimit Reason = "WeightAboveLimit"
	// ReasonRateLimited means that the lock's rate keeps the request waiting until [Standing.NotBefore]. Only the
	// first waiters of a queue are given this reason; the others have [ReasonBusy].
	ReasonRateLimited Reason = "RateLimited"
	// ReasonReplaced means that a newer workflow has taken the request's place in the queue.
	ReasonReplaced Reason = "Replaced"
)

// Standing is the state of one request. It is zero for a request that the ledger has not been told of.
type Standing struct {
	Granted bool
	Reason  Reason
	// BlockedBy is the first lock that the request could not have. It is empty if only admission is lacking.
	BlockedBy Name
	// Busy means that BlockedBy has a readable limit and cannot grant now, which is when lock policies apply.
	Busy bool
	// Message tells the user what the request waits for. It stays the same for as long as the cause does, so that
	// a moving queue rewrites no waiter. It is empty unless the request is [Standing.Blocked].
	Message string
	// NotBefore is when a rate is expected to let the request start, in whole seconds. It goes with
	// [ReasonRateLimited], and Message gives it too.
	NotBefore time.Time
	// Deadlock names the locks of a wait that can never end, if this is one.
	Deadlock string
	// ReplacedBy names the newer workflow that takes this waiter's place, if one does.
	ReplacedBy string
}

// Blocked reports whether the ledger has found a cause for which the request cannot be granted.
func (s Standing) Blocked() bool { return s.Reason != ReasonNone && s.Reason != ReasonLimitPending }

// Standings is a copy of all that the ledger says of one workflow. The zero value is for one that it does not know.
type Standings struct {
	// Admitted means that the workflow counts under the controller's and the namespace's parallelism.
	Admitted bool
	// ByNode is keyed by node ID, which is empty for the workflow itself. Requests that stand alike share one
	// value, which is never modified.
	ByNode map[string]*Standing
	// BehindRelease has the nodes that began to wait while another workflow's release of their lock was being
	// stored, and still is. A client may have seen that lock free. Nobody is woken when this ends.
	BehindRelease map[string]bool
}

// Of returns the state of a node's request, or of the workflow's own for an empty node.
func (s Standings) Of(node string) Standing {
	if standing := s.ByNode[node]; standing != nil {
		return *standing
	}
	return Standing{}
}
