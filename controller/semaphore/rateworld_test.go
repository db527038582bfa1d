package semaphore_test

import (
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/controller/semaphore"
)

const rateWindow = 10 * time.Second

// grantLog is by ConfigMap, each of which has one lock.
type grantLog map[string][]semaphore.Grant

// rateWorld is the property test's own account of rates. Its maps are by ConfigMap.
type rateWorld struct {
	now time.Time
	// edited is the rate in each annotation, and inForce the one that the ledger has been given. 0 is none.
	edited, inForce map[string]int
	// tracked means that grants are counted, which outlasts a spell in which the rate cannot be read.
	tracked map[string]bool
	// stored is the truth: each grant whose write landed. counted is what the ledger should believe.
	stored, counted grantLog
	saved           map[semaphore.Name]semaphore.RecentGrants
}

func newRateWorld(rated bool) rateWorld {
	r := rateWorld{now: time.Unix(0, 0), edited: map[string]int{}, stored: grantLog{}}
	if rated {
		r.edited = map[string]int{"a": 2, "c": 4}
	}
	return r
}

func configMapOf(lock semaphore.Name) string {
	configMap, _, _ := lock.Source()
	return configMap.Name
}

func (r *rateWorld) of(lock semaphore.Name) int {
	if rate := r.inForce[configMapOf(lock)]; rate > 0 {
		return rate
	}
	return 1 << 20
}

func (r *rateWorld) add(log grantLog, claims []semaphore.Claim) {
	for _, claim := range claims {
		if name := configMapOf(claim.Lock); r.tracked[name] {
			log[name] = append(log[name], semaphore.Grant{At: r.now, Slots: claim.Weight})
		}
	}
}

func (r *rateWorld) inWindow(log grantLog, lock semaphore.Name) (slots int) {
	for _, grant := range log[configMapOf(lock)] {
		if r.now.Sub(grant.At) < rateWindow {
			slots += grant.Slots
		}
	}
	return slots
}

func (r *rateWorld) deliver(name, limit string) {
	switch r.inForce[name] = 0; {
	case limit == "" || limit == "unreadable":
	case r.edited[name] > 0:
		r.inForce[name], r.tracked[name] = r.edited[name], true
	case limit != "bad":
		r.tracked[name], r.stored[name], r.counted[name] = false, nil, nil
	}
}

func (r *rateWorld) unwatch(name string) { r.inForce[name], r.tracked[name] = 0, false }

func (r *rateWorld) restore() {
	r.inForce, r.tracked, r.counted = map[string]int{}, map[string]bool{}, grantLog{}
	for lock, recent := range r.saved {
		name := configMapOf(lock)
		r.tracked[name], r.counted[name] = true, append(slices.Clone(recent.Grants), semaphore.Grant{At: r.now, Slots: recent.Pending})
	}
}

func (w *world) saveRates() { w.rates.saved = w.ledger.RecentGrants() }

// land stores the write that is on its way.
func (w *world) land(c *client) {
	for _, r := range c.inFlight.held {
		if !holds(c.stored, r.Node) {
			w.rates.add(w.rates.stored, r.Claims)
		}
	}
	c.stored = c.inFlight
}

func (w *world) randomRateStep() {
	switch n := w.random.IntN(100); {
	case n < 25:
		w.pass(pick(w, time.Millisecond, time.Second, 3*time.Second, rateWindow))
	case n < 40:
		w.saveRates()
	case n < 44:
		name := pick(w, configMaps...)
		w.rates.edited[name] = pick(w, 0, 1, 2, 3, 6)
		w.deliver(name)
	}
}

func (w *world) pass(duration time.Duration) {
	w.call(nil, fmt.Sprint("wait ", duration), func() semaphore.Effects {
		w.rates.now = w.rates.now.Add(duration)
		w.model.decide()
		return w.ledger.SetTime(w.rates.now)
	})
}

// awaitExpiry goes to the next time that the ledger asks for, and reports whether there is one. A grant expires
// only once it is stored, so that comes first.
func (w *world) awaitExpiry() bool {
	for _, c := range w.clients {
		if w.ledger.ReservesRate(c.UID) {
			w.propose(c, c.demand)
			w.settle(c, true)
			return true
		}
	}
	next := w.ledger.NextExpiry()
	if !next.IsZero() {
		w.pass(next.Sub(w.rates.now))
	}
	return !next.IsZero()
}

// checkRate has the rate hold even if every grant that is not stored yet were stored now.
func (w *world) checkRate(lock semaphore.Name) {
	slots := w.rates.inWindow(w.rates.stored, lock)
	for _, c := range w.clients {
		for _, r := range c.demand.Requests {
			if !holds(c.stored, r.Node) {
				slots += weight(w.ledger.Held(c.UID, r.Node), lock)
			}
		}
	}
	w.require(slots <= w.rates.of(lock), "%d slots of %s are granted within one window", slots, lock)
}
