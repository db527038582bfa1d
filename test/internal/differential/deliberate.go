package differential

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
)

// Exception is a deliberate difference.
type Exception struct {
	// Row is the first cell of its row in docs/compatibility.md.
	Row    string
	covers func(Comparison, Difference) bool
}

// Deliberate lists the differences that a comparison passes over. Each covers as little as its cause allows.
var Deliberate = []Exception{
	{
		Row: "The inputs of a node that is no pod hold `{{retries}}` or `{{pod.name}}`",
		covers: func(c Comparison, d Difference) bool {
			return d.aspect == aspectInputs && !strings.HasPrefix(c.Argo.fact(aspectNode, d.node), "Pod ") && d.onlyIn(`retries|lastRetry|pod\.name`)
		},
	},
	{
		Row: "A hook names the `result` or `exitCode` of its own step",
		covers: func(c Comparison, d Difference) bool {
			owner, isHook := hookOwner(d.node)
			return isHook && d.inValues() && c.Case.hasStep(owner, func(step *v1alpha1.WorkflowStep) bool {
				return mentions(step.Hooks, "s."+step.Name+".outputs.result", "s."+step.Name+".exitCode")
			})
		},
	},
	{
		Row: "A lifecycle hook names other steps, and its own has no outputs",
		covers: func(c Comparison, d Difference) bool {
			owner, _, isHook := strings.Cut(d.node, ".hooks.")
			return isHook && d.inValues() && c.Argo.fact(aspectOutputs, owner) == "" && c.Case.hasStep(owner, func(step *v1alpha1.WorkflowStep) bool {
				return slices.ContainsFunc(slices.Collect(maps.Values(step.Hooks)), func(hook v1alpha1.LifecycleHook) bool {
					return mentions(hook.Arguments, "steps.", "tasks.")
				})
			})
		},
	},
	{
		Row: "The workflow's hook or exit handler has `??` after `workflow.status` or a global output",
		covers: func(c Comparison, d Difference) bool {
			owner, _ := hookOwner(d.node)
			return owner == "wf" && d.node != owner && d.inValues() && strings.Contains(d.argo, "none") && guardedGlobal.Match(encode(c.Case))
		},
	},
	{
		Row: "A step's exit hook has been passed an empty string for a missing output",
		covers: func(c Comparison, d Difference) bool {
			return d.aspect == aspectOutputs && c.Sluice.says(emptyStandIn) && d.argo == strings.ReplaceAll(d.sluice, `"fallback"`, `""`)
		},
	},
	{
		Row: "A task that retries and has a hook fails, and its dependants are omitted",
		covers: func(c Comparison, d Difference) bool {
			return d.followsAnEnd() && c.Argo.hasNode(func(node, fact string) bool {
				owner, isHook := hookOwner(node)
				phase := c.Argo.fact(aspectNode, owner)
				return isHook && fact == "Pod Succeeded" && (phase == "Retry Failed" || phase == "Retry Error") && c.Argo.leadsToOmitted(node)
			})
		},
	},
	{
		Row: "A task succeeds though its last step failed under `continueOn`, and its dependants are omitted",
		covers: func(c Comparison, d Difference) bool {
			return c.Argo.Phase() != "Succeeded" && c.Sluice.Phase() == "Succeeded" && d.followsAnEnd() && c.Argo.hasNode(c.Argo.failsBeyondItsTask)
		},
	},
	{
		Row: "A task that retries has a lifecycle hook on its end",
		covers: func(c Comparison, d Difference) bool {
			return d.aspect == aspectEdges && c.Argo.hasNode(func(hook, _ string) bool {
				owner, _, isHook := strings.Cut(hook, ".hooks.")
				return isHook && strings.HasPrefix(c.Argo.fact(aspectNode, owner), "Retry ") && (d.node == hook || strings.HasPrefix(d.node, owner+"("))
			})
		},
	},
	{
		Row: "A DAG's omitted task depends on one that failed and on one in `Error`",
		covers: func(c Comparison, d Difference) bool {
			root := cmp.Or(strings.TrimPrefix(d.node, workflowKey), "wf")
			hasTask := func(phase string) bool {
				return c.Argo.hasNode(func(node, fact string) bool {
					return strings.HasPrefix(node, root+".") && strings.HasSuffix(fact, phase)
				})
			}
			return strings.Replace(d.argo, "Error", "Failed", 1) == strings.Replace(d.sluice, "Error", "Failed", 1) && !d.inValues() &&
				strings.HasPrefix(c.Argo.fact(aspectNode, root), "DAG ") && hasTask(" Omitted") && hasTask(" Failed") && hasTask(" Error")
		},
	},
	{
		Row: "A task's lifecycle hook retries",
		covers: func(c Comparison, d Difference) bool {
			return c.Argo.Phase() == "Running" && d.followsAnEnd() && c.Argo.hasNode(func(node, fact string) bool {
				return strings.Contains(node, ".hooks.") && fact == "Retry Running"
			})
		},
	},
	{
		Row: "An expression in an `inline` template reads that template's inputs",
		covers: func(c Comparison, d Difference) bool {
			// What a step without a pod was given shows only in its reply.
			echoed := d.aspect == aspectOutputs && strings.Contains(d.argo, "<nil>")
			return (d.inValues() || echoed) && c.Case.hasStep(d.node, func(step *v1alpha1.WorkflowStep) bool {
				return step.Inline != nil && inputInExpression.Match(encode(step.Inline))
			})
		},
	},
	{
		Row: "The `default` of a skipped step's output holds a tag",
		covers: func(c Comparison, d Difference) bool {
			return d.onlyIn(`workflow\.`) && c.Argo.hasNode(isSkipped) && taggedDefault.Match(encode(c.Case))
		},
	},
	{
		Row: "`withItems` holds a step's output, and `when` is false before `{{item}}` is filled in",
		covers: func(c Comparison, d Difference) bool {
			for key := range c.Argo.Facts {
				if item := itemWithTag.FindStringSubmatch(key); item != nil && strings.Contains(d.node+d.argo+d.sluice, item[1]) {
					return true
				}
			}
			return false
		},
	},
	{
		Row:    "A hook's phase lasts for no whole pass, as when a step is quick or ends its DAG",
		covers: missedHook,
	},
	{
		Row: "A hook or exit handler names an output that was never produced",
		covers: func(c Comparison, d Difference) bool {
			_, isHook := hookOwner(d.node)
			note := c.Sluice.Messages[d.node]
			if !isHook || !d.inValues() || !lacksOutput.MatchString(note) {
				return false
			}
			// Whether Argo has a global output that was reported without a value depends on the pass.
			return ownStandIn.MatchString(note) || strings.Contains(d.sluice, "{{=") || d.onlyIn(`workflow\.outputs`)
		},
	},
	{
		Row: "A DAG's own output has a `globalName`",
		covers: func(c Comparison, d Difference) bool {
			names := c.Case.globalsOfDAGs()
			if d.aspect == aspectGlobals {
				return len(names) > 0 && d.argo == withoutParameters(d.sluice, names)
			}
			return strings.HasPrefix(d.node, "wf.onExit") && d.inValues() &&
				slices.ContainsFunc(names, func(name string) bool { return mentions(c.Case, "workflow.outputs.parameters."+name) })
		},
	},
	{
		Row: "A step names an output that will never exist",
		covers: func(c Comparison, d Difference) bool {
			if c.Argo.Phase() == "Running" {
				return (c.Sluice.says(lacksOutput) || c.Sluice.hasNode(c.isUnreadItem)) && d.followsAnEnd()
			}
			// A DAG may fail for another reason while such a task waits.
			return c.Argo.Phase() != "Succeeded" && c.leftOutByArgo(lacksOutput) && d.followsAnEnd()
		},
	},
	{
		Row: "A step's arguments, or a template's outputs, cannot be resolved",
		covers: func(c Comparison, d Difference) bool {
			return c.Argo.says(argoLacksOutput) && c.Sluice.says(lacksOutput) && d.followsAnEnd()
		},
	},
	{
		Row: "A plugin step reads a workflow's argument that holds a tag",
		covers: func(c Comparison, d Difference) bool {
			return strings.Contains(d.argo, "plugin {") && d.onlyIn(`workflow\.`)
		},
	},
	argoFails("A loop's `result` is not JSON", `invalid character`),
	argoFails("An expression has double quotes, and is resolved late", `unrecognized character: U\+005C`),
	argoFails("An expression compares a loop's `outputs.parameters`, or an item that is an object, with a string", `mismatched types map`),
	argoFails("A hook is due while `parallelism` is used up", `Max parallelism reached`),
	argoFails("An `inline` template loops", `failed to get a template|failed to resolve \{\{inputs\.`),
	argoFails("`??` follows an output of a step that has none at all", `failed to evaluate expression: cannot fetch`),
}

// argoFails is a case in which Argo ends a node with an error, and Sluice goes on.
func argoFails(row, message string) Exception {
	pattern := regexp.MustCompile(message)
	return Exception{row, func(c Comparison, d Difference) bool {
		return c.Argo.says(pattern) && !c.Sluice.says(pattern) && d.followsAnEnd()
	}}
}
