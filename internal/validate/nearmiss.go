package validate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sluice.dev/sluice/internal/suggest"
	"sluice.dev/sluice/internal/template"
)

// A tag that names no variable is left as text, since it may be meant for another program. This file looks for
// those that were more likely meant for the workflow.

var (
	variableRoots = []string{"inputs", "outputs", "workflow", "steps", "tasks", "item", "pod", "node", "lastRetry"}
	retryNames    = []string{"retries", "lastRetry.exitCode", "lastRetry.status", "lastRetry.duration", "lastRetry.message"}

	plainName = regexp.MustCompile(`^[A-Za-z][-\w./]*$`)
	// brokenTag finds a variable that has fewer than two braces on one side.
	brokenTag = regexp.MustCompile(`(\{+) *((?:inputs|workflow|steps|tasks)\.[-\w.]+) *(\}+|\{\{|)`)
)

// tagReview looks at the tags of one field.
type tagReview struct {
	*findings

	globals *globals
	scope   *scope
	at      *path
}

func (r tagReview) known(name string) bool {
	return r.scope.sees(name) || r.globals.has(name) || name == "node.name"
}

func (r tagReview) names(typed string) []string {
	return slices.Concat(r.globals.names(), r.scope.names(typed), retryNames, []string{"node.name"})
}

// meant returns the variable that a name is a slip for, or "".
func (r tagReview) meant(name string) string {
	root, rest, dotted := strings.Cut(name, ".")
	if near := suggest.Nearest(root, variableRoots); dotted && near != "" && !slices.Contains(variableRoots, root) {
		// {{items.name}} is as likely to be another program's, unless {{item.name}} exists here.
		if name = near + "." + rest; r.known(name) || slices.Contains(retryNames, name) {
			return name
		}
	}
	for _, prefix := range []string{"inputs.", "workflow."} {
		if root == "parameters" && r.known(prefix+name) {
			return prefix + name
		}
	}
	return nearVariable(name, r.names(name))
}

// nearVariable judges nearness without the parts that both names start with, which would make any two
// parameters look alike.
func nearVariable(name string, known []string) string {
	near := suggest.Nearest(name, known)
	typed, meant := name, near
	for {
		typedPart, typedRest, typedMore := strings.Cut(typed, ".")
		meantPart, meantRest, meantMore := strings.Cut(meant, ".")
		if !typedMore || !meantMore || typedPart != meantPart {
			break
		}
		typed, meant = typedRest, meantRest
	}
	if suggest.Nearest(typed, []string{meant}) == "" {
		return ""
	}
	return near
}

// foreignTag reviews a tag that validation takes for text. Spaces inside the braces are Jinja's and Helm's habit.
func (r tagReview) foreignTag(name string, spaced bool) {
	cause := fmt.Sprintf("{{%s}} is no variable here, and stays as text", clip(name))
	switch {
	case !plainName.MatchString(name) || name == "node.name" || r.scope.inMetrics:
	case name == "item":
		if !spaced && !r.scope.partial && !r.scope.inLoop() {
			r.warn(r.at, cause, "only the step with the loop sees it: pass it as an argument")
		}
	case slices.Contains(retryNames, name):
		if !r.scope.partial && !r.globals.retries && !r.scope.retried() {
			r.warn(r.at, cause, "it needs a retryStrategy")
		}
	case !spaced && r.scope.sees("inputs.parameters."+name):
		r.warn(r.at, cause, "did you mean {{inputs.parameters."+name+"}}?")
	case !spaced && r.globals.own["parameters."+name]:
		r.warn(r.at, cause, "did you mean {{workflow.parameters."+name+"}}?")
	default:
		if meant := r.meant(name); meant != "" {
			r.warn(r.at, cause, "did you mean {{"+meant+"}}?")
		}
	}
}

func (r tagReview) braces(text string) {
	for _, match := range brokenTag.FindAllStringSubmatch(text, maxProblems) {
		if match[3] == "{{" { // The rest of the name is a tag of its own.
			continue
		}
		if (len(match[1]) < 2 || len(match[3]) < 2) && len(match[1])+len(match[3]) > 1 && r.known(match[2]) {
			r.warn(r.at, fmt.Sprintf("%s lacks a brace, and stays as text", clip(match[0])), "did you mean {{"+clip(match[2])+"}}?")
		}
	}
}

// expression warns of a variable that an expression reads only if it is near a known one: an expression may
// also read a whole group, or a member of a value.
func (r tagReview) expression(source string) {
	variables, _ := template.Variables(source) // A mistake of syntax is reported elsewhere.
	for _, variable := range variables {
		name := variable.Name
		r.globals.noteRead(name, variable.Partial)
		if !r.reviewing() || variable.Partial || r.known(name) || r.scope.inMetrics || slices.Contains(retryNames, name) {
			continue
		}
		cause, known := fmt.Sprintf("%s is not a variable", clip(name)), r.names(name)
		slices.Sort(known)
		startsWith := func(prefix string) int {
			return slices.IndexFunc(known, func(other string) bool { return strings.HasPrefix(other, prefix) })
		}
		if startsWith(name+".") >= 0 {
			continue
		}
		if dashed := startsWith(name + "-"); dashed >= 0 {
			group := name[:strings.LastIndex(name, ".")]
			part, _, _ := strings.Cut(known[dashed][len(group)+1:], ".")
			r.warn(r.at, cause, fmt.Sprintf("a '-' subtracts: write %s[%q]", group, part))
		} else if meant := r.meant(name); meant != "" {
			r.warn(r.at, cause, "did you mean "+meant+"?")
		}
	}
}
