package admission

import (
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/internal/lock"
)

// A large workflow gives the ledger only a window of the steps that ask for the same, so that a pass costs what is
// under way. The others are deferred: they get no node yet, and would stand right behind those.

// Queue is the same for the requests of a workflow that the ledger treats alike.
type Queue struct{ claims, parent string }

// Backlog counts deferred steps, and how many of those do work themselves.
type Backlog struct {
	Queue       Queue
	Steps, Work int
}

type window struct {
	holding, waiting int
	// refills says whether this pass adds to it, once that is decided. Adding many at a time saves rounds.
	decided, refills bool
}

func queueOf(c *scope.Call) Queue { return Queue{c.LocksKey, holderAround(c)} }

func (a *Admission) windowOf(c *scope.Call) *window {
	queue := queueOf(c)
	if a.windows[queue] == nil {
		a.windows[queue] = &window{}
	}
	return a.windows[queue]
}

// Defers reports whether a call that has not asked yet must stay outside the window, and counts it if so.
func (a *Admission) Defers(c *scope.Call, isWork bool) bool {
	settings := a.state.Settings.Window
	if settings.Size == 0 || a.state.Nodes.Expected() <= settings.From {
		return false
	}
	w := a.windowOf(c)
	least := max(settings.Size, w.holding)
	if !w.decided {
		w.decided, w.refills = true, w.waiting <= least
	}
	if w.refills && w.waiting < 2*least {
		return false
	}
	backlog := Backlog{Queue: queueOf(c), Steps: 1}
	if isWork {
		backlog.Work = 1
	}
	a.Deferred = append(a.Deferred, backlog)
	return true
}

// WorkToCome counts the deferred steps that do work themselves.
func (a *Admission) WorkToCome() (steps int64) {
	for _, backlog := range a.Deferred {
		steps += int64(backlog.Work)
	}
	return steps
}

// listWaiters adds the waiters for which there is room to the requests. The last of each queue counts those behind it.
func (a *Admission) listWaiters() {
	last, dropped := map[Queue]int{}, false
	for _, w := range a.waiters {
		if !a.HasRoom(w.call.Boundary) {
			dropped = true
			continue
		}
		if len(a.Deferred) > 0 {
			last[queueOf(w.call)] = len(a.requests)
		}
		a.requests = append(a.requests, RequestOf(w.call, w.since))
		// The place is kept until the answer is known, or a free lock would cost it.
		a.busy = a.busy || w.isNew
	}
	for _, backlog := range a.Deferred {
		if i, listed := last[backlog.Queue]; listed {
			a.requests[i].Behind += backlog.Steps
		}
	}
	if dropped && len(a.Deferred) > 0 {
		a.state.WakeAt(a.state.Now) // Their places in the window are free.
	}
}

// HoldFor is Hold for a call.
func (a *Admission) HoldFor(c *scope.Call, request lock.Request) {
	a.windowOf(c).holding++
	a.Hold(request)
}
