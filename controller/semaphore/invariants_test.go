package semaphore_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice.dev/sluice/controller/semaphore"
)

func (w *world) require(ok bool, format string, args ...any) {
	if !ok {
		w.t.Helper()
		w.t.Fatalf("%s\nlocks: %+v\n%s\nRepeat it with -run '%s' -ledger.seed %d -ledger.runs 1",
			strings.Join(w.log, "\n"), w.ledger.Locks(), fmt.Sprintf(format, args...), w.t.Name(), w.seed)
	}
}

// view is all that one workflow can learn from the ledger.
type view struct {
	admitted  bool
	standings map[string]semaphore.Standing
}

func (w *world) views() map[*client]view {
	views := make(map[*client]view, len(w.clients))
	for _, c := range w.clients {
		v := view{admitted: w.ledger.Admitted(c.UID), standings: map[string]semaphore.Standing{}}
		for _, r := range c.demand.Requests {
			v.standings[r.Node] = w.ledger.Standing(c.UID, r.Node)
		}
		views[c] = v
	}
	return views
}

// call makes one change, for a workflow or for none, and checks all that must hold after it.
func (w *world) call(actor *client, name string, change func() semaphore.Effects) {
	w.log = append(w.log, name)
	before := w.views()
	effects := change()
	w.follow(effects)
	woken := map[string]bool{}
	for _, ref := range effects.Wake {
		w.require(!woken[ref.UID], "%s is woken twice", ref.UID)
		woken[ref.UID] = true
	}
	for c, now := range w.views() {
		news := now.admitted && !before[c].admitted
		for node, standing := range now.standings {
			was, listed := before[c].standings[node]
			if !listed && strings.HasPrefix(name, "settle") {
				continue // A holding whose release failed is no news to the stored workflow.
			}
			news = news || standing != was
			if standing.Granted && !was.Granted && !holds(c.stored, node) {
				w.checkGrant(c, node)
			}
		}
		if woken[c.UID] != news {
			w.require(!news, "%s is not told: %v became %v", c.UID, before[c], now)
			w.require(c == actor, "%s is woken for nothing", c.UID)
		}
		delete(woken, c.UID)
	}
	w.require(len(woken) == 0, "workflows that are gone are woken: %v", woken)
	if w.model.open {
		w.checkState()
	}
}

func holds(stored *record, node string) bool {
	return stored != nil && slices.ContainsFunc(stored.held, func(r semaphore.Request) bool { return r.Node == node })
}

func (w *world) follow(effects semaphore.Effects) {
	for _, configMap := range effects.Watch {
		w.require(!w.watched[configMap.Name], "%s is watched twice", configMap)
		w.watched[configMap.Name] = true
	}
	for _, configMap := range effects.Unwatch {
		w.require(w.watched[configMap.Name], "%s was not watched", configMap)
		delete(w.watched, configMap.Name)
		delete(w.known, configMap.Name)
		w.rates.unwatch(configMap.Name)
	}
}

// taken returns the slots of a lock that are granted, as the workflows see it.
func (w *world) taken(lock semaphore.Name) int {
	slots := 0
	for _, c := range w.clients {
		for _, r := range c.demand.Requests {
			slots += weight(w.ledger.Held(c.UID, r.Node), lock)
		}
	}
	return slots
}

func (w *world) checkGrant(c *client, node string) {
	w.require(w.ledger.Admitted(c.UID), "%s/%s is granted without admission", c.UID, node)
	for _, claim := range w.ledger.Held(c.UID, node) {
		w.require(w.taken(claim.Lock) <= w.slots(claim), "granting %s/%s passes the limit of %s", c.UID, node, claim.Lock)
		w.checkRate(claim.Lock)
	}
}

func (w *world) checkState() {
	locks := w.ledger.Locks()
	for _, lock := range locks {
		w.checkCrashSafety(lock)
		w.checkNoIdleSlot(lock)
	}
	w.checkDeadlocks()
	if !w.fair && !w.nested {
		w.checkModel(locks)
	}
}

// checkCrashSafety has the ledger count every slot that a status may record, whichever writes land.
func (w *world) checkCrashSafety(lock semaphore.Lock) {
	recorded := func(status *record) (slots int) {
		if status != nil {
			for _, r := range status.held {
				slots += weight(r.Claims, lock.Lock)
			}
		}
		return slots
	}
	worst := 0
	for _, c := range w.clients {
		worst += max(recorded(c.stored), recorded(c.inFlight))
	}
	w.require(worst <= lock.Held, "statuses may record %d slots of %s, but the ledger counts %d", worst, lock.Lock, lock.Held)
}

// checkNoIdleSlot has a waiter for one lock alone wait only if the others who wait could use the free slots.
func (w *world) checkNoIdleSlot(lock semaphore.Lock) {
	wanted := 0
	for _, waiter := range lock.Waiters {
		wanted += waiter.Weight
	}
	for _, c := range w.clients {
		for _, r := range c.demand.Requests {
			if len(r.Claims) > 1 || r.Claims[0].Lock != lock.Lock || !w.ledger.Admitted(c.UID) {
				continue
			}
			free := w.slots(r.Claims[0]) - lock.Held
			if lock.Rate.Slots > 0 {
				free = min(free, lock.Rate.Slots-lock.RateUsed)
			}
			w.require(w.ledger.Standing(c.UID, r.Node).Granted || wanted > free, "%s/%s waits while %s is idle", c.UID, r.Node, lock.Lock)
		}
	}
}

func (w *world) checkModel(locks []semaphore.Lock) {
	for _, c := range w.clients {
		modelled := w.model.workflows[c.UID]
		w.require(w.ledger.Admitted(c.UID) == (modelled != nil && modelled.admitted), "the model disagrees on admitting %s", c.UID)
		for _, r := range c.demand.Requests {
			want := modelled.requests[r.Node].granted()
			w.require(w.ledger.Standing(c.UID, r.Node).Granted == want, "the model has granted=%t for %s/%s", want, c.UID, r.Node)
		}
	}
	waiters := w.model.waiters()
	for _, lock := range locks {
		used, _ := w.model.used(lock.Lock, nil)
		w.require(lock.Held == used, "%s has %d slots taken, and %d in the model", lock.Lock, lock.Held, used)
		queue := slices.DeleteFunc(slices.Clone(waiters), func(r *modelRequest) bool { return weight(r.claims, lock.Lock) == 0 })
		w.require(slices.EqualFunc(queue, lock.Waiters, func(r *modelRequest, e semaphore.Entry) bool {
			return r.workflow.UID == e.Workflow.UID && r.workflow.requests[e.Node] == r
		}), "the queue of %s is in another order than the model's", lock.Lock)
	}
}

// inside reports whether a waiter is enclosed by a holding of its workflow.
func (w *world) inside(c *client, waiter semaphore.Request, holding string) bool {
	if waiter.Node == "" || holding == "" || waiter.Parent == holding {
		return waiter.Node != ""
	}
	parent := slices.IndexFunc(c.demand.Requests, func(r semaphore.Request) bool { return r.Node == waiter.Parent })
	return waiter.Parent != "" && parent >= 0 && w.inside(c, c.demand.Requests[parent], holding)
}

// checkDeadlocks ends every holding that can end, in thought, and expects a report for each enclosed waiter
// that still finds no room.
func (w *world) checkDeadlocks() {
	type holding struct {
		client *client
		node   string
	}
	lasting := map[holding][]semaphore.Claim{}
	for _, c := range w.clients {
		for _, r := range c.demand.Requests {
			if claims := w.ledger.Held(c.UID, r.Node); claims != nil {
				lasting[holding{c, r.Node}] = claims
			}
		}
	}
	granted := maps.Clone(lasting)
	stuck := func(c *client, r semaphore.Request) bool {
		return granted[holding{c, r.Node}] == nil && slices.ContainsFunc(r.Claims, func(claim semaphore.Claim) bool {
			slots := claim.Weight
			for _, claims := range lasting {
				slots += weight(claims, claim.Lock)
			}
			return claim.Weight <= w.slots(claim) && slots > w.slots(claim)
		})
	}
	for size := -1; size != len(lasting); {
		size = len(lasting)
		maps.DeleteFunc(lasting, func(h holding, _ []semaphore.Claim) bool {
			return !slices.ContainsFunc(h.client.demand.Requests, func(r semaphore.Request) bool {
				return w.inside(h.client, r, h.node) && stuck(h.client, r)
			})
		})
	}
	for _, c := range w.clients {
		for _, r := range c.demand.Requests {
			want := stuck(c, r) && slices.ContainsFunc(c.demand.Requests, func(outer semaphore.Request) bool {
				return granted[holding{c, outer.Node}] != nil && w.inside(c, r, outer.Node)
			})
			got := w.ledger.Standing(c.UID, r.Node).Deadlock
			w.require((got != "") == want, "%s/%s has deadlock %q, but want one: %t", c.UID, r.Node, got, want)
		}
	}
}

// runToEnd checks that nobody starves: while newcomers keep every lock busy, all who were there first finish.
// Then it checks that nothing has leaked.
func (w *world) runToEnd() {
	for _, name := range configMaps {
		w.limits[name] = pick(w, "3", "4")
		if w.rated {
			w.rates.edited[name] = pick(w, 3, 5)
		}
		w.deliver(name)
	}
	for _, c := range w.clients {
		w.propose(c, c.demand)
	}
	w.setParallelism(0, 0)
	for _, namespace := range namespaces {
		w.override(namespace, -1)
	}
	const newcomers, patience = 6, 2000
	first := slices.Clone(w.clients)
	remains := func(c *client) bool { return slices.Contains(first, c) }
	for round := 0; slices.ContainsFunc(w.clients, remains); round++ {
		w.require(round < patience, "some workflows starve")
		for len(slices.DeleteFunc(slices.Clone(w.clients), remains)) < newcomers {
			c := w.newClient()
			c.Priority = 0
			w.propose(c, semaphore.Demand{Requests: []semaphore.Request{{Node: "n", Claims: w.randomClaims()}}})
		}
		w.require(w.finishOne() || w.awaitExpiry(), "nothing can run, and no deadlock is reported")
	}
	for len(w.clients) > 0 {
		w.forget(w.clients[0])
	}
	for _, name := range configMaps {
		w.deliver(name)
	}
	w.pass(rateWindow)
	w.require(len(w.watched) == 0 && w.ledger.Size() == 0, "%d entries and the watches %v leak", w.ledger.Size(), w.watched)
}

// finishOne ends one holding that encloses nothing, or else deletes a deadlocked workflow.
func (w *world) finishOne() bool {
	for _, name := range configMaps {
		if w.watched[name] && !w.known[name] {
			w.deliver(name)
		}
	}
	for _, c := range w.clients {
		if c.inFlight != nil {
			w.propose(c, c.demand)
			w.settle(c, true)
		}
	}
	for _, i := range w.random.Perm(len(w.clients)) {
		c := w.clients[i]
		done := slices.IndexFunc(c.demand.Requests, func(r semaphore.Request) bool {
			return w.ledger.Standing(c.UID, r.Node).Granted && !isEnclosing(r, c.demand.Requests)
		})
		if done >= 0 {
			w.propose(c, semaphore.Demand{Requests: slices.Delete(slices.Clone(c.demand.Requests), done, done+1)})
			w.settle(c, true)
		}
		if len(c.demand.Requests) == 0 {
			w.forget(c)
		}
		if done >= 0 || len(c.demand.Requests) == 0 {
			return true
		}
	}
	for _, c := range w.clients {
		if slices.ContainsFunc(c.demand.Requests, func(r semaphore.Request) bool { return w.ledger.Standing(c.UID, r.Node).Deadlock != "" }) {
			w.forget(c)
			return true
		}
	}
	return false
}
