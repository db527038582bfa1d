package scope

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
)

// standInFor gives a value to a variable that has none, where going on is better than failing.
func standInFor(s Scope, name string) (string, bool) {
	if name == "workflow.scheduledTime" {
		// A workflow that was written for a schedule is often submitted by hand too.
		return s.State.Next.CreationTimestamp.UTC().Format(time.RFC3339), true
	}
	group, rest, _ := strings.Cut(name, ".")
	global, isGlobal := strings.CutPrefix(name, "workflow.outputs.parameters.")
	if s.strict || s.user == nil || !s.user.InHook || !isGlobal && group != "steps" && group != "tasks" {
		return "", false
	}
	// Clean-up must run, above all after the failure that kept an output from being produced. Argo leaves the tag
	// in the text, except for the parameters of the hook's own pod, which its executor reports as empty.
	value, told := "{{"+name+"}}", "as it is written"
	if isGlobal {
		if fallback, exists := defaultOf(s, declaredGlobal(s, global)); exists {
			value, told = fallback, "as its default"
		}
	} else if isOutputOfOwnPod(s, rest) {
		value, told = "", "as an empty string"
	}
	s.user.Note = cmp.Or(s.user.Note, "{{"+name+"}} was never produced, and is passed "+told)
	return value, true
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
