package spec

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/internal/merge"
	"sluice.dev/sluice/internal/validate"
)

// edit is the verdict on the spec of a workflow that has had its first pass, and which a client may have changed.
//
// While the workflow's own spec is bad, the last good one runs from status.storedWorkflowTemplateSpec. So the edit is
// not lost, and a restart changes nothing.
type edit struct {
	// stored is the spec to run, or nil for the workflow's own.
	stored *v1alpha1.WorkflowSpec
	// refusal says why the own spec does not run, and noEffect which parts of an edit that was accepted do not apply.
	refusal, noEffect string
	// held means that no good spec is known. What runs goes on, and nothing new starts.
	held bool
}

func judgeEdit(s *pass.State, check func(stored *v1alpha1.WorkflowSpec) error) (*edit, error) {
	own, stored := &s.Next.Spec, s.Workflow.Status.StoredWorkflowTemplateSpec
	accepted, problem := &edit{}, s.MalformedSpec
	if own.WorkflowTemplateRef != nil {
		accepted.stored, accepted.noEffect = overlay(own, stored, s.Settings.TemplateReferencing), withoutEffect(own, s.EarlierSpec, s.Settings.TemplateReferencing)
	}
	if problem == nil {
		if problem = check(accepted.stored); problem == nil {
			return accepted, nil
		} else if pass.IsNotYet(problem) {
			return nil, problem
		}
	}
	if s.Next.Generation == 1 {
		return nil, InvalidError{problem} // It was created with a status, and nobody has edited it.
	}
	refusal := "The spec is not valid: " + problem.Error()
	if lastGood := cmp.Or(stored, s.EarlierSpec); lastGood != nil {
		if err := check(lastGood); err == nil || pass.IsNotYet(err) {
			return &edit{stored: lastGood, refusal: refusal + ". The workflow goes on as it was"}, nil
		}
	}
	// The edit was made while no controller ran.
	if harmless(s.MalformedSpec) && check(stored) == nil {
		return &edit{stored: stored, refusal: refusal + ". The workflow goes on without it"}, nil
	}
	return &edit{stored: stored, refusal: refusal + ". Nothing new starts until it is mended", held: true}, nil
}

// overlay applies a workflow's own spec to the one that was stored from its reference.
func overlay(own, stored *v1alpha1.WorkflowSpec, restrictions string) *v1alpha1.WorkflowSpec {
	if restrictions != "" {
		own = merge.Restricted(own)
	}
	if merged := merge.Spec(own, stored, nil); scope.JSON(merged) != scope.JSON(stored) {
		return merged
	}
	return stored
}

// withoutEffect warns of the parts of an edit that cannot apply to a spec which has been merged with its reference.
func withoutEffect(own, earlier *v1alpha1.WorkflowSpec, restrictions string) string {
	if earlier == nil {
		return ""
	}
	if err := merge.Restrict(own, restrictions); err != nil {
		return "Part of an edit has no effect: " + err.Error()
	}
	var fields []string
	now, before := reflect.ValueOf(*own), reflect.ValueOf(*earlier)
	for i, field := range reflect.VisibleFields(now.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		removed := now.Field(i).IsZero() && !before.Field(i).IsZero() && name != "suspend" && name != "shutdown"
		if removed || name == "workflowTemplateRef" && !reflect.DeepEqual(own.WorkflowTemplateRef, earlier.WorkflowTemplateRef) {
			fields = append(fields, "spec."+name)
		}
	}
	if len(fields) == 0 {
		return ""
	}
	return "The edit of " + strings.Join(fields, ", ") + " has no effect: a workflow that has begun cannot remove a field, or change its workflowTemplateRef"
}

// harmless reports whether all that could not be decoded is a field that the spec does not have, or its priority.
func harmless(malformed error) bool {
	problems, _ := errors.AsType[validate.Problems](malformed)
	known := reflect.VisibleFields(reflect.TypeFor[v1alpha1.WorkflowSpec]())
	return len(problems) > 0 && !slices.ContainsFunc(problems, func(p validate.Problem) bool {
		return p.Field != "spec.priority" && slices.ContainsFunc(known, func(field reflect.StructField) bool {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			return p.Field == "spec" || isAt(p, "spec."+name)
		})
	})
}

func hasProblemAt(err error, field string) bool {
	problems, _ := errors.AsType[validate.Problems](err)
	return slices.ContainsFunc(problems, func(p validate.Problem) bool { return isAt(p, field) })
}

func isAt(p validate.Problem, field string) bool {
	rest, found := strings.CutPrefix(p.Field, field)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
