// Package admission works out which locks a workflow wants and holds, and whether its parallelism leaves room. The
// walk tells it of each node that it passes, and the result is the plan's demand. It writes no node and no message.
package admission

import (
	"slices"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/internal/lock"
	"sluice.dev/sluice/internal/lockspec"
	"sluice.dev/sluice/internal/lockstatus"
)

// Admission gathers the demand of one pass.
type Admission struct {
	// Deferred lists the steps outside the windows. The walk adds those that it skips.
	Deferred []Backlog

	state   *pass.State
	windows map[Queue]*window

	requests []lock.Request
	// waiters are listed only if there is still room for them when the walk is over.
	waiters []waiter
	// working holds the unfinished leaves that the walk has reached.
	working map[string]bool

	// busy means that something other than a wait for a lock is under way.
	busy bool
	// incomplete means that some of the unfinished work could not be walked.
	incomplete bool
	// contended means that some request is known to wait.
	contended bool
	// crowded means that some step has found no room under parallelism.
	crowded bool
	// frozen is above zero within a node that has begun and lacks its lock.
	frozen   int
	repeated int
	deadlock string

	// newPods and newChildren count the new requests, each of which may soon need room.
	newPods     int64
	newChildren map[string]int64
}

type waiter struct {
	call  *scope.Call
	since time.Time
	isNew bool
}

// New returns an admission that wants nothing yet.
func New(state *pass.State) *Admission {
	return &Admission{state: state, windows: map[Queue]*window{}, working: map[string]bool{}, newChildren: map[string]int64{}}
}

// RequestOf returns what a call asks for.
func RequestOf(c *scope.Call, since time.Time) lock.Request {
	return lock.Request{Node: c.ID, Claims: c.Locks.Claims, Parent: holderAround(c), Since: since}
}

// holderAround returns the ID of the nearest call around another that takes locks, or nothing.
func holderAround(c *scope.Call) string {
	for outer := c.Boundary; outer != nil; outer = outer.Boundary {
		if outer = outer.Whole(); len(outer.Locks.Claims) > 0 {
			return outer.ID
		}
	}
	return ""
}

// HasRoom applies spec.parallelism, and the parallelism of a steps or DAG call, which may be nil.
func (a *Admission) HasRoom(boundary *scope.Call) bool {
	room := a.hasRoomBeside(boundary, 0, 0)
	if !room {
		a.crowded = true
		a.state.Stir()
	}
	return room
}

// Crowded reports whether parallelism has held back a step.
func (a *Admission) Crowded() bool { return a.crowded }

// hasRoomBeside is HasRoom with some places spoken for already.
func (a *Admission) hasRoomBeside(boundary *scope.Call, pods, children int64) bool {
	if limit := a.state.Spec.Parallelism; limit != nil && *limit > 0 && a.state.Nodes.ActivePods()+pods >= *limit {
		return false
	}
	if boundary == nil {
		return true
	}
	limit := boundary.Def.Parallelism
	return limit == nil || *limit <= 0 || a.state.Nodes.ActiveChildren(boundary.ID)+children < *limit
}

// Hold lists a request of work that is under way.
func (a *Admission) Hold(request lock.Request) {
	a.requests = append(a.requests, request)
	a.busy = true
	a.state.Stir()
}

// Repeat keeps asking, for one more pass, for a node that has finished on the strength of its standing. If this
// plan is dropped, the next pass must find the same standing to reach the same end.
func (a *Admission) Repeat(request lock.Request) {
	a.requests = append(a.requests, request)
	a.repeated++
	a.state.WakeAt(a.state.Now)
}

// Repeated counts the calls of Repeat so far.
func (a *Admission) Repeated() int { return a.repeated }

// Ask lists a request that the ledger has not seen. While the locks seem free, no more are listed than could start;
// once one is known to wait, all are, since waiters take no room.
func (a *Admission) Ask(c *scope.Call, since time.Time) {
	a.state.Stir()
	a.windowOf(c).waiting++
	if !a.contended {
		if !a.hasRoomBeside(c.Boundary, a.newPods, a.newChildren[c.BoundaryID()]) {
			return
		}
		a.newPods++
		a.newChildren[c.BoundaryID()]++
	}
	a.waiters = append(a.waiters, waiter{call: c, since: since, isNew: true})
}

// Wait lists a node's request that the ledger cannot grant yet.
func (a *Admission) Wait(c *scope.Call, standing lock.Standing, since time.Time) {
	a.state.Stir()
	a.windowOf(c).waiting++
	a.contended = true
	a.waiters = append(a.waiters, waiter{call: c, since: since})
	a.applyPolicy(c.ID, c.Locks.Policy, standing, since)
}

// WaitAsWorkflow lists the wait of a workflow that has not begun. One that waits for its locks asks for no place
// under parallelism: it gets that with the grant.
func (a *Admission) WaitAsWorkflow(locks lockspec.Spec, standing lock.Standing, since time.Time) {
	if a.busy = len(locks.Claims) == 0; !a.busy {
		a.requests = append(a.requests, lock.Request{Claims: locks.Claims, Since: since})
		a.applyPolicy("", locks.Policy, standing, since)
	}
}

func (a *Admission) applyPolicy(node string, policy lockspec.Policy, standing lock.Standing, since time.Time) {
	a.noteDeadlock(standing)
	if policy.Timeout > 0 {
		a.state.WakeAt(since.Add(policy.Timeout))
	}
	if standing.Busy && (policy.WhenBusy == lockspec.ReplaceWaiting || policy.WhenBusy == lockspec.Replace) {
		a.state.Plan.Replace = append(a.state.Plan.Replace, pass.Replacement{Node: node, Holders: policy.WhenBusy == lockspec.Replace})
	}
}

// TimedOut reports whether a request has waited for longer than its policy allows.
func (a *Admission) TimedOut(policy lockspec.Policy, standing lock.Standing, since time.Time) bool {
	return policy.Timeout > 0 && !standing.Granted && a.state.Reached(since.Add(policy.Timeout))
}

// Freeze begins a part of the walk that lacks its lock, as after `argo retry`. What runs in it goes on, but nothing
// new starts until thaw is called.
func (a *Admission) Freeze(standing lock.Standing) (thaw func()) {
	a.noteDeadlock(standing)
	a.state.Stir()
	a.frozen++
	return func() { a.frozen-- }
}

// MayStart reports whether the walk is in a part where something may be started.
func (a *Admission) MayStart() bool { return a.frozen == 0 && !a.state.Suspended() }

// Listed counts the requests so far.
func (a *Admission) Listed() int { return len(a.requests) + len(a.waiters) }

func (a *Admission) noteDeadlock(standing lock.Standing) {
	if a.deadlock == "" {
		a.deadlock = standing.Deadlock
	}
}

// Deadlock names the locks of a wait that can never end, if the walk has met one.
func (a *Admission) Deadlock() string { return a.deadlock }

// Working notes that the node with this ID is under way, so the workflow keeps its place under parallelism.
func (a *Admission) Working(id string) {
	a.busy, a.working[id] = true, true
	a.state.Stir()
}

// Incomplete notes that some unfinished work was not walked, so that it keeps the locks that it has.
func (a *Admission) Incomplete() {
	a.busy, a.incomplete = true, true
	a.state.Stir()
}

// Demand ends the walk. Unreleased lists the nodes whose resources are still in use. Each keeps the locks that it
// runs under, even if it has finished or the walk has not reached it.
func (a *Admission) Demand(unreleased []string) lock.Demand {
	unreleased = slices.DeleteFunc(unreleased, func(id string) bool { return a.working[id] && !a.state.Nodes.Get(id).Phase.Finished() })
	var stored lockstatus.State
	if a.incomplete || len(unreleased) > 0 {
		stored = lockstatus.Read(a.state.Workflow)
		a.keepHolders(stored.Held, unreleased)
	}
	held := len(a.requests)
	a.requests = slices.Grow(a.requests, len(a.waiters))
	a.listWaiters()
	if a.incomplete && a.state.Work.Partial() {
		a.keepWaiters(stored.Waiting)
	}
	nestInDaemons(a.state.Nodes, a.requests)
	onlyWaits, running := len(a.requests) > held, a.state.Next.Status.Phase == v1alpha1.WorkflowRunning
	return lock.Demand{Requests: a.requests, Admission: a.busy || running && !onlyWaits, Partial: a.state.Work.Yields()}
}

func (a *Admission) unlisted(requests []lock.Request) map[string]lock.Request {
	byNode := make(map[string]lock.Request, len(requests))
	for _, request := range requests {
		byNode[request.Node] = request
	}
	for _, request := range a.requests {
		delete(byNode, request.Node)
	}
	return byNode
}

func (a *Admission) keepHolders(held []lock.Request, unreleased []string) {
	unlisted, inUse := a.unlisted(held), map[string]bool{}
	for _, id := range unreleased {
		for _, around := range lockstatus.HeldAround(a.state.Workflow, id, func(node string) []lock.Claim { return unlisted[node].Claims }) {
			inUse[around.Node] = true
		}
	}
	for _, request := range held {
		node := a.state.Nodes.Get(request.Node)
		unfinished := request.Node == "" || node != nil && !node.Phase.Finished()
		if _, missing := unlisted[request.Node]; missing && (inUse[request.Node] || a.incomplete && unfinished) {
			a.Hold(request)
		}
	}
}

// keepWaiters keeps the places of those that a pass which yields has not got to.
func (a *Admission) keepWaiters(waiting []lock.Request) {
	unlisted := a.unlisted(waiting)
	for _, request := range waiting {
		_, missing := unlisted[request.Node]
		if node := a.state.Nodes.Get(request.Node); missing && node != nil && nodes.IsWaiter(node) {
			a.requests = append(a.requests, request)
		}
	}
}
