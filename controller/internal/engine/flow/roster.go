package flow

import (
	"slices"

	"sluice.dev/sluice/controller/internal/engine/admission"
)

// roster has those of a loop's items, a group's steps or a DAG's tasks that a pass must look at, by number. It
// leaves out two kinds, so that a pass costs what is under way: calls whose end is stored, and calls that are asleep,
// since nothing can happen in them until a window of [admission.Admission] has room.
type roster struct {
	// open is in order.
	open []int
	// ended sums up the calls that have left for good, and retired counts them.
	ended   tally
	retired int
	lines   []*line
}

// visit walks one call. It sums it up, and reports whether no later pass need look at it.
type visit func(number int) (part tally, ended bool)

// line is the calls that sleep for the same reason, oldest first. If the first cannot move, none can.
type line struct {
	// begun tells calls with a node from those without, which may also lack room under parallelism.
	begun    bool
	sleepers []sleeper
	sum      tally
	backlog  admission.Backlog
}

type sleeper struct {
	number  int
	part    tally
	backlog admission.Backlog
}

func rosterOf(count int) *roster {
	r := &roster{open: make([]int, count)}
	for i := range r.open {
		r.open[i] = i
	}
	return r
}

// advance walks the open calls, and then those that can wake. It returns the sum of all.
func (r *roster) advance(w *walk, onExit bool, visit visit) tally {
	if len(r.lines) > 0 && !w.Halt(onExit).None() {
		r.wakeAll()
	}
	all, asleep := r.ended, len(r.lines)
	walked := r.open
	r.open = r.open[:0]
	for _, number := range walked {
		r.add(w, number, visit, &all)
	}
	for _, l := range r.lines[:asleep] {
		r.wake(w, l, visit, &all)
	}
	r.lines = slices.DeleteFunc(r.lines, func(l *line) bool { return len(l.sleepers) == 0 })
	return all
}

// add walks a call whose number is above that of all open ones.
func (r *roster) add(w *walk, number int, visit visit, all *tally) {
	stirs, deferred := w.Stirs(), len(w.admission.Deferred)
	part, ended := visit(number)
	switch backlog, alike := sumOf(w.admission.Deferred[deferred:]); {
	case ended:
		all.merge(part)
		r.ended.merge(part)
		r.retired++
	case !alike || w.Stirs() != stirs || w.Work.Yields():
		all.merge(part)
		r.open = append(r.open, number)
	default:
		// It falls asleep, and its line counts it from here on.
		w.admission.Deferred = w.admission.Deferred[:deferred]
		r.lineOf(backlog.Queue, part.unstarted == 0).push(sleeper{number, part, backlog})
	}
}

// sumOf reports false unless there are some deferred steps, all in one queue.
func sumOf(deferred []admission.Backlog) (sum admission.Backlog, alike bool) {
	for i, backlog := range deferred {
		if i > 0 && backlog.Queue != sum.Queue {
			return sum, false
		}
		sum = admission.Backlog{Queue: backlog.Queue, Steps: sum.Steps + backlog.Steps, Work: sum.Work + backlog.Work}
	}
	return sum, len(deferred) > 0
}

func (r *roster) lineOf(queue admission.Queue, begun bool) *line {
	i := slices.IndexFunc(r.lines, func(l *line) bool { return l.backlog.Queue == queue && l.begun == begun })
	if i < 0 {
		i, r.lines = len(r.lines), append(r.lines, &line{begun: begun, backlog: admission.Backlog{Queue: queue}})
	}
	return r.lines[i]
}

// wake opens the sleepers of a line for as long as they move.
func (r *roster) wake(w *walk, l *line, visit visit, all *tally) {
	for len(l.sleepers) > 0 {
		number := l.sleepers[0].number
		moves, deferred := w.Nodes.Edits()+w.admission.Listed(), len(w.admission.Deferred)
		part, _ := visit(number)
		if w.Nodes.Edits()+w.admission.Listed() == moves {
			w.admission.Deferred = w.admission.Deferred[:deferred]
			return
		}
		l.pop()
		all.merge(part)
		at, _ := slices.BinarySearch(r.open, number)
		r.open = slices.Insert(r.open, at, number)
		if part.unstarted+part.unfinished == 0 {
			w.WakeAt(w.Now) // What depends on it has been walked already.
		}
	}
}

func (r *roster) wakeAll() {
	for _, l := range r.lines {
		for _, s := range l.sleepers {
			r.open = append(r.open, s.number)
		}
	}
	r.lines = nil
	slices.Sort(r.open)
}

// countSleepers ends a pass over the roster.
func (r *roster) countSleepers(w *walk, all *tally) {
	for _, l := range r.lines {
		all.merge(l.sum)
		w.admission.Deferred = append(w.admission.Deferred, l.backlog)
	}
}

func (l *line) push(s sleeper) {
	l.sleepers = append(l.sleepers, s)
	l.sum.merge(s.part)
	l.backlog.Steps, l.backlog.Work = l.backlog.Steps+s.backlog.Steps, l.backlog.Work+s.backlog.Work
}

func (l *line) pop() {
	s := l.sleepers[0]
	l.sleepers = l.sleepers[1:]
	l.sum.remove(s.part)
	l.backlog.Steps, l.backlog.Work = l.backlog.Steps-s.backlog.Steps, l.backlog.Work-s.backlog.Work
}
