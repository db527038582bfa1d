package engine

import (
	"fmt"
	"maps"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
)

const exitSuffix = ".onExit"

// hookKinds says which of a step's hooks belong to a node. A looped task splits them between its group and its items.
type hookKinds uint8

const (
	lifecycleHooks hookKinds = 1 << iota
	exitHook
)

// hookSet is the hooks of one call.
type hookSet struct {
	lifecycle []*call
	exit      *call
}

// hookSteps returns hooks as steps that are named after them, with the expression as When.
func hookSteps(onExit string, hooks v1alpha1.LifecycleHooks) []*v1alpha1.WorkflowStep {
	var steps []*v1alpha1.WorkflowStep
	if onExit != "" {
		steps = append(steps, &v1alpha1.WorkflowStep{Name: v1alpha1.ExitHook, Template: onExit})
	}
	for _, name := range slices.Sorted(maps.Keys(hooks)) {
		if hook := hooks[name]; name != v1alpha1.ExitHook || onExit == "" {
			steps = append(steps, &v1alpha1.WorkflowStep{
				Name: name, Template: hook.Template, TemplateRef: hook.TemplateRef, Arguments: hook.Arguments, When: hook.Expression,
			})
		}
	}
	return steps
}

func (p *pass) hooksOf(c *call) *hookSet {
	if c.hooks != nil {
		return c.hooks
	}
	c.hooks = &hookSet{}
	for _, step := range hookSteps(c.step.OnExit, c.step.Hooks) {
		hook := &call{step: step, boundary: c.boundary, owner: c, item: c.item, depth: c.depth, hook: true, onExit: c.onExit}
		if step.Name == v1alpha1.ExitHook {
			hook.address, hook.onExit = p.addressOf(c.name+exitSuffix), true
			c.hooks.exit = hook
		} else {
			hook.address = p.addressOf(c.name + ".hooks." + step.Name)
			c.hooks.lifecycle = append(c.hooks.lifecycle, hook)
		}
	}
	return c.hooks
}

// runHooks runs the hooks that are due for a call's node, and reports whether all of those have finished.
func (p *pass) runHooks(c *call, node *v1alpha1.NodeStatus, kinds hookKinds) bool {
	if c.step.OnExit == "" && len(c.step.Hooks) == 0 {
		return true
	}
	hooks, parents, done := p.hooksOf(c), below(c.id), true
	if kinds&lifecycleHooks != 0 {
		for _, hook := range hooks.lifecycle {
			_, finished := p.runHook(hook, parents)
			done = done && finished
		}
	}
	if done && kinds&exitHook != 0 && hooks.exit != nil && hasRun(node) {
		_, done = p.runHook(hooks.exit, parents)
	}
	return done
}

// runHook starts a hook when its expression is true. It returns its node, if any, and whether nothing is left to do.
func (p *pass) runHook(hook *call, parents edges) (*v1alpha1.NodeStatus, bool) {
	if p.at(&hook.address) == nil {
		if p.halt(hook) != "" {
			return nil, true
		}
		if expression := hook.step.When; expression != "" {
			due, err := evalBool(expression, p.scopeAround(hook))
			if err != nil && p.hasFinished(hook.owner) {
				return p.endUnrun(hook, parents, v1alpha1.NodeError, fmt.Sprintf("hooks.%s.expression: %v", hook.step.Name, err)), true
			}
			// Until the owner has finished, the expression may need outputs that are still to come.
			if !due {
				return nil, true
			}
		}
	}
	node := p.run(hook, parents)
	return node, node != nil && node.Phase.Finished()
}

func (p *pass) hasFinished(c *call) bool {
	node := p.node(c.id)
	return node == nil || node.Phase.Finished()
}
