// Package lockview works out who holds and who awaits each lock, and why each workflow waits. The commands and the
// page all show its [Snapshot].
//
// It rebuilds a ledger from the stored objects, as the controller does when it starts, so the order and the causes
// come from the controller's own code. It does no I/O and is given the time.
package lockview

import (
	"iter"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/internal/lock"
)

// Report is the state of some locks.
type Report struct {
	Locks []*Lock `json:"locks"`
	// Partial means that holders or waiters may be missing. Notes says why.
	Partial bool     `json:"partial"`
	Notes   []string `json:"notes,omitempty"`
	// Hidden is those of the notes that tell of whole namespaces or resources which could not be read.
	Hidden []string `json:"-"`
}

// Lock is one semaphore or mutex.
type Lock struct {
	Name lock.Name `json:"name"`
	// InstanceID is that of the controller that keeps this count.
	InstanceID string `json:"instanceID,omitempty"`
	// Shared means that all controllers of one database count together. Unseen says why only this one's users are listed.
	Shared bool   `json:"shared,omitempty"`
	Unseen string `json:"unseen,omitempty"`
	// Limit is the one in force. It is nil if none is known.
	Limit *int `json:"limit"`
	// Problem says why Limit is nil, or is not what the ConfigMap says.
	Problem string `json:"problem,omitempty"`
	// ReopensTo is the limit from before the lock was closed, if that was recorded.
	ReopensTo *int   `json:"reopensTo,omitempty"`
	FairShare string `json:"fairShare,omitempty"`
	Rate      string `json:"rate,omitempty"`
	// RateUsed is the slots granted within the rate's window. It is nil if that is not known.
	RateUsed *int     `json:"rateUsed,omitempty"`
	Used     int      `json:"used"`
	Holders  []Holder `json:"holders"`
	// Waiters is in the order in which they are served.
	Waiters []Waiter `json:"waiters"`
	// Behind counts the steps of large workflows that join the queue as it moves.
	Behind int `json:"behind,omitempty"`
	// PassedOver are those that want the lock but are not in its queue for now, such as suspended workflows.
	PassedOver []Waiter `json:"passedOver,omitempty"`
	// Deadlock means that some of the waiters can never be served.
	Deadlock bool `json:"deadlock,omitempty"`
	// WaitingSince is when the longest wait began.
	WaitingSince time.Time `json:"waitingSince,omitzero"`
}

// Waiting counts all that wait, listed or not.
func (l *Lock) Waiting() int { return len(l.Waiters) + l.Behind }

// Closed reports whether the limit is 0.
func (l *Lock) Closed() bool { return l.Limit != nil && *l.Limit == 0 }

// Kind says in words what sort of lock it is.
func (l *Lock) Kind() string {
	kind := "semaphore"
	if l.Name.IsMutex() {
		kind = "mutex"
	}
	switch {
	case l.Name.InDatabase():
		return "database " + kind
	case l.Shared:
		return "shared " + kind
	}
	return kind
}

func (l *Lock) noteWait(waiter Waiter) {
	l.Deadlock = l.Deadlock || waiter.Deadlock
	if !waiter.Since.IsZero() && (l.WaitingSince.IsZero() || waiter.Since.Before(l.WaitingSince)) {
		l.WaitingSince = waiter.Since
	}
}

// NextGrant returns when the rate lets the first waiter start. It is zero unless that is what the waiter lacks.
func (l *Lock) NextGrant() time.Time {
	if len(l.Waiters) == 0 || l.Waiters[0].Reason != ReasonRateLimited || l.Waiters[0].BlockedBy() != l.Name {
		return time.Time{}
	}
	return l.Waiters[0].NotBefore
}

// User is a workflow, or one of its steps, that takes slots.
type User struct {
	Namespace string `json:"namespace"`
	Workflow  string `json:"workflow"`
	NodeID    string `json:"nodeID,omitempty"`
	Step      string `json:"step,omitempty"`
	Slots     int    `json:"slots"`
	Priority  int32  `json:"priority"`
	Share     string `json:"share,omitempty"`
	// Since is when it began to hold, or to wait. It is zero if that is not known.
	Since time.Time `json:"since,omitzero"`
	// Controller is set for one that is known only from the database, and may be in another cluster.
	Controller string `json:"controller,omitempty"`

	created time.Time
}

// Holder is a user that has its slots.
type Holder struct {
	User

	// Orphaned means that the workflow has ended or is deleted, and a pod of it has yet to stop.
	Orphaned bool `json:"orphaned,omitempty"`
	// Silent means that its controller has stopped sending heartbeats, and so will not release it.
	Silent bool `json:"silent,omitempty"`
}

// Waiter is a user that does not have its slots yet.
type Waiter struct {
	User

	Reason Reason `json:"reason"`
	// WaitsFor is a lock's name, or "parallelism". It is empty if neither stops the waiter.
	WaitsFor string `json:"waitsFor,omitempty"`
	// NotBefore is the earliest time at which a rate lets it start.
	NotBefore time.Time `json:"notBefore,omitzero"`
	Deadlock  bool      `json:"deadlock,omitempty"`
	// Message is the one in the workflow's status.
	Message string `json:"message,omitempty"`
}

const waitsForParallelism = "parallelism"

// BlockedBy returns the lock that stops the waiter, if one does.
func (w Waiter) BlockedBy() lock.Name {
	if w.WaitsFor == waitsForParallelism {
		return ""
	}
	return lock.Name(w.WaitsFor)
}

// Filter chooses locks. Its empty fields choose all.
type Filter struct {
	// Namespace keeps the locks that live in it or that its workflows use.
	Namespace string
	// Name is a lock's full name, a mutex's name, a semaphore's ConfigMap, key or "<ConfigMap>/<key>", or the
	// name of a workflow that uses the lock.
	Name string
}

func (f Filter) matches(l *Lock) bool {
	inNamespace := func(u User) bool { return f.Namespace == "" || u.Namespace == f.Namespace }
	configMap, key, _ := l.Name.Source()
	_, inItsNamespace, _ := strings.Cut(string(l.Name), "/")
	if !slices.Contains([]string{"", string(l.Name), inItsNamespace, l.Name.Short(), configMap.Name, key}, f.Name) {
		return l.usedBy(func(u User) bool { return u.Workflow == f.Name && inNamespace(u) })
	}
	return f.Namespace == "" || l.Name.Namespace() == f.Namespace || l.usedBy(inNamespace)
}

func (l *Lock) usedBy(matches func(User) bool) bool {
	for user := range l.users() {
		if matches(user) {
			return true
		}
	}
	return false
}

func (l *Lock) users() iter.Seq[User] {
	return func(yield func(User) bool) {
		ends := func(w Waiter) bool { return !yield(w.User) }
		_ = slices.ContainsFunc(l.Holders, func(h Holder) bool { return !yield(h.User) }) ||
			slices.ContainsFunc(l.Waiters, ends) || slices.ContainsFunc(l.PassedOver, ends)
	}
}
