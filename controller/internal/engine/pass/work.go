package pass

const (
	// NodeWork is the cost of making and storing a node, beside its values.
	NodeWork = 4000
	// VisitWork is the cost of looking at a node, or of adding an edge.
	VisitWork = 50
)

// Work bounds one pass. It is counted rather than timed, in units of about one byte touched.
//
// A pass that reaches its limit evaluates nothing more and yields. What it has decided is stored, so the next gets
// further. But some evaluations decide nothing, such as a hook's expression that is false, and repeating those
// could use up every pass. So the passes up to one that does not yield form a sweep, within which each place has
// one [Turn].
type Work struct {
	limit, spent int
	sweep        Sweep
	yielded      bool
	skipped      bool
	// ceiling is the work that not even one evaluation may take the pass beyond, or zero.
	ceiling int
	overrun bool
}

// Sweep numbers a pass among those that together look at a workflow once. The zero value begins a new sweep.
type Sweep struct {
	id, pass int
	// changed means that an earlier pass of the sweep did something, which a place that had had its turn missed.
	changed bool
}

// Turn remembers when an evaluation last decided nothing.
type Turn struct{ sweep, pass int }

// Spend counts work that was done.
func (w *Work) Spend(units int) { w.spent += units }

// Affords reports whether an evaluation may do so much work. If not, the pass is overrun: what it decides from
// then on is void, so it does as little as it can.
func (w *Work) Affords(units int) bool {
	w.overrun = w.overrun || w.ceiling > 0 && w.spent+units > w.ceiling
	return !w.overrun
}

// Overrun reports whether an evaluation was cut short.
func (w *Work) Overrun() bool { return w.overrun }

// Spent returns the work so far.
func (w *Work) Spent() int { return w.spent }

// Restart leaves out the work so far, which every pass repeats before it walks. It could otherwise use up each.
func (w *Work) Restart() {
	if w.limit > 0 {
		w.limit += w.spent
	}
}

// Exhausted reports whether the limit is reached. The caller leaves work undone for that, so the pass yields.
func (w *Work) Exhausted() bool {
	w.yielded = w.yielded || w.overrun || w.limit > 0 && w.spent >= w.limit
	return w.yielded
}

// Allows reports whether a place may be evaluated now.
func (w *Work) Allows(turn Turn) bool { return !w.HadTurn(turn) && !w.Exhausted() }

// HadTurn reports whether an earlier pass of this sweep evaluated a place in vain.
func (w *Work) HadTurn(turn Turn) bool {
	had := turn.sweep == w.sweep.id && turn.pass < w.sweep.pass
	w.skipped = w.skipped || had
	return had
}

// Turn returns what a place keeps after an evaluation that decided nothing.
func (w *Work) Turn() Turn { return Turn{w.sweep.id, w.sweep.pass} }

// Yields reports whether some work has been left to the next pass so far.
func (w *Work) Yields() bool { return w.yielded }

// Partial reports whether the pass left some place out.
func (w *Work) Partial() bool { return w.yielded || w.skipped }

// Conclude tells the plan how to go on. Changed says whether this pass did anything.
func (w *Work) Conclude(plan *Plan, changed bool) {
	changed = changed || w.sweep.changed
	plan.Work, plan.Yielded = w.spent, w.yielded || w.skipped && changed
	if w.yielded {
		plan.Sweep = Sweep{w.sweep.id, w.sweep.pass + 1, changed}
	}
}

// Sweeps numbers the sweeps over one workflow. The zero value is ready to use.
type Sweeps struct{ last int }

// Begin returns the meter of a pass that goes on with a sweep, or begins one.
func (s *Sweeps) Begin(sweep Sweep, limit, ceiling int) Work {
	if sweep.id == 0 {
		sweep.id = s.last + 1
	}
	s.last = max(s.last, sweep.id)
	return Work{limit: limit, ceiling: ceiling, sweep: sweep}
}
