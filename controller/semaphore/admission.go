package semaphore

// place is a workflow's standing under parallelism.
type place uint8

const (
	placeNone place = iota
	placeReserved
	placeStored
)

// gate limits how many workflows run, in a namespace or in all.
type gate struct {
	// queue holds the bundles that found no place. A namespace's is under the global one while it has room.
	queue

	// limit is 0 for none.
	limit      int
	overridden bool
	running    int
	workflows  int
	// fronts are the lines that earmark slots in the hope of a place here.
	fronts set[*line]
}

func (g *gate) hasRoom() bool { return g.limit <= 0 || g.running < g.limit }

type admission struct {
	global       *gate
	namespaces   map[string]*gate
	perNamespace int
	// door is the lock without a limit on which a wait for a place alone is queued.
	door *lock
}

func newAdmission() admission {
	return admission{
		global:     &gate{},
		namespaces: map[string]*gate{},
		door:       &lock{limit: limit{state: limitSet, slots: unlimited}},
	}
}

// admits reports whether a namespace's gate lets one more in. A nil gate is for those who are in.
func (a *admission) admits(g *gate) bool { return g == nil || g.hasRoom() && a.global.hasRoom() }

// next returns the first waiter that a gate had stopped and now admits.
func (a *admission) next() *request {
	if !a.global.hasRoom() {
		return nil
	}
	return a.global.head
}

func (a *admission) track(n *line, front bool) {
	if n.gate != nil {
		n.gate.fronts.include(n, front)
		a.global.fronts.include(n, front)
	}
}

// SetParallelism limits how many workflows run in all, and in each namespace. Zero is no limit.
func (l *Ledger) SetParallelism(global, perNamespace int) Effects {
	l.admission.global.limit, l.admission.perNamespace = global, perNamespace
	for _, g := range l.admission.namespaces {
		if !g.overridden {
			g.limit = perNamespace
		}
		l.gateChanged(g)
	}
	return l.finish()
}

// SetNamespaceParallelism gives one namespace a limit of its own. Zero is no limit.
func (l *Ledger) SetNamespaceParallelism(namespace string, limit int) Effects {
	g := l.gate(namespace)
	g.limit, g.overridden = limit, true
	l.gateChanged(g)
	return l.finish()
}

// ClearNamespaceParallelism puts a namespace back under the common limit.
func (l *Ledger) ClearNamespaceParallelism(namespace string) Effects {
	g := l.gate(namespace)
	g.limit, g.overridden = l.admission.perNamespace, false
	l.gateChanged(g)
	l.discardGate(namespace)
	return l.finish()
}

// Admitted reports whether a workflow has a place under the global and its namespace's parallelism.
func (l *Ledger) Admitted(uid string) bool {
	w := l.workflows[uid]
	return w != nil && w.place != placeNone
}

func (l *Ledger) gate(namespace string) *gate {
	g := l.admission.namespaces[namespace]
	if g == nil {
		g = &gate{limit: l.admission.perNamespace}
		g.parent = &l.admission.global.queue
		l.admission.namespaces[namespace] = g
	}
	return g
}

func (l *Ledger) discardGate(namespace string) {
	if g := l.admission.namespaces[namespace]; g.workflows == 0 && !g.overridden {
		delete(l.admission.namespaces, namespace)
	}
}

// gateChanged takes back the earmarks of work that now waits for parallelism.
func (l *Ledger) gateChanged(namespace *gate) {
	global := l.admission.global
	if namespace.hasRoom() {
		namespace.moveTo(&global.queue)
	} else {
		namespace.moveTo(nil)
	}
	for _, g := range [...]*gate{namespace, global} {
		if !g.hasRoom() {
			for n := range g.fronts {
				l.reseat(n)
			}
		}
	}
}

// wantPlace queues a workflow for a place of its own, or stops that.
func (l *Ledger) wantPlace(w *workflow, wanted bool) {
	w.wantsPlace = wanted
	switch queued := wanted && w.place == placeNone; {
	case queued && w.ticket == nil:
		w.ticket = &request{workflow: w}
		l.enqueue(w.ticket)
	case !queued && w.ticket != nil:
		l.dequeue(w.ticket)
		w.ticket = nil
	}
}

// seatWorkflow gives a workflow a place, unless it has one.
func (l *Ledger) seatWorkflow(w *workflow, as place) {
	if w.place != placeNone {
		w.place = max(w.place, as)
		return
	}
	if w.ticket != nil {
		l.dequeue(w.ticket)
		w.ticket = nil
	}
	l.movePlace(w, as, 1)
}

// leaveIfIdle frees the place of a workflow that only waits.
func (l *Ledger) leaveIfIdle(w *workflow) {
	releases := w.unsettled != nil && len(w.unsettled.releasing) > 0
	if w.place != placeNone && !w.wantsPlace && w.granted == 0 && !releases {
		l.movePlace(w, placeNone, -1)
	}
}

func (l *Ledger) movePlace(w *workflow, to place, delta int) {
	l.reline(w.batches, func() { w.place = to })
	w.gate.running += delta
	l.admission.global.running += delta
	l.gateChanged(w.gate)
	l.edit(w)
}
