package flow

import (
	"fmt"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/controller/internal/engine/templates"
)

// hookKinds says which of a step's hooks belong to a node. A looped task splits them between its group and its items.
type hookKinds uint8

const (
	lifecycleHooks hookKinds = 1 << iota
	exitHook
)

func hasHooks(step *v1alpha1.WorkflowStep) bool { return step.OnExit != "" || len(step.Hooks) > 0 }

func hasLifecycleHooks(step *v1alpha1.WorkflowStep) bool {
	_, exits := step.Hooks[v1alpha1.ExitHook]
	return len(step.Hooks) > 1 || len(step.Hooks) == 1 && !exits
}

// endIsStored reports whether a call's node, and each that its hooks have, had finished as they are before this pass.
func endIsStored(w *walk, c *call) bool {
	stored := w.Nodes.Stored(c.ID)
	return stored != nil && stored.Phase.Finished() && stored == w.Nodes.Get(c.ID) &&
		!slices.ContainsFunc(c.hooks, func(hook *call) bool { return hook != nil && w.Nodes.Ended(hook.ID) })
}

// hooksOf returns the calls of a step's lifecycle hooks, and that of its exit handler or nil.
func hooksOf(w *walk, c *call) (lifecycle []*call, exit *call) {
	if c.hooks == nil {
		for _, step := range templates.Hooks(c.Step) {
			hook := &call{Call: scope.Call{
				Address: w.Nodes.AddressOf(c.Name + ".hooks." + step.Name), Step: step,
				Boundary: c.Boundary, Owner: &c.Call, Item: c.Item, Depth: c.Depth, Hook: true, InHook: true, OnExit: c.OnExit,
			}}
			if step.Name == v1alpha1.ExitHook {
				hook.Address, hook.OnExit, exit = w.Nodes.AddressOf(c.Name+nodes.ExitSuffix), true, hook
			} else {
				c.hooks = append(c.hooks, hook)
			}
		}
		c.hooks = append(c.hooks, exit)
	}
	return c.hooks[:len(c.hooks)-1], c.hooks[len(c.hooks)-1]
}

// runHooks runs the hooks that are due for a call's node, and reports whether all of those have finished.
func runHooks(w *walk, c *call, node *v1alpha1.NodeStatus, kinds hookKinds) bool {
	if !hasHooks(c.Step) {
		return true
	}
	lifecycle, exit := hooksOf(w, c)
	parents, done := below(c.ID), true
	if kinds&lifecycleHooks != 0 {
		for _, hook := range lifecycle {
			_, finished := runHook(w, hook, parents)
			done = done && finished
		}
	}
	if done && kinds&exitHook != 0 && exit != nil && nodes.HasRun(node) {
		_, done = runHook(w, exit, parents)
	}
	return done
}

// runHook starts a hook when its expression is true. It returns its node, if any, and whether nothing is left to do.
func runHook(w *walk, hook *call, parents edges) (*v1alpha1.NodeStatus, bool) {
	if w.Nodes.At(&hook.Address) == nil {
		if !w.Halt(hook.OnExit).None() {
			return nil, true
		}
		if hook.Step.When != "" && !hook.due {
			if node, done := judgeHook(w, hook, parents); !hook.due {
				return node, done
			}
		}
	}
	node := w.run(hook, parents)
	return node, node != nil && nodes.IsSettled(node)
}

// judgeHook evaluates a hook's expression, and marks the hook as due if it is true. Otherwise it returns as runHook.
func judgeHook(w *walk, hook *call, parents edges) (*v1alpha1.NodeStatus, bool) {
	w.Stir()
	owner, phase := w.Nodes.Get(hook.Owner.ID), v1alpha1.NodeFailed
	if owner != nil {
		phase = owner.Phase
	}
	if phase == hook.ownerPhase && w.Work.HadTurn(hook.turn) {
		return nil, true
	} else if w.Work.Exhausted() {
		return nil, false
	}
	// Until the owner has finished, the expression may need outputs that are still to come.
	s := w.resolver.Around(&hook.Call)
	if !phase.Finished() {
		s = s.Strict()
	}
	due, err := s.Bool(hook.Step.When)
	if !due && hook.Step.Name != v1alpha1.ExitHook && owner != nil && wasRunning(owner) {
		// A quick step is never seen as Running, and a hook on that phase must not depend on timing.
		hook.Late = true
		due, _ = s.Strict().Bool(hook.Step.When)
		hook.Late = due
	}
	if !due && err != nil && phase.Finished() {
		return w.fail(hook, parents, fmt.Errorf("hooks.%s.expression: %w", hook.Step.Name, err)), true
	}
	if hook.due = due; !due {
		hook.turn, hook.ownerPhase = w.Work.Turn(), phase
	}
	return nil, true
}

// wasRunning reports whether a node has finished, and has been Running on the way.
func wasRunning(node *v1alpha1.NodeStatus) bool {
	switch {
	case !nodes.HasRun(node), node.Type == v1alpha1.NodeTypeSkipped, node.Reason == v1alpha1.NodeReasonLockNotAcquired:
		return false
	case node.MemoizationStatus != nil && node.MemoizationStatus.Hit:
		return false
	}
	return node.Type != v1alpha1.NodeTypePod || node.Outputs != nil || node.Phase == v1alpha1.NodeSucceeded
}
