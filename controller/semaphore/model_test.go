package semaphore_test

import (
	"cmp"
	"maps"
	"slices"

	"sluice.dev/sluice/controller/semaphore"
)

// model is the ledger's rules without nesting and fair share, written as plainly as they can be:
// after every change it sorts all waiters and walks them from the top.
type model struct {
	open                 bool
	clock                int
	workflows            map[string]*modelWorkflow
	slots                func(semaphore.Claim) int
	rates                *rateWorld
	global, perNamespace int
	overrides            map[string]int
}

type modelWorkflow struct {
	semaphore.Workflow

	arrival                           int
	requests                          map[string]*modelRequest
	admitted, placeStored, wantsPlace bool
}

type modelRequest struct {
	workflow *modelWorkflow
	claims   []semaphore.Claim
	arrival  int
	state    string
	proposed bool
	borrowed map[semaphore.Name]int
}

func (r *modelRequest) granted() bool { return r.state == "reserved" || r.state == "held" }

func (r *modelRequest) waitAgain() { r.state, r.proposed, r.borrowed = "waiting", false, nil }

func (m *model) workflow(identity semaphore.Workflow) *modelWorkflow {
	if m.workflows[identity.UID] == nil {
		m.clock++
		m.workflows[identity.UID] = &modelWorkflow{arrival: m.clock, requests: map[string]*modelRequest{}}
	}
	m.workflows[identity.UID].Workflow = identity
	return m.workflows[identity.UID]
}

func (m *model) add(w *modelWorkflow, asked semaphore.Request, state string) {
	m.clock++
	w.requests[asked.Node] = &modelRequest{workflow: w, claims: asked.Claims, arrival: m.clock, state: state}
}

func (m *model) restore(identity semaphore.Workflow, stored record) {
	w := m.workflow(identity)
	for _, asked := range stored.held {
		m.add(w, asked, "held")
	}
	for _, asked := range stored.waiting {
		m.add(w, asked, "waiting")
	}
	w.admitted, w.placeStored, w.wantsPlace = stored.admitted, stored.admitted, stored.admitted || len(w.requests) == 0
}

func (m *model) propose(identity semaphore.Workflow, demand semaphore.Demand) {
	w := m.workflow(identity)
	listed := map[string]bool{}
	for _, asked := range demand.Requests {
		listed[asked.Node] = true
		switch r := w.requests[asked.Node]; {
		case r == nil:
			m.add(w, asked, "waiting")
		case r.state == "releasing":
			w.recallLoans()
			r.state = "held"
		case r.state != "held" && !semaphore.SameClaims(r.claims, asked.Claims):
			r.waitAgain()
			r.claims = asked.Claims
		}
	}
	for node, r := range w.requests {
		if !listed[node] && (r.state == "held" || r.state == "releasing") {
			r.state = "releasing"
		} else if !listed[node] {
			delete(w.requests, node)
		}
	}
	w.wantsPlace = demand.Admission
	m.decide()
	if !w.placeStored {
		w.leaveIfIdle()
		m.decide()
	}
	for _, r := range w.requests {
		r.proposed = r.state == "reserved"
	}
}

func (m *model) settle(uid string, stored bool) {
	w := m.workflows[uid]
	if w == nil {
		return
	}
	if !stored {
		w.recallLoans()
	}
	for node, r := range w.requests {
		switch {
		case r.state == "releasing" && stored:
			delete(w.requests, node)
		case r.state == "reserved" && r.proposed && stored:
			r.state = "held"
			m.rates.add(m.rates.counted, r.claims)
		case r.state == "releasing":
			r.state = "held"
		}
		r.proposed, r.borrowed = false, nil
	}
	if stored {
		w.placeStored = w.admitted
		w.leaveIfIdle()
	}
	m.decide()
}

func (w *modelWorkflow) recallLoans() {
	for _, r := range w.requests {
		if len(r.borrowed) > 0 {
			r.waitAgain()
		}
	}
}

func (w *modelWorkflow) leaveIfIdle() {
	for _, r := range w.requests {
		if r.state != "waiting" {
			return
		}
	}
	if !w.wantsPlace {
		w.admitted, w.placeStored = false, false
	}
}

// used returns the slots of a lock that are taken, and those of them that one workflow could borrow.
func (m *model) used(lock semaphore.Name, by *modelWorkflow) (used, credit int) {
	for _, w := range m.workflows {
		for _, r := range w.requests {
			if r.state != "waiting" {
				used += weight(r.claims, lock) - r.borrowed[lock]
			}
			if w == by && r.state == "releasing" {
				credit += weight(r.claims, lock)
			} else if w == by {
				credit -= r.borrowed[lock]
			}
		}
	}
	return used, credit
}

func (m *model) rateRoom(lock semaphore.Name) int {
	room := m.rates.of(lock) - m.rates.inWindow(m.rates.counted, lock)
	for _, w := range m.workflows {
		for _, r := range w.requests {
			if r.state == "reserved" {
				room -= weight(r.claims, lock)
			}
		}
	}
	return room
}

func (m *model) hasPlaceFor(w *modelWorkflow) bool {
	all, own := 0, 0
	for _, other := range m.workflows {
		if other.admitted {
			all++
			if other.Namespace == w.Namespace {
				own++
			}
		}
	}
	limit, overridden := m.overrides[w.Namespace]
	if !overridden {
		limit = m.perNamespace
	}
	return w.admitted || (m.global == 0 || all < m.global) && (limit == 0 || own < limit)
}

func (m *model) waiters() []*modelRequest {
	var all []*modelRequest
	for _, w := range m.workflows {
		if w.wantsPlace && !w.admitted {
			all = append(all, &modelRequest{workflow: w})
		}
		for _, r := range w.requests {
			if r.state == "waiting" {
				all = append(all, r)
			}
		}
	}
	slices.SortFunc(all, func(a, b *modelRequest) int {
		x, y := a.workflow, b.workflow
		return cmp.Or(cmp.Compare(y.Priority, x.Priority), x.Created.Compare(y.Created), x.arrival-y.arrival, a.arrival-b.arrival)
	})
	return all
}

func (m *model) decide() {
	for m.open {
		r := m.next()
		if r == nil {
			break
		}
		borrowed := map[semaphore.Name]int{}
		for _, claim := range r.claims {
			if _, credit := m.used(claim.Lock, r.workflow); credit > 0 {
				borrowed[claim.Lock] = min(credit, claim.Weight)
			}
		}
		r.state, r.borrowed, r.workflow.admitted = "reserved", borrowed, true
	}
	maps.DeleteFunc(m.workflows, func(_ string, w *modelWorkflow) bool {
		return len(w.requests) == 0 && !w.admitted && !w.wantsPlace
	})
}

// next returns the first waiter that can be granted.
func (m *model) next() *modelRequest {
	earmarked, closed := map[semaphore.Name]int{}, map[semaphore.Name]bool{}
	for _, r := range m.waiters() {
		stopped := slices.ContainsFunc(r.claims, func(c semaphore.Claim) bool {
			return closed[c.Lock] || c.Weight > min(m.slots(c), m.rates.of(c.Lock))
		})
		if stopped || !m.hasPlaceFor(r.workflow) {
			continue
		}
		blocked := false
		for _, claim := range r.claims {
			used, credit := m.used(claim.Lock, r.workflow)
			if earmarked[claim.Lock] += claim.Weight; earmarked[claim.Lock] > min(m.slots(claim)-used+credit, m.rateRoom(claim.Lock)) {
				closed[claim.Lock], blocked = true, true
			}
		}
		if !blocked {
			return r
		}
	}
	return nil
}

func weight(claims []semaphore.Claim, lock semaphore.Name) int {
	for _, claim := range claims {
		if claim.Lock == lock {
			return claim.Weight
		}
	}
	return 0
}
