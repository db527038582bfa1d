package flow

import (
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/admission"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/internal/limits"
)

// member is a step or a task within one call of its template. If it loops, its own call only lends its name.
type member struct {
	call

	loop *loop
	// itemParent is the ID of the node that a loop's items are children of.
	itemParent string
	daemons    daemonSearch
}

// rests reports whether a member that has just been walked has ended for good. A lifecycle hook's expression may
// still turn true.
func (m *member) rests(w *walk, walked tally) bool {
	return walked.unstarted+walked.unfinished == 0 && endIsStored(w, &m.call) && !hasLifecycleHooks(m.Step)
}

// loop is the items of a looped member. An item gets a call only when the walk reaches it, and loses it once its
// end is stored, so a pass costs what is under way and not what the loop has.
type loop struct {
	items
	// source is the resolved text that the items were made from.
	source string
	// calls are those of the items before next whose end is not stored yet, by index.
	calls  map[int]*call
	roster roster
	next   int
	// begun is the index after the last item that had a node when the loop was expanded.
	begun int
	// failures are among the items that have left the roster.
	failures failures
}

// outcome is what some items of a loop come to.
type outcome struct {
	tally
	failures
}

// failures has as culprit the first item whose failure the step does not continue on, and the last that failed at all.
type failures struct{ culprit, last failedItem }

type failedItem struct {
	index int
	node  *v1alpha1.NodeStatus
}

func (o *failures) note(item *call, node *v1alpha1.NodeStatus) {
	if node == nil || !node.Phase.Unsuccessful() {
		return
	}
	failed := failedItem{item.Item.Index, node}
	if !continuesOn(item.Step, node.Phase) && (o.culprit.node == nil || failed.index < o.culprit.index) {
		o.culprit = failed
	}
	if o.last.node == nil || failed.index > o.last.index {
		o.last = failed
	}
}

// openLoop expands a looped member. If it has no items, the result is the node that stands for it, if any yet.
func (m *member) openLoop(w *walk, begun bool, parents edges) (node *v1alpha1.NodeStatus, hasItems bool) {
	node = w.Nodes.At(&m.Address)
	if node != nil && node.Type != v1alpha1.NodeTypeTaskGroup {
		return node, false
	}
	if !begun && !w.mayDecide(m.Boundary) {
		return nil, false
	}
	// The items stand once one has a stored node. Until then, they stand for as long as they resolve the same.
	if m.loop == nil || !m.loop.isStored(w) {
		if !w.Work.Allows(m.turn) && m.loop == nil {
			w.admission.Incomplete()
			return node, false
		}
		if err := m.expand(w); err != nil {
			return w.fail(&m.call, parents, err), false
		}
	}
	if m.loop == nil || m.loop.count == 0 {
		return w.endUnrun(&m.call, parents, v1alpha1.NodeSkipped, nodes.Cause{Reason: v1alpha1.NodeReasonEmptyLoop, Message: "Skipped, empty params"}), false
	}
	if !w.Nodes.Reserve(m.Name, m.loop.count, m.loop.bytes+m.loop.count*len(m.Name)) {
		m.loop = nil
		return node, false
	}
	return node, true
}

func (l *loop) isStored(w *walk) bool {
	return l.begun > 0 || l.roster.retired > 0 ||
		slices.ContainsFunc(l.roster.open, func(i int) bool { return w.Nodes.Stored(l.calls[i].ID) != nil }) ||
		slices.ContainsFunc(l.roster.lines, func(asleep *line) bool { return asleep.begun })
}

func (m *member) expand(w *walk) error {
	if m.loop != nil && !w.Work.Allows(m.turn) {
		return nil
	}
	s := w.resolver.Around(&m.Call)
	source, err := loopSource(m.Step, s)
	if skipsWhole(m.Step, s, err) {
		m.loop = nil
		return nil
	}
	if m.turn = w.Work.Turn(); err != nil || m.loop != nil && m.loop.source == source {
		return err
	}
	s.Spend(pass.VisitWork * len(source))
	l := &loop{source: source, calls: map[int]*call{}}
	if l.items, err = parseItems(m.Step, source, limits.SizeWith(w.Settings.Offloads).LoopItems); err != nil {
		return err
	}
	m.loop = l
	if parent := w.Nodes.Stored(m.itemParent); parent != nil {
		l.begun = countBegun(w, m.Name+"(", parent, l.count)
	}
	return nil
}

// countBegun returns the index after the last item that has a node.
func countBegun(w *walk, prefix string, parent *v1alpha1.NodeStatus, count int) (begun int) {
	for _, id := range parent.Children {
		if node := w.Nodes.Get(id); node != nil {
			if index, isItem := scope.ItemIndex(node.Name, prefix); isItem {
				begun = max(begun, index+1)
			}
		}
	}
	w.Work.Spend(pass.VisitWork * len(parent.Children))
	return min(begun, count)
}

// skipsWhole reports whether `when` is false for all items of a list that comes from a step, which may not have run.
func skipsWhole(step *v1alpha1.WorkflowStep, s scope.Scope, listErr error) bool {
	list := step.WithParam + scope.JSON(step.WithSequence)
	if step.When == "" || listErr == nil && !strings.Contains(list, "steps.") && !strings.Contains(list, "tasks.") {
		return false
	}
	runs, _, err := s.When(step.When)
	return err == nil && !runs
}

// runItems advances the items of an open loop, each with some kinds of its hooks.
func (m *member) runItems(w *walk, parents edges, hooks hookKinds) outcome {
	l := m.loop
	all := outcome{failures: l.failures}
	visit := func(index int) (part tally, ended bool) {
		item := l.calls[index]
		node := w.runStep(item, parents)
		hooksDone := node == nil || node.Type == v1alpha1.NodeTypeSkipped && hooks != exitHook || runHooks(w, item, node, hooks)
		part.add(node, hooksDone)
		all.note(item, node)
		if ended = node != nil && hooksDone && endIsStored(w, item); ended {
			l.failures.note(item, node)
			delete(l.calls, index)
		}
		return part, ended
	}
	all.tally = l.roster.advance(w, m.OnExit, visit)
	for ; l.next < l.count && (l.next < l.begun || l.restWaitsWith() == nil && w.mayBegin(m.Boundary, m.OnExit, false) && !w.Work.Exhausted()); l.next++ {
		item := &call{Call: m.Call}
		item.Item = &scope.Item{Index: l.next, Value: l.value(l.next)}
		item.Address = w.Nodes.AddressOf(m.Name + item.Item.Suffix())
		l.calls[l.next] = item
		l.roster.add(w, l.next, visit, &all.tally)
	}
	l.roster.countSleepers(w, &all.tally)
	rest := l.count - l.next
	if first := l.restWaitsWith(); first != nil && rest > 0 {
		w.admission.Deferred = append(w.admission.Deferred, admission.Backlog{Queue: first.backlog.Queue, Steps: rest, Work: rest * first.backlog.Work})
	}
	all.unstarted += rest
	return all
}

// restWaitsWith returns a deferred item if all that have no call yet would only be deferred behind it, or else nil.
func (l *loop) restWaitsWith() *sleeper {
	for _, asleep := range l.roster.lines {
		first := &asleep.sleepers[0]
		if item := l.calls[first.number]; !asleep.begun && item.Settings != nil && item.FixedLocks && !scope.ComputesTarget(item.Step) {
			return first
		}
	}
	return nil
}
