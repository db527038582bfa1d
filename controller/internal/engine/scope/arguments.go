package scope

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/limits"
	"sluice.dev/sluice/internal/template"
)

// argument is one of the workflow's arguments. One that was written in the spec keeps its tags until it is used.
type argument struct {
	v1alpha1.Parameter

	written bool
}

// LoadArguments reads the workflow's arguments that come from elsewhere. It must precede all scopes.
func (r *Resolver) LoadArguments() error {
	declared := r.State.Spec.Arguments.Parameters
	r.arguments = make([]argument, len(declared))
	for i, parameter := range declared {
		if parameter.Value == nil && parameter.ValueFrom == nil {
			parameter.Value = parameter.Default
		}
		r.arguments[i] = argument{parameter, parameter.Value != nil}
	}
	s := r.Workflow()
	for i := range r.arguments {
		if a := &r.arguments[i]; !a.written {
			var err error
			if a.Value, err = valueOf(s, &a.Parameter); err != nil {
				return fmt.Errorf("arguments.parameters.%s: %w", a.Name, err)
			}
		}
	}
	return nil
}

func (r *Resolver) argument(name string) *argument {
	if i := slices.IndexFunc(r.arguments, func(a argument) bool { return a.Name == name && a.Value != nil }); i >= 0 {
		return &r.arguments[i]
	}
	return nil
}

func (a *argument) resolve(s Scope) string {
	if !a.written {
		return a.Value.String()
	}
	return s.written("workflow.parameters."+a.Name, a.Value.String())
}

// workflowArgument returns the value that an argument has in a scope, or nil if there is no such argument.
func workflowArgument(s Scope, name string) (*v1alpha1.AnyString, error) {
	a := s.argument(name)
	if a == nil {
		return nil, nil
	}
	return resolve(s, func(variables) (*v1alpha1.AnyString, error) { return new(v1alpha1.AnyString(a.resolve(s))), nil })
}

// argumentVariable finds "workflow.parameters.<name>", or all of them as JSON.
func argumentVariable(s Scope, name string) (any, bool) {
	if a := s.argument(name); a != nil {
		return a.resolve(s), true
	}
	if name != "" && name != "json" {
		return nil, false
	}
	all := make([]v1alpha1.Parameter, len(s.arguments))
	for i, a := range s.arguments {
		// An argument may hold all of them, and then holds itself as it was written.
		if all[i] = a.Parameter; a.written && !s.resolving("workflow.parameters."+a.Name) {
			all[i].Value = new(v1alpha1.AnyString(a.resolve(s)))
		}
	}
	return JSON(all), true
}

func (s Scope) resolving(name string) bool {
	value, begun := s.indirect[indirectKey{s.call, s.user, name}]
	return begun && value == nil
}

// written resolves a variable whose value is text from the spec.
func (s Scope) written(name, text string) string {
	if !template.HasTags(text) {
		return text
	}
	return s.indirectly(name, func() (string, error) { return s.knownTags(name, text) })
}

// knownTags replaces the tags that name something that is known here. Others stay, since a submitted value is often
// a template for another program.
func (s Scope) knownTags(field, text string) (string, error) {
	var out strings.Builder
	copied := 0
	for _, tag := range template.Tags(text) {
		start, end := tag.Span()
		value, err := s.Strict().String(text[start:end])
		if missing, isMissing := errors.AsType[*template.UnresolvedError](err); isMissing && !missing.Absent {
			continue
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", field, err)
		}
		out.WriteString(text[copied:start] + value)
		if copied = end; out.Len() > max(limits.ParameterBytes, len(text)) {
			return "", fmt.Errorf("%s has at least %d bytes, which is over the limit of %d", field, out.Len(), limits.ParameterBytes)
		}
	}
	return out.String() + text[copied:], nil
}
