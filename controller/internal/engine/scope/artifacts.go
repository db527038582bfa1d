package scope

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/template"
)

// notProduced is the error for a reference to an artifact that does not exist, which `optional` makes up for.
type notProduced string

func (e notProduced) Error() string { return "{{" + string(e) + "}} was not produced" }

func isNotProduced(err error) bool {
	_, is := errors.AsType[notProduced](err)
	return is
}

// bindArtifacts gives each input artifact its argument's location, or else leaves it its own.
func bindArtifacts(s Scope, c *Call) error {
	inputs, err := artifact.DecodeList(c.Def.Inputs.Artifacts)
	if err != nil {
		return fmt.Errorf("inputs.artifacts%w", err)
	}
	for i, declared := range inputs {
		s.Spend(len(c.Def.Inputs.Artifacts[i]))
		if inputs[i], err = bindArtifact(s, declared); err != nil {
			return fmt.Errorf("inputs.artifacts.%s: %w", declared.Name, err)
		}
		if !inputs[i].Optional && !inputs[i].IsSupplied() {
			return fmt.Errorf("inputs.artifacts.%s was not supplied", declared.Name)
		}
	}
	c.Artifacts = artifact.EncodeList[v1alpha1.Opaque](inputs)
	return nil
}

func bindArtifact(s Scope, input artifact.Artifact) (artifact.Artifact, error) {
	name, err := s.String(input.Name)
	if err != nil {
		return input, err
	}
	passed, err := artifactArgument(s, name)
	if passed == nil && (err == nil || isNotProduced(err) && (input.Optional || input.IsSupplied())) {
		return Apply(s, input)
	} else if err != nil {
		return input, err
	}
	bound := artifact.Artifact{
		Name: name, Location: passed.Location, Archive: passed.Archive,
		Mode: input.Mode, RecurseMode: input.RecurseMode, Optional: input.Optional || passed.Optional,
	}
	bound.Path, err = s.String(input.Path)
	return bound, err
}

// artifactArgument returns what the caller passes for an input of the scope's call, or nil.
func artifactArgument(s Scope, name string) (*artifact.Artifact, error) {
	c := s.call.Whole()
	argument := s.State.FindArtifact(c.Step.Arguments.Artifacts, name)
	if argument == nil && takesWorkflowArguments(c) {
		argument = s.State.FindArtifact(s.State.Spec.Arguments.Artifacts, name)
	}
	switch {
	case argument == nil:
		return nil, nil
	case argument.IsReference():
		return follow(s.around(c), *argument)
	}
	return Apply(s.around(c), argument)
}

// follow returns the artifact that a reference names, under the reference's name and as optional as that.
func follow(s Scope, reference artifact.Artifact) (*artifact.Artifact, error) {
	source, err := sourceOf(s.Strict(), reference)
	if err != nil {
		return nil, err
	}
	subPath, err := s.String(reference.SubPath)
	if err == nil {
		source, err = source.Below(subPath)
	}
	if err != nil {
		return nil, fmt.Errorf("subPath: %w", err)
	}
	return &artifact.Artifact{Name: reference.Name, Location: source.Location, Archive: source.Archive, Optional: reference.Optional}, nil
}

func sourceOf(s Scope, reference artifact.Artifact) (source artifact.Artifact, err error) {
	name, isExpression := strings.CutPrefix(reference.Source(), "=")
	name, err = s.String(cmp.Or(reference.FromExpression, name))
	if err != nil {
		return source, err
	}
	value, err := resolve(s, func(v variables) (value any, err error) {
		if isExpression || reference.FromExpression != "" {
			value, err = template.Eval(name, v)
		} else {
			value, _ = v.Lookup(name)
		}
		// A parameter may hold the name of an artifact.
		if text, isText := value.(string); isText && template.IsVariable(artifact.Artifact{From: text}.Source()) {
			name = artifact.Artifact{From: text}.Source()
			value, _ = v.Lookup(name)
		}
		return value, err
	})
	source, isArtifact := value.(artifact.Artifact)
	switch missing, isMissing := errors.AsType[*template.UnresolvedError](err); {
	case isMissing:
		return source, notProduced(missing.Name)
	case err != nil || isArtifact:
		return source, err
	case value == nil || value == "[]": // The outputs of a loop without items read as an empty list.
		return source, notProduced(name)
	}
	return source, fmt.Errorf("%.200q gives no artifact", name)
}

// artifactVariable finds "artifacts.<name>" in a list. An optional one that has no location is absent.
func artifactVariable(s Scope, list []v1alpha1.Opaque, path string) (any, bool) {
	name, isArtifact := strings.CutPrefix(path, "artifacts.")
	if !isArtifact {
		return nil, false
	}
	found := s.State.FindArtifact(list, name)
	if found == nil || !found.IsSupplied() {
		return nil, found != nil
	}
	return *found, true
}

// outputVariable finds "parameters.<name>" or "artifacts.<name>".
func outputVariable(s Scope, outputs *v1alpha1.Outputs, path string) (any, bool) {
	if strings.HasPrefix(path, "artifacts.") {
		return artifactVariable(s, outputs.Artifacts, path)
	}
	return parameterVariable(outputs.Parameters, path)
}

// ownArtifactVariable finds the variables of a call's own artifacts: an input, or the path of an input or output.
func ownArtifactVariable(s Scope, variable string) (any, bool) {
	group, rest, _ := strings.Cut(variable, ".")
	name, isPath := strings.CutSuffix(strings.TrimPrefix(rest, "artifacts."), ".path")
	declared := s.call.Def.Outputs.Artifacts
	if group == "inputs" {
		if declared = s.call.Def.Inputs.Artifacts; !isPath {
			return artifactVariable(s, s.call.Artifacts, rest)
		}
	}
	found := s.State.FindArtifact(declared, name)
	if !isPath || found == nil || found.Path == "" {
		return nil, false
	}
	return s.indirectly(variable, func() (string, error) { return s.String(found.Path) }), true
}

// outputArtifacts computes those of a steps or DAG call.
func outputArtifacts(s Scope) ([]v1alpha1.Opaque, error) {
	declared, err := artifact.DecodeList(s.call.Def.Outputs.Artifacts)
	if err != nil {
		return nil, fmt.Errorf("outputs.artifacts%w", err)
	}
	var outputs []v1alpha1.Opaque
	for _, reference := range declared {
		if !reference.IsReference() {
			continue
		}
		output, err := follow(s, reference)
		if err == nil {
			output.GlobalName, err = s.String(reference.GlobalName)
		}
		switch {
		case err == nil:
			outputs = append(outputs, artifact.Encode(output))
		case !reference.Optional || !isNotProduced(err):
			return nil, fmt.Errorf("outputs.artifacts.%s: %w", reference.Name, err)
		}
	}
	return outputs, nil
}
