package engine

import (
	"slices"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/lockstatus"
)

const messagePostponed = semaphore.MessagePostponed

// demand gathers Plan.Demand during the walk.
type demand struct {
	requests []semaphore.Request
	// busy means that something other than a wait for a lock is under way.
	busy bool
	// incomplete means that some of the unfinished work could not be walked.
	incomplete bool
	lingering  int
	deadlock   string

	// contended means that some request is known to wait.
	contended bool
	// askedPods and askedChildren count the new requests, each of which may soon need room.
	askedPods     int64
	askedChildren map[string]int64
}

// waiter is a request that is listed only if there is still room for it when the walk is over.
type waiter struct {
	call  *call
	since time.Time
	isNew bool
}

func (d *demand) ask(request semaphore.Request) {
	d.requests = append(d.requests, request)
	d.busy = true
}

func (d *demand) note(standing Standing) {
	if d.deadlock == "" && standing.Deadlock != "" {
		d.deadlock = deadlockMessage(standing)
	}
}

func (p *pass) request(c *call, since time.Time) semaphore.Request {
	request := semaphore.Request{Node: c.id, Claims: c.locks.Claims, Since: since}
	for outer := c.boundary; outer != nil; outer = outer.boundary {
		if outer.attempt > 0 {
			outer = outer.owner
		}
		if len(outer.locks.Claims) > 0 {
			request.Parent = outer.id
			break
		}
	}
	return request
}

// askFirstTime lists a request that the ledger has not seen. While the locks seem free, no more are listed than
// could start; once one is known to wait, all are, since waiters take no room.
func (p *pass) askFirstTime(c *call, since time.Time) {
	d := &p.demand
	if !d.contended {
		if !p.hasRoom(c.boundary, d.askedPods, d.askedChildren[c.boundaryID()]) {
			return
		}
		if d.askedChildren == nil {
			d.askedChildren = map[string]int64{}
		}
		d.askedPods++
		d.askedChildren[c.boundaryID()]++
	}
	p.Memory.waiters = append(p.Memory.waiters, waiter{call: c, since: since, isNew: true})
}

func (p *pass) completeDemand() {
	d := &p.demand
	if d.incomplete || p.missedAPod() {
		p.keepStoredHolders()
	}
	p.keepForLingeringPods()
	held := len(d.requests)
	d.requests = slices.Grow(d.requests, len(p.Memory.waiters))
	for _, w := range p.Memory.waiters {
		if p.hasRoom(w.call.boundary, 0, 0) {
			d.requests = append(d.requests, p.request(w.call, w.since))
			// The place is kept until the answer is known, or a free lock would cost it.
			d.busy = d.busy || w.isNew
		}
	}
	clear(p.Memory.waiters)
	onlyWaits := len(d.requests) > held
	running := p.wf.Status.Phase == v1alpha1.WorkflowRunning
	p.plan.Demand = semaphore.Demand{Requests: d.requests, Admission: d.busy || running && !onlyWaits}
}

func (p *pass) missedAPod() bool {
	for id, pod := range p.Pods {
		if node := p.node(id); node != nil && !node.Phase.Finished() && !p.walkedPods[id] && !pod.Stopped() {
			return true
		}
	}
	return false
}

// keepStoredHolders holds on to the locks of the unfinished work that the walk has not reached.
func (p *pass) keepStoredHolders() {
	listed := map[string]bool{}
	for _, request := range p.demand.requests {
		listed[request.Node] = true
	}
	for _, held := range lockstatus.Read(p.Workflow).Held {
		if node := p.node(held.Node); !listed[held.Node] && (held.Node == "" || node != nil && !node.Phase.Finished()) {
			p.demand.ask(held)
		}
	}
}

// keepForLingeringPods holds on to the locks that a pod runs under after its step has finished.
func (p *pass) keepForLingeringPods() {
	var stored map[string]semaphore.Request
	for id, pod := range p.Pods {
		if node := p.node(id); node == nil || !node.Phase.Finished() || pod.Stopped() {
			continue
		}
		if stored == nil {
			stored = map[string]semaphore.Request{}
			for _, held := range lockstatus.Read(p.Workflow).Held {
				stored[held.Node] = held
			}
			for _, request := range p.demand.requests {
				delete(stored, request.Node)
			}
		}
		for _, held := range lockstatus.HeldAround(p.wf, id, func(node string) []semaphore.Claim { return stored[node].Claims }) {
			p.demand.ask(stored[held.Node])
			delete(stored, held.Node)
		}
	}
}
