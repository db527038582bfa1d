package flow

import (
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/internal/lock"
)

// A daemon lets its dependants start while it still runs. So its group finishes before it does, and is walked on.
// If the daemon then fails, that reaches steps which have begun already: they wait while it is retried, and in a
// steps template they are stopped if it stays down.

// daemonScope is what the daemons of the enclosing templates mean for a part of the walk.
type daemonScope struct {
	// paused means that one of them is being retried, so nothing may start.
	paused bool
	// lost is the cause to end with, if one has failed for good. It spares the exit handlers further in.
	lost              nodes.Cause
	lostInExitHandler bool
}

// Suspended reports whether the workflow or a daemon holds this part of the walk.
func (w *walk) Suspended() bool { return w.around.paused || w.State.Suspended() }

// Halt is [pass.State.Halt] for this part of the walk.
func (w *walk) Halt(inExitHandler bool) nodes.Cause {
	if cause := w.State.Halt(inExitHandler); !cause.None() || inExitHandler && !w.around.lostInExitHandler {
		return cause
	}
	return w.around.lost
}

// whilePaused walks a part in which nothing may start.
func (w *walk) whilePaused(part func()) {
	before, thaw := w.around, w.admission.Freeze(lock.Standing{})
	w.around.paused = true
	part()
	w.around = before
	thaw()
}

// whileLost walks a part of a steps call that must end, since the daemon in an earlier group has failed.
func (w *walk) whileLost(c *call, group *v1alpha1.NodeStatus, part func()) {
	before := w.around
	w.around = daemonScope{lostInExitHandler: c.OnExit, lost: nodes.Cause{
		Reason: v1alpha1.NodeReasonAborted, Message: "stopped, since a daemon of an earlier step failed: " + group.Message,
	}}
	part()
	w.around = before
}

// daemonSearch looks for daemons in a step group or a task group, and spares later passes a search that found none.
type daemonSearch struct{ none bool }

// finds reports whether a group has a daemon that runs or has failed.
func (s *daemonSearch) finds(w *walk, group *v1alpha1.NodeStatus) bool {
	if s.none {
		return false
	}
	// This is not counted as work: every pass repeats it, so it could use up each.
	found := slices.ContainsFunc(group.Children, func(id string) bool {
		child := w.Nodes.Get(id)
		return child != nil && (nodes.IsDaemoned(child) || nodes.IsDaemonDown(child) || child.Phase.Unsuccessful() && w.Nodes.IPOf(child) != "")
	})
	stored := w.Nodes.Stored(group.ID)
	s.none = !found && stored != nil && stored.Phase.Finished()
	return found
}

// stands reports whether a group keeps the end that it has. Only a daemon's failure changes that.
func stands(group *v1alpha1.NodeStatus, failed bool) bool {
	return group.Phase.Unsuccessful() || group.Phase.Finished() && !failed
}

// progressOf counts a daemon that serves as done, since its group is.
func progressOf(node *v1alpha1.NodeStatus) nodes.Progress {
	progress := nodes.ProgressOf(node)
	if node.Type == v1alpha1.NodeTypePod && nodes.IsDaemoned(node) {
		progress.Done = progress.Total
	}
	return progress
}

// followDaemon gives a retry node the state of its latest attempt, if that or an earlier one has served as a daemon.
func followDaemon(w *walk, retry, attempt *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	serves := nodes.IsDaemoned(attempt)
	if serves == nodes.IsDaemoned(retry) {
		return retry
	}
	if serves && retry.Daemoned != nil {
		readdress(w, retry)
	}
	return w.Nodes.Update(retry.ID, func(n *v1alpha1.NodeStatus) { n.Daemoned = &serves })
}

// readdress makes what has yet to start forget the addresses of a daemon's earlier attempts.
func readdress(w *walk, retry *v1alpha1.NodeStatus) {
	attempts := w.Nodes.Attempts(retry)
	outdated := func(input v1alpha1.Parameter) bool {
		return slices.ContainsFunc(attempts, func(attempt *v1alpha1.NodeStatus) bool {
			return attempt.PodIP != "" && attempt.Phase.Finished() && strings.Contains(input.Value.String(), attempt.PodIP)
		})
	}
	for node := range w.Nodes.All() {
		waits := node.Phase == v1alpha1.NodePending && !w.bodies.Started(node) || node.Type == v1alpha1.NodeTypeRetry && !node.Phase.Finished()
		if waits && node.Inputs != nil && slices.ContainsFunc(node.Inputs.Parameters, outdated) {
			w.Nodes.Update(node.ID, func(n *v1alpha1.NodeStatus) { n.Inputs = nil })
		}
	}
	w.Work.Spend(pass.VisitWork * w.Nodes.Len())
	w.cache.bindings++
}

// restoreInputs shows the inputs of a node that has been bound again after [readdress].
func restoreInputs(w *walk, c *call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if node == nil || node.Inputs != nil || !nodes.IsWaiter(node) && node.Type != v1alpha1.NodeTypeRetry {
		return node
	}
	return w.Nodes.Update(c.ID, func(n *v1alpha1.NodeStatus) { n.Inputs = c.nodeInputs() })
}

// dismissDaemons ends the daemons of a steps or DAG node that has ended, or with no boundary those of the workflow.
// They succeed at once. Their bodies then stop them, and they keep their slots until that is done.
func dismissDaemons(w *walk, boundary string) {
	for _, daemon := range w.Nodes.Daemons(boundary) {
		daemon = w.Nodes.Update(daemon.ID, func(n *v1alpha1.NodeStatus) {
			w.Nodes.MarkFinished(n, v1alpha1.NodeSucceeded, nodes.Cause{})
			if n.Type == v1alpha1.NodeTypePod {
				n.TaskResultSynced = new(false) // It reports its outputs as it stops.
			}
		})
		if c := w.daemons[daemon.ID]; c != nil && c.Attempt == 0 && c.Settings != nil && c.Def.Metrics != nil {
			emitMetrics(w, c.Def.Metrics, w.resolver.In(&c.Call), daemon)
		}
	}
}
