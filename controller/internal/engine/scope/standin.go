package scope

import (
	"maps"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/internal/template"
)

// standInFor gives a value to a variable that has none, where going on is better than failing.
func standInFor(s Scope, name string) (value any, exists bool) {
	group, rest, _ := strings.Cut(name, ".")
	global, isGlobal := strings.CutPrefix(name, "workflow.outputs.parameters.")
	isMember := group == "steps" || group == "tasks"
	switch {
	case name == "workflow.scheduledTime":
		// A workflow that was written for a schedule is often submitted by hand too.
		return s.State.Next.CreationTimestamp.UTC().Format(time.RFC3339), true
	case s.strict:
		return nil, false
	case isMember && s.call != nil && members{s}.isAggregate(rest):
		s.noteMissing(name, "as []")
		return "[]", true
	case s.user == nil || !s.user.InHook || !isGlobal && !isMember:
		return nil, false
	}
	// Clean-up must run, above all after the failure that kept an output from being produced. Argo leaves the tag
	// in the text, unless a pod has reported the parameter without a value.
	value, told := any(template.AsWritten("{{"+name+"}}")), "as it is written"
	var declared *v1alpha1.Parameter
	if isGlobal {
		declared = declaredGlobal(s, global)
	}
	switch fallback, hasDefault := defaultOf(s, declared); {
	case hasDefault:
		value, told = fallback, "as its default"
	case s.blank != "":
		value, told = s.blank, "as "+s.blank
	case isGlobal && wasReported(s, global) || isMember && isOutputOfOwnPod(s, rest):
		value, told = "", "as an empty string"
	}
	s.noteMissing(name, told)
	return value, true
}

// noteMissing tells, on the user's node, of the first output that it lacks.
func (s Scope) noteMissing(name, told string) {
	if s.user != nil && s.user.Note == "" {
		s.user.Note = "{{" + name + "}} was never produced, and is passed " + told
	}
}

// wasReported reports whether a node lists an output of that globalName.
func wasReported(s Scope, name string) bool {
	s.Spend(pass.VisitWork * s.State.Nodes.Len())
	for node := range s.State.Nodes.All() {
		if node.Outputs != nil && slices.ContainsFunc(node.Outputs.Parameters, func(p v1alpha1.Parameter) bool { return p.GlobalName == name }) {
			return true
		}
	}
	return false
}

func isOutputOfOwnPod(s Scope, path string) bool {
	step, field, _ := strings.Cut(path, ".")
	if s.hook == nil || s.call == nil || s.hook.Owner.Step.Name != step {
		return false
	}
	m := members{s}
	node, _ := m.node(step)
	if node == nil {
		return false
	}
	last := m.latestAttempt(node)
	return last.Type == v1alpha1.NodeTypePod && last.Outputs != nil && m.declaredOutput(s.hook.Owner.Step, node, field) != nil
}

// declaredGlobal returns an output that has the globalName and a default, or nil.
func declaredGlobal(s Scope, name string) *v1alpha1.Parameter {
	stored := s.State.Next.Status.StoredTemplates
	known := slices.Clone(s.State.Spec.Templates)
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		known = append(known, stored[key])
	}
	s.Spend(pass.VisitWork * len(known))
	for _, tmpl := range known {
		for i, output := range tmpl.Outputs.Parameters {
			if output.GlobalName == name && output.ValueFrom != nil && output.ValueFrom.Default != nil {
				return &tmpl.Outputs.Parameters[i]
			}
		}
	}
	return nil
}
