package step

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
)

// The actions of a resource template.
const (
	ActionGet     = "get"
	ActionCreate  = "create"
	ActionApply   = "apply"
	ActionDelete  = "delete"
	ActionReplace = "replace"
	ActionPatch   = "patch"
)

// The merge strategies of a patch.
const (
	MergeStrategic = "strategic"
	MergeMerge     = "merge"
	MergeJSON      = "json"
)

var (
	actions         = []string{ActionGet, ActionCreate, ActionApply, ActionDelete, ActionReplace, ActionPatch}
	mergeStrategies = []string{MergeStrategic, MergeMerge, MergeJSON}
)

// Resource acts on Kubernetes objects, and may wait for their state.
type Resource struct {
	Action        string        `json:"action"`
	MergeStrategy string        `json:"mergeStrategy,omitempty"`
	Manifest      string        `json:"manifest,omitempty"`
	ManifestFrom  *ManifestFrom `json:"manifestFrom,omitempty"`
	// SetOwnerReference makes the workflow the objects' controller, so that they are deleted with it.
	SetOwnerReference bool `json:"setOwnerReference,omitempty"`
	// SuccessCondition and FailureCondition are label selectors whose keys are paths into the object.
	SuccessCondition string `json:"successCondition,omitempty"`
	FailureCondition string `json:"failureCondition,omitempty"`
	// Flags are arguments as kubectl takes them. See [ParseFlags].
	Flags []string `json:"flags,omitempty"`
}

// ManifestFrom names the input artifact that holds the manifest.
type ManifestFrom struct {
	Artifact *artifact.Artifact `json:"artifact"`
}

// ResourceOf returns a template's resource, or nil if it has none. An error starts with the field's path within
// the template.
func ResourceOf(template *v1alpha1.Template) (*Resource, error) {
	return bodyOf("resource", template.Resource, func(r *Resource) error { return r.Check(template) })
}

// bodyOf decodes and checks an opaque field of a template.
func bodyOf[T any](field string, text v1alpha1.Opaque, check func(*T) error) (*T, error) {
	if len(text) == 0 {
		return nil, nil
	}
	body := new(T)
	if err := decode(text, body); err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	if err := check(body); err != nil {
		return nil, fmt.Errorf("%s.%w", field, err)
	}
	return body, nil
}

func hasTag(text string) bool { return strings.Contains(text, "{{") }

// Check finds what would fail in any cluster. A field with a tag is checked once that is filled. An error starts
// with the field's name.
func (r *Resource) Check(template *v1alpha1.Template) error {
	switch hasManifest := r.Manifest != "" || r.ManifestFrom != nil; {
	case !hasTag(r.Action) && !slices.Contains(actions, r.Action):
		return fmt.Errorf("action: %q is not one of %s", r.Action, strings.Join(actions, ", "))
	case r.MergeStrategy != "" && !hasTag(r.MergeStrategy) && !slices.Contains(mergeStrategies, r.MergeStrategy):
		return fmt.Errorf("mergeStrategy: %q is not one of %s", r.MergeStrategy, strings.Join(mergeStrategies, ", "))
	case r.Manifest != "" && r.ManifestFrom != nil:
		return errors.New("manifestFrom: cannot be set together with manifest")
	case !hasManifest && r.Action != ActionGet && r.Action != ActionDelete && !hasTag(r.Action):
		return errors.New("manifest: is required, or else manifestFrom")
	case !hasManifest && len(r.Flags) == 0:
		return errors.New("manifest: is required, or else flags that name the objects")
	case r.Action == ActionDelete && (r.SuccessCondition+r.FailureCondition != "" || slices.ContainsFunc(template.Outputs.Parameters, ReadsObject)):
		return errors.New("action: delete leaves no object for successCondition, failureCondition or outputs to read")
	}
	if _, err := r.ManifestPath(template); err != nil {
		return err
	}
	if !hasTag(r.SuccessCondition + r.FailureCondition) {
		if _, _, err := r.Conditions(); err != nil {
			return err
		}
	}
	if hasTag(r.Action) || slices.ContainsFunc(r.Flags, hasTag) {
		return nil
	}
	_, err := ParseFlags(r.Action, r.Flags)
	return err
}

// ReadsObject reports whether an output is taken from a resource step's object.
func ReadsObject(output v1alpha1.Parameter) bool {
	return output.ValueFrom != nil && output.ValueFrom.JSONPath+output.ValueFrom.JQFilter != ""
}

// ManifestPath returns where manifestFrom's artifact is loaded to. It is empty without manifestFrom.
func (r *Resource) ManifestPath(template *v1alpha1.Template) (string, error) {
	if r.ManifestFrom == nil {
		return "", nil
	}
	if r.ManifestFrom.Artifact == nil {
		return "", errors.New("manifestFrom.artifact: is required")
	}
	name := r.ManifestFrom.Artifact.Name
	inputs, err := artifact.DecodeList(template.Inputs.Artifacts)
	if i := slices.IndexFunc(inputs, func(a artifact.Artifact) bool { return a.Name == name }); i >= 0 {
		return inputs[i].Path, nil
	}
	if err == nil && !hasTag(name) { // Inputs that cannot be read have a check of their own.
		return "", fmt.Errorf("manifestFrom.artifact.name: the template has no input artifact %q", name)
	}
	return "", nil
}

// Conditions returns the requirements of which all mean success, and those of which any means failure.
func (r *Resource) Conditions() (success, failure []labels.Requirement, err error) {
	if success, err = labels.ParseToRequirements(r.SuccessCondition); err != nil {
		return nil, nil, fmt.Errorf("successCondition: %w", err)
	}
	if failure, err = labels.ParseToRequirements(r.FailureCondition); err != nil {
		return nil, nil, fmt.Errorf("failureCondition: %w", err)
	}
	return success, failure, nil
}
