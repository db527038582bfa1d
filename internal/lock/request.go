// Package lock holds the plain data that describes locks: their names and limits, what a workflow asks of them,
// and what it is told. The ledger, the engine and the command line share it; it depends on none of them.
package lock

import (
	"slices"
	"time"
)

// Claim asks for slots of one lock.
type Claim struct {
	Lock Name
	// Weight is the number of slots, at least 1.
	Weight int
	// Optional makes a missing ConfigMap or key mean that there is no limit.
	Optional bool
}

// Request asks for all of its claims or none, for a workflow or for one of its nodes.
type Request struct {
	// Node is the ID of the node that asks. It is empty for the workflow itself.
	Node string
	// Claims is shared between requests and is never modified.
	Claims []Claim
	// Parent is the nearest enclosing node that holds locks, or empty. It cannot let go before this one has run.
	Parent string
	// Since is when the request began to wait.
	Since time.Time
	// Behind counts the workflow's steps that want the same and have not asked yet. Once this request is granted,
	// later workflows get none of its locks until the workflow has stated its demand again.
	Behind int
}

// Workflow is who asks, with all that decides its position in a queue.
type Workflow struct {
	// UID tells a workflow from an earlier one of the same name.
	UID       string
	Namespace string
	Name      string
	Priority  int32
	Created   time.Time
	// Sequence orders workflows with the same creation time, which Kubernetes gives in whole seconds.
	Sequence uint64
	// Labels is read for fair share and is never modified.
	Labels map[string]string
}

// Demand is all that a workflow holds or waits for at one moment. What it leaves out is given up.
type Demand struct {
	// Admission asks for, or keeps, admission under the controller's and the namespace's parallelism.
	// Without it, a workflow whose requests all wait is not counted there, and is admitted together with a grant.
	Admission bool
	Requests  []Request
	// Partial means that another demand follows soon, which may ask for what is behind these requests.
	Partial bool
}

// SameClaims reports whether two lists ask for the same, in any order.
func SameClaims(a, b []Claim) bool {
	if len(a) != len(b) {
		return false
	}
	if len(a) == 0 || &a[0] == &b[0] {
		return true
	}
	for i, claim := range a {
		if claim != b[i] && !slices.Contains(b, claim) {
			return false
		}
	}
	return true
}
