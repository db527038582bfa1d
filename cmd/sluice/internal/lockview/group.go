package lockview

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/lock"
)

// group is the workflows of one controller, and the locks as that one counts them.
type group struct {
	groupKey

	workflows []*Workflow
	locks     map[lock.Name]*Lock
	// running counts the admitted workflows by namespace, and under the empty name in all.
	running map[string]int
	// namespaceLimits has the namespaces whose label overrides the config.
	namespaceLimits map[string]int
}

type groupKey struct {
	instanceID string
	// installation is nil if the controller's config could not be found.
	installation *Installation
}

func groupsOf(o Observation, workflows []*Workflow) (groups []*group) {
	byKey := map[groupKey]*group{}
	groupOf := func(key groupKey) *group {
		if byKey[key] == nil {
			byKey[key] = &group{groupKey: key, locks: map[lock.Name]*Lock{}, running: map[string]int{}, namespaceLimits: map[string]int{}}
			groups = append(groups, byKey[key])
		}
		return byKey[key]
	}
	for _, w := range workflows {
		g := groupOf(groupKey{w.InstanceID, installationOf(o.Installations, w.Workflow.Namespace, w.InstanceID)})
		g.workflows = append(g.workflows, w)
	}
	// Recent grants count against a rate even when their workflows have ended.
	for _, in := range o.Installations {
		if in.Config != nil && in.saved != nil && len(in.saved.Rates) > 0 {
			groupOf(groupKey{in.Config.InstanceID, in})
		}
	}
	return groups
}

func (g *group) saved() *lock.Saved {
	if g.installation == nil {
		return nil
	}
	return g.installation.saved
}

// rebuild fills in the locks, and returns when a rate next changes them.
//
// The ledger is opened, since only then does it earmark slots and find deadlocks. What it grants on top of what is
// stored is what the controller is about to grant, and is shown at the head of the queue.
func (g *group) rebuild(o Observation, limits *limitReader) time.Time {
	ledger := semaphore.New()
	ledger.SetTime(o.Now)
	var used []lock.ConfigMap
	if saved := g.saved(); saved != nil {
		used = ledger.RestoreRates(saved.Rates, saved.UnknownBefore).Watch
	}
	g.setParallelism(ledger, o)
	r := reading{group: g, limits: limits, byUID: make(map[string]*Workflow, len(g.workflows)), stored: map[holding]bool{}, free: map[lock.Name]int{}}
	for _, w := range g.workflows {
		r.byUID[w.Workflow.UID] = w
		for _, request := range w.Held {
			r.stored[holding{w, request.Node}] = true
		}
		if w.Admitted {
			g.running[""]++
			g.running[w.Workflow.Namespace]++
		}
		if w.Admitted || len(w.Waiting) > 0 || w.awaitsAdmission() {
			used = append(used, ledger.Restore(w.Workflow, w.Admitted, w.Held, w.Waiting).Watch...)
		}
	}
	for _, ref := range used {
		ledger.SetLimits(ref, limits.source(ref).limits)
	}
	ledger.Lend(semaphore.Loan{Limits: g.databaseLimits(ledger, limits.shared)})
	ledger.Open()

	views := ledger.Locks()
	for _, view := range views {
		g.add(limits.describe(view, g.installation))
		r.free[view.Lock] = view.Limit - view.Held
	}
	for _, view := range views {
		r.addUsers(g.locks[view.Lock], view)
	}
	for _, w := range g.workflows {
		r.addPassedOver(w)
	}
	return ledger.NextExpiry()
}

// databaseLimits returns those that can be read, as a loan has them.
func (g *group) databaseLimits(ledger *semaphore.Ledger, shared sharedReader) map[lock.Name]int {
	limits := map[lock.Name]int{}
	for _, usage := range ledger.Usage() {
		if !usage.Lock.InDatabase() || usage.Lock.IsMutex() {
			continue
		}
		if limit, err := shared.limit(g.installation, usage.Lock); limit.Listed {
			limits[usage.Lock] = limit.Slots
		} else if err == nil {
			limits[usage.Lock] = -1
		}
	}
	return limits
}

func (g *group) add(l *Lock) { l.InstanceID, g.locks[l.Name] = g.instanceID, l }

func (g *group) setParallelism(ledger *semaphore.Ledger, o Observation) {
	if in := g.installation; in != nil {
		ledger.SetParallelism(in.Config.Parallelism, in.Config.NamespaceParallelism)
	}
	for _, namespace := range o.Namespaces {
		if limit, err := lock.ParseLimit(namespace.Labels[v1alpha1.LabelParallelismLimit]); err == nil {
			g.namespaceLimits[namespace.Name] = limit
			ledger.SetNamespaceParallelism(namespace.Name, limit)
		}
	}
}

// reading turns a rebuilt ledger's entries into holders and waiters.
type reading struct {
	*group

	limits *limitReader
	byUID  map[string]*Workflow
	stored map[holding]bool
	// free is the slots that nobody holds or is about to.
	free map[lock.Name]int
}

type holding struct {
	workflow *Workflow
	node     string
}

func (r reading) addUsers(l *Lock, view semaphore.Lock) {
	l.Waiters, l.Behind = make([]Waiter, 0, len(view.Waiters)), view.Behind
	for _, entry := range view.Holders {
		if w := r.byUID[entry.Workflow.UID]; r.stored[holding{w, entry.Node}] {
			user := w.user(entry.Node, entry.Weight, entry.Share, w.steps[entry.Node].heldSince)
			l.Holders, l.Used = append(l.Holders, Holder{User: user, Orphaned: w.Phase == ""}), l.Used+entry.Weight
		} else {
			l.Waiters = append(l.Waiters, r.waiter(l, entry))
			view.RateUsed -= entry.Weight
		}
	}
	slices.SortStableFunc(l.Holders, func(a, b Holder) int { return a.Since.Compare(b.Since) })
	for _, entry := range view.Waiters {
		l.Waiters = append(l.Waiters, r.waiter(l, entry))
	}
	for _, waiter := range l.Waiters {
		l.noteWait(waiter)
	}
	if l.Rate != "" && r.saved() != nil {
		l.RateUsed = new(view.RateUsed)
	}
}

// waiter falls back on the status for what the user may not read: the config, a limit, or the record of a rate.
func (r reading) waiter(l *Lock, entry semaphore.Entry) Waiter {
	w, standing := r.byUID[entry.Workflow.UID], entry.Standing
	step := w.steps[entry.Node]
	waiter := Waiter{
		User: w.user(entry.Node, entry.Weight, entry.Share, entry.Since), WaitsFor: string(standing.BlockedBy), Message: step.message,
		Deadlock: standing.Deadlock != "" || w.deadlocked && strings.HasPrefix(step.message, "Deadlock"),
	}
	blocker := r.locks[standing.BlockedBy]
	switch hidden := blocker != nil && blocker.Limit == nil && r.limits.hides(blocker.Name, r.installation); {
	case standing.Reason == lock.ReasonParallelism,
		step.message == lock.MessagePostponed && (hidden || blocker == nil && r.installation == nil):
		waiter.Reason, waiter.WaitsFor = ReasonParallelism, waitsForParallelism
	case blocker == nil && l.Rate != "" && r.saved() == nil:
		waiter.Reason, waiter.WaitsFor = ReasonRateLimited, string(l.Name)
	case blocker == nil:
		waiter.Reason = ReasonStarting
	case hidden:
		waiter.Reason, waiter.WaitsFor = ReasonLimitHidden, string(cmp.Or(step.waitsFor, blocker.Name))
	case standing.Reason == lock.ReasonLimitPending:
		waiter.Reason, waiter.WaitsFor = ReasonStarting, "" // Only the database can stop it.
	case blocker.Closed():
		waiter.Reason = ReasonClosed
	case standing.Reason == lock.ReasonWeightAboveLimit:
		waiter.Reason = ReasonWeightAboveLimit
	case !standing.Busy:
		waiter.Reason = ReasonNoLimit
	case standing.Reason == lock.ReasonRateLimited:
		if waiter.Reason = ReasonRateLimited; r.saved() != nil {
			waiter.NotBefore = standing.NotBefore
		}
		if r.free[blocker.Name] <= 0 {
			waiter.Reason = ReasonBusy // The rate's time would be a promise that the holders may not keep.
		}
	default:
		waiter.Reason = ReasonBusy
	}
	return waiter
}

func (r reading) addPassedOver(w *Workflow) {
	reason := ReasonWorkflowParallelism
	if w.suspended {
		reason = ReasonSuspended
	}
	for _, request := range w.passedOver {
		for _, claim := range request.Claims {
			if r.locks[claim.Lock] == nil {
				r.add(r.limits.unused(claim.Lock, r.installation))
			}
			l := r.locks[claim.Lock]
			l.PassedOver = append(l.PassedOver, Waiter{
				User: w.user(request.Node, claim.Weight, "", request.Since), Reason: reason, Message: w.steps[request.Node].message,
			})
		}
	}
}
