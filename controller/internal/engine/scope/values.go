package scope

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/internal/template"
)

// storedParameters is the key in status.storedTemplates whose inputs are the values read from ConfigMaps.
const storedParameters = "sluice/pinned-parameters"

func readsConfigMap(parameter *v1alpha1.Parameter) bool {
	return parameter.ValueFrom != nil && parameter.ValueFrom.ConfigMapKeyRef != nil
}

// valueOf resolves a parameter as it was written. It is nil if the parameter gives no value.
func valueOf(s Scope, parameter *v1alpha1.Parameter) (*v1alpha1.AnyString, error) {
	switch from := parameter.ValueFrom; {
	case parameter.Value != nil:
		return text(s, parameter.Value)
	case readsConfigMap(parameter):
		return readConfigMap(s, from)
	case from != nil && (from.Parameter != "" || from.Expression != ""):
		return computedValue(s, from)
	}
	return text(s, parameter.Default)
}

func text(s Scope, written *v1alpha1.AnyString) (*v1alpha1.AnyString, error) {
	if !template.HasTags(written.String()) {
		return written, nil
	}
	value, err := s.String(written.String())
	return new(v1alpha1.AnyString(value)), err
}

// readConfigMap returns the value that a key had when the workflow first used it. Its absence is stored too.
func readConfigMap(s Scope, from *v1alpha1.ValueFrom) (*v1alpha1.AnyString, error) {
	from, err := Apply(s, from)
	if err != nil {
		return nil, err
	}
	ref, fallback := from.ConfigMapKeyRef, from.Default
	if fallback == nil && ptr.Deref(ref.Optional, false) {
		fallback = new(v1alpha1.AnyString)
	}
	entry := v1alpha1.Parameter{Name: ref.Name + "/" + ref.Key}
	store := s.State.Next.Status.StoredTemplates[storedParameters]
	s.Spend(pass.NodeWork + len(store.Inputs.Parameters))
	if stored := pass.FindParameter(store.Inputs.Parameters, entry.Name); stored != nil && stored.Value != nil {
		return stored.Value, nil
	} else if stored != nil && fallback != nil {
		return fallback, nil
	}
	source, err := s.State.Sources.Parameter(ref.Name, ref.Key)
	switch {
	case err != nil:
		return nil, pass.NotYet(fmt.Sprintf("waiting to read key %q of ConfigMap %q: %v", ref.Key, ref.Name, err))
	case source.Found:
		entry.Value = new(v1alpha1.AnyString(source.Value))
		fallback = entry.Value
		s.Spend(len(source.Value))
	case fallback == nil:
		return nil, pass.NotYet("waiting for a value: " + source.Problem)
	}
	store.Inputs.Parameters = pass.WithParameter(store.Inputs.Parameters, entry)
	s.State.StoreTemplate(storedParameters, store)
	return fallback, nil
}

// computedValue evaluates valueFrom.parameter or valueFrom.expression, and falls back on valueFrom.default.
func computedValue(s Scope, from *v1alpha1.ValueFrom) (*v1alpha1.AnyString, error) {
	source := s
	if from.Default != nil {
		source = s.Strict()
	}
	var value string
	var err error
	switch name := strings.TrimSpace(from.Parameter); {
	case from.Expression != "":
		value, err = source.Text(from.Expression)
	case !template.HasTags(name) && (template.IsVariable(name) || strings.HasPrefix(name, "=")):
		// The field can only mean a reference, so Argo needs no braces.
		value, err = source.String("{{" + name + "}}")
	default:
		value, err = source.String(from.Parameter)
	}
	if err != nil && from.Default != nil {
		return text(s, from.Default)
	}
	return new(v1alpha1.AnyString(value)), err
}

// Outputs computes those of a steps or DAG call. They are nil if it declares none.
func (r *Resolver) Outputs(c *Call) (*v1alpha1.Outputs, error) {
	if len(c.Def.Outputs.Parameters)+len(c.Def.Outputs.Artifacts) == 0 {
		return nil, nil
	}
	s, outputs := r.In(c), slices.Clone(c.Def.Outputs.Parameters)
	for i := range outputs {
		output := &outputs[i]
		value, err := valueOf(s, output)
		if err == nil {
			output.GlobalName, err = s.String(output.GlobalName)
		}
		if err != nil {
			return nil, fmt.Errorf("outputs.parameters.%s: %w", output.Name, err)
		}
		output.Value, output.ValueFrom = value, nil
	}
	artifacts, err := outputArtifacts(s)
	if err != nil {
		return nil, err
	}
	return &v1alpha1.Outputs{Parameters: outputs, Artifacts: artifacts}, nil
}
