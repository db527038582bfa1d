package semaphore_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice.dev/sluice/controller/semaphore"
)

var (
	firstSeed = flag.Uint64("ledger.seed", 1, "the first seed of the property test")
	runs      = flag.Uint64("ledger.runs", 10, "how many seeds the property test tries for each mix")
)

const stepsPerRun = 120

// mix says which features a run uses. Runs without fair share or nesting are compared with the model step by step.
type mix struct{ fair, nested, rated bool }

// TestProperties drives the ledger through random proposals, failed writes, resizes and restarts.
func TestProperties(t *testing.T) {
	mixes := map[string]mix{
		"model": {}, "fair": {fair: true}, "nested": {nested: true}, "all": {fair: true, nested: true},
		"rated-model": {rated: true}, "rated-all": {fair: true, nested: true, rated: true},
	}
	for name, features := range mixes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed; seed < *firstSeed+*runs; seed++ {
				w := newWorld(t, seed, features)
				for range stepsPerRun {
					w.randomStep()
				}
				w.runToEnd()
			}
		})
	}
}

// record is a workflow's status, as stored or as on its way to be.
type record struct {
	admitted      bool
	held, waiting []semaphore.Request
}

type client struct {
	semaphore.Workflow

	demand           semaphore.Demand
	stored, inFlight *record
	nodes            int
}

// world is a cluster in miniature: workflows, their stored statuses and the ConfigMaps.
type world struct {
	t    *testing.T
	seed uint64
	mix
	random  *rand.Rand
	log     []string
	ledger  *semaphore.Ledger
	model   *model
	clients []*client
	made    int
	// limits is by ConfigMap. An empty text is a missing map.
	limits  map[string]string
	shares  map[string]string
	watched map[string]bool
	known   map[string]bool
	rates   rateWorld
}

var (
	configMaps = []string{"a", "b", "c"}
	namespaces = []string{"x", "y", "z"}
	allLocks   = []semaphore.Name{"x/ConfigMap/a/k", "x/ConfigMap/b/k", "x/ConfigMap/c/k", "x/Mutex/m", "x/Mutex/n"}
)

func newWorld(t *testing.T, seed uint64, features mix) *world {
	w := &world{
		t: t, seed: seed, mix: features, random: rand.New(rand.NewPCG(seed, 0)),
		limits: map[string]string{"a": "2", "b": "3", "c": "5"}, shares: map[string]string{},
		model: &model{overrides: map[string]int{}},
	}
	if features.fair {
		w.shares["c"] = "namespace"
	}
	w.rates = newRateWorld(features.rated)
	w.model.slots, w.model.rates = w.slots, &w.rates
	w.restart()
	return w
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) slots(claim semaphore.Claim) int {
	configMap, _, ok := claim.Lock.Source()
	switch text := w.limits[configMap.Name]; {
	case !ok:
		return 1
	case !w.known[configMap.Name]:
		return 0
	case text == "" && claim.Optional:
		return 1 << 20
	default:
		slots, _ := strconv.Atoi(text)
		return slots
	}
}

func (w *world) randomStep() {
	if w.rated {
		w.randomRateStep()
	}
	switch n := w.random.IntN(100); {
	case n < 15 || len(w.clients) == 0:
		w.change(w.newClient())
	case n < 50:
		w.change(pick(w, w.clients...))
	case n < 82:
		if c := pick(w, w.clients...); c.inFlight != nil {
			w.settle(c, !w.oneIn(4))
		}
	case n < 86:
		w.forget(pick(w, w.clients...))
	case n < 94:
		name := pick(w, configMaps...)
		w.limits[name] = pick(w, "", "0", "bad", "unreadable", "1", "2", "2", "3", "3", "4", "6")
		if w.fair {
			w.shares[name] = pick(w, "", "namespace", "label:team")
		}
		w.deliver(name)
	case n < 98:
		w.setParallelism(pick(w, 0, 0, 2, 4, 6), pick(w, 0, 0, 1, 3))
		w.override(pick(w, namespaces...), pick(w, -1, -1, 0, 1, 2))
	default:
		w.restart()
	}
	for _, name := range configMaps {
		if w.watched[name] && !w.known[name] && !w.oneIn(3) {
			w.deliver(name)
		}
	}
}

func (w *world) newClient() *client {
	w.made++
	name := "w" + strconv.Itoa(w.made)
	c := &client{Workflow: semaphore.Workflow{
		UID: name, Name: name, Namespace: pick(w, namespaces...), Priority: pick[int32](w, 0, 0, 0, 1),
		Created: time.Unix(int64(w.made/3), 0), Labels: map[string]string{"team": pick(w, "red", "blue")},
	}}
	w.clients = append(w.clients, c)
	return c
}

func (w *world) randomClaims() []semaphore.Claim {
	var claims []semaphore.Claim
	for _, i := range w.random.Perm(len(allLocks))[:pick(w, 1, 1, 1, 2, 2, 3)] {
		claim := semaphore.Claim{Lock: allLocks[i], Weight: 1}
		if !claim.Lock.IsMutex() {
			claim.Weight, claim.Optional = pick(w, 1, 1, 1, 2, 3), w.oneIn(5)
		}
		claims = append(claims, claim)
	}
	return claims
}

// change makes a random next proposal. It may start from the stored status, as after a dropped plan.
func (w *world) change(c *client) {
	requests := slices.Clone(c.demand.Requests)
	if c.stored != nil && w.oneIn(6) {
		requests = slices.Concat(c.stored.held, c.stored.waiting)
	}
	requests = slices.DeleteFunc(requests, func(r semaphore.Request) bool {
		granted := w.ledger.Standing(c.UID, r.Node).Granted
		return granted && !isEnclosing(r, requests) && w.oneIn(2) || w.oneIn(15)
	})
	if len(requests) > 0 && w.oneIn(15) {
		requests[w.random.IntN(len(requests))].Claims = w.randomClaims()
	}
	claims := w.randomClaims()
	for range pick(w, 0, 1, 1, 3) {
		c.nodes++
		asked := semaphore.Request{Node: "n" + strconv.Itoa(c.nodes), Claims: claims}
		if w.nested && len(requests) == 0 && w.oneIn(2) {
			asked.Node = ""
		} else if w.nested && len(requests) > 0 {
			if parent := pick(w, requests...).Node; w.ledger.Standing(c.UID, parent).Granted {
				asked.Parent = parent
			}
		}
		requests = append(requests, asked)
	}
	if w.oneIn(15) {
		c.Priority, c.Labels = pick[int32](w, 0, 1, 2), map[string]string{"team": pick(w, "red", "blue")}
	}
	w.propose(c, semaphore.Demand{Admission: w.oneIn(4), Requests: requests})
}

func isEnclosing(r semaphore.Request, all []semaphore.Request) bool {
	return slices.ContainsFunc(all, func(other semaphore.Request) bool { return other.Node != "" && other.Parent == r.Node })
}

func (w *world) propose(c *client, demand semaphore.Demand) {
	w.call(c, fmt.Sprintf("propose %s %s p%d %v", c.UID, c.Namespace, c.Priority, describe(demand)), func() semaphore.Effects {
		c.demand = demand
		changed, effects := w.ledger.Propose(c.Workflow, demand)
		w.model.propose(c.Workflow, demand)
		c.inFlight = &record{admitted: w.ledger.Admitted(c.UID)}
		c.inFlight.held, c.inFlight.waiting = w.ledger.PrepareWrite(c.UID)
		if w.ledger.ReservesRate(c.UID) {
			w.saveRates()
		}
		if changed {
			effects.Wake = append(effects.Wake, semaphore.Ref{UID: c.UID})
		}
		return effects
	})
}

func describe(demand semaphore.Demand) string {
	text := fmt.Sprintf("admission=%t", demand.Admission)
	for _, r := range demand.Requests {
		text += fmt.Sprintf(" %q<%q%v", r.Node, r.Parent, r.Claims)
	}
	return strings.NewReplacer("x/ConfigMap/", "", "x/Mutex/", "", "/k", "", " false", "").Replace(text)
}

func (w *world) settle(c *client, stored bool) {
	w.call(c, fmt.Sprint("settle ", c.UID, " ", stored), func() semaphore.Effects {
		if stored {
			w.land(c)
		} else if c.stored != nil {
			c.demand.Requests = slices.Concat(c.demand.Requests, c.unlistedHoldings())
		}
		c.inFlight = nil
		w.model.settle(c.UID, stored)
		return w.ledger.Settle(c.UID, stored)
	})
}

func (c *client) unlistedHoldings() []semaphore.Request {
	return slices.DeleteFunc(slices.Clone(c.stored.held), func(held semaphore.Request) bool {
		return slices.ContainsFunc(c.demand.Requests, func(r semaphore.Request) bool { return r.Node == held.Node })
	})
}

func (w *world) forget(c *client) {
	w.clients = slices.DeleteFunc(w.clients, func(other *client) bool { return other == c })
	w.call(nil, "forget "+c.UID, func() semaphore.Effects {
		delete(w.model.workflows, c.UID)
		w.model.decide()
		return w.ledger.Forget(c.UID)
	})
}

func (w *world) deliver(name string) {
	limits := semaphore.MissingLimits()
	if text := w.limits[name]; text == "unreadable" {
		limits = semaphore.UnreadableLimits(errors.New("forbidden"))
	} else if annotations := map[string]string{}; text != "" {
		if w.shares[name] != "" {
			annotations[semaphore.AnnotationFairShare] = w.shares[name]
		}
		if rate := w.rates.edited[name]; rate > 0 {
			annotations[semaphore.AnnotationRate] = semaphore.Rate{Slots: rate, Window: rateWindow}.String()
		}
		limits = semaphore.ReadLimits(map[string]string{"k": text}, annotations)
	}
	w.call(nil, fmt.Sprintf("limit %s=%q %s rate %d", name, w.limits[name], w.shares[name], w.rates.edited[name]), func() semaphore.Effects {
		if w.known[name] = w.watched[name]; w.known[name] {
			w.rates.deliver(name, w.limits[name])
		}
		defer w.saveRates()
		w.model.decide()
		return w.ledger.SetLimits(semaphore.ConfigMap{Namespace: "x", Name: name}, limits)
	})
}

func (w *world) setParallelism(global, perNamespace int) {
	w.call(nil, fmt.Sprint("parallelism ", global, perNamespace), func() semaphore.Effects {
		w.model.global, w.model.perNamespace = global, perNamespace
		w.model.decide()
		return w.ledger.SetParallelism(global, perNamespace)
	})
}

// override gives a namespace its own parallelism, or takes that away for a negative limit.
func (w *world) override(namespace string, limit int) {
	w.call(nil, fmt.Sprint("override ", namespace, " ", limit), func() semaphore.Effects {
		defer w.model.decide()
		if limit < 0 {
			delete(w.model.overrides, namespace)
			return w.ledger.ClearNamespaceParallelism(namespace)
		}
		w.model.overrides[namespace] = limit
		return w.ledger.SetNamespaceParallelism(namespace, limit)
	})
}

// restart is a crash: each write on its way lands or does not, and only stored statuses are left.
func (w *world) restart() {
	w.log = append(w.log, "restart")
	w.ledger, w.watched, w.known = semaphore.New(), map[string]bool{}, map[string]bool{}
	w.model.open, w.model.workflows = false, map[string]*modelWorkflow{}
	w.ledger.SetTime(w.rates.now)
	w.follow(w.ledger.RestoreRates(w.rates.saved, time.Time{}))
	w.ledger.SetParallelism(w.model.global, w.model.perNamespace)
	for namespace, limit := range w.model.overrides {
		w.ledger.SetNamespaceParallelism(namespace, limit)
	}
	for _, c := range w.clients {
		if c.inFlight != nil && w.oneIn(2) {
			w.land(c)
		}
		c.inFlight, c.demand = nil, semaphore.Demand{}
		if c.stored != nil {
			w.log = append(w.log, fmt.Sprintf("  restore %s %v", c.UID, *c.stored))
			c.demand.Requests = slices.Concat(c.stored.held, c.stored.waiting)
			w.follow(w.ledger.Restore(c.Workflow, c.stored.admitted, c.stored.held, c.stored.waiting))
			w.model.restore(c.Workflow, *c.stored)
		}
	}
	w.rates.restore()
	w.saveRates()
	for _, name := range slices.Sorted(maps.Keys(w.watched)) {
		if !w.oneIn(4) {
			w.deliver(name)
		}
	}
	w.model.open = true
	w.model.decide()
	w.follow(w.ledger.Open())
	w.checkState()
}
