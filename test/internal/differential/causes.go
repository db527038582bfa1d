package differential

import (
	"regexp"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
)

// leftOutByArgo reports whether Sluice says something of a node that Argo never made.
func (c Comparison) leftOutByArgo(pattern *regexp.Regexp) bool {
	for node, message := range c.Sluice.Messages {
		if _, isHook := hookOwner(node); !isHook && node != workflowKey && c.Argo.fact(aspectNode, node) == "" && pattern.MatchString(message) {
			return true
		}
	}
	return false
}

func isSkipped(_, fact string) bool { return strings.HasPrefix(fact, "Skipped ") }

// isUnreadItem reports whether Sluice skipped an item that Argo never made, and so never read its arguments.
func (c Comparison) isUnreadItem(node, fact string) bool {
	return fact == "Skipped Skipped" && c.Argo.fact(aspectNode, node) == "" && c.Case.hasStep(node, func(step *v1alpha1.WorkflowStep) bool {
		return loops(step) && mentions(step.Arguments, ".outputs.", ".exitCode")
	})
}

// failsBeyondItsTask reports whether a step has failed within a task that succeeded, and is the parent of an omitted one.
func (o Outcome) failsBeyondItsTask(step, fact string) bool {
	return (strings.HasSuffix(fact, " Failed") || strings.HasSuffix(fact, " Error")) && o.leadsToOmitted(step) && o.hasNode(func(task, fact string) bool {
		return (fact == "Steps Succeeded" || fact == "DAG Succeeded") && (strings.HasPrefix(step, task+".") || strings.HasPrefix(step, task+"["))
	})
}

// missedHook covers a lifecycle hook that only Sluice ran, if Argo's own nodes show that it was due.
func missedHook(c Comparison, d Difference) bool {
	for key := range c.Sluice.Facts {
		hook, isNode := strings.CutPrefix(key, string(aspectNode)+" ")
		owner, name, isHook := strings.Cut(hook, ".hooks.")
		if !isNode || !isHook || c.Argo.Facts[key] != "" {
			continue
		}
		_, phase, _ := strings.Cut(c.Argo.fact(aspectNode, owner), " ")
		due := owner == "wf" && mentions(c.Case, `workflow.status == \"Running\"`) || c.Case.hasStep(owner, func(step *v1alpha1.WorkflowStep) bool {
			return step.Hooks[name].Expression == "tasks."+step.Name+`.status == "`+phase+`"`
		})
		// What follows a retry hangs from its last child, which is then the hook.
		if due && (strings.HasPrefix(d.node, hook) || d.aspect == aspectEdges && (d.node == owner || strings.HasPrefix(d.node, owner+"("))) {
			return true
		}
	}
	return false
}

var (
	inputInExpression = regexp.MustCompile(`\{\{=[^}]*inputs\.parameters`)
	taggedDefault     = regexp.MustCompile(`"valueFrom":\{[^}]*"default":"[^"]*\{\{`)
	guardedGlobal     = regexp.MustCompile(`workflow\.(status|outputs\.parameters\.\w+) \?\?`)
	emptyStandIn      = regexp.MustCompile(`is passed as an empty string`)
	itemWithTag       = regexp.MustCompile(`^node (.*\(\d+:)\{\{`)

	lacksOutput     = regexp.MustCompile(`has no value, since its step|was never produced|withParam value could not`)
	ownStandIn      = regexp.MustCompile(`is passed as (its default|the input's default|\[\])`)
	argoLacksOutput = regexp.MustCompile(`absent optional|cannot fetch \w+ from <nil>|Unable to resolve|invalid operation: int|failed to evaluate expression|withParam value could not`)
)

// inValues reports whether both sides have the node, and give it different values.
func (d Difference) inValues() bool {
	return d.argo != "" && d.sluice != "" && slices.Contains(valueAspects, d.aspect)
}

var valueAspects = []aspect{aspectInputs, aspectCommand, aspectEnv, aspectScript, aspectMetadata, aspectSettings}

// followsAnEnd reports whether it can come of one side giving up. What both sides ran must still have been the same,
// unless it is a hook, which is told how things ended.
func (d Difference) followsAnEnd() bool {
	_, isHook := hookOwner(d.node)
	return isHook || !d.inValues()
}

// onlyIn reports whether the facts are the same but for tags of some variables, which Argo has left as they are.
func (d Difference) onlyIn(variables string) bool {
	parts := regexp.MustCompile(`\{\{[^{}]*(?:`+variables+`)[^{}]*\}\}`).Split(d.argo, -1)
	for i := range parts {
		parts[i] = regexp.QuoteMeta(parts[i])
	}
	return regexp.MustCompile(`(?s)^` + strings.Join(parts, ".*") + `$`).MatchString(d.sluice)
}

var hookSuffix = regexp.MustCompile(`\.(onExit|hooks\.\w+)(\(\d+\))?$`)

func hookOwner(node string) (owner string, isHook bool) {
	owner = hookSuffix.ReplaceAllString(node, "")
	return owner, owner != node
}

func mentions[T any](value T, texts ...string) bool {
	encoded := string(encode(value))
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(encoded, text) })
}

func withoutParameters(fact string, names []string) string {
	return strings.TrimSpace(regexp.MustCompile(`\b(`+strings.Join(names, "|")+`)="(\\.|[^"\\])*" ?`).ReplaceAllString(fact, ""))
}
