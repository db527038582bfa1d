package merge

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
)

// overridable are the fields that cannot change what a referenced template's pods run, or as whom.
var overridable = []string{
	"activeDeadlineSeconds", "archiveLogs", "arguments", "artifactGC", "entrypoint", "metrics", "podGC", "priority",
	"shutdown", "suspend", "ttlStrategy", "volumeClaimGC", "workflowMetadata", "workflowTemplateRef",
}

// Restrict reports why a workflow's own spec, before any merge, may not run under a templateReferencing
// of "Strict" or "Secure". An empty mode allows everything.
func Restrict(own *v1alpha1.WorkflowSpec, mode string) error {
	if mode == "" {
		return nil
	}
	if own.WorkflowTemplateRef == nil {
		return errors.New("spec.workflowTemplateRef is required: the controller's templateReferencing is " + mode)
	}
	var forbidden []string
	spec := reflect.ValueOf(own).Elem()
	for i := range spec.NumField() {
		name, _, _ := strings.Cut(spec.Type().Field(i).Tag.Get("json"), ",")
		if !spec.Field(i).IsZero() && !slices.Contains(overridable, name) {
			forbidden = append(forbidden, "spec."+name)
		}
	}
	if _, shapesPod := harmlessGC(own.ArtifactGC); shapesPod {
		forbidden = append(forbidden, "the serviceAccountName, podMetadata and podSpecPatch of spec.artifactGC")
	}
	if len(forbidden) > 0 {
		return fmt.Errorf("%s may not be set beside workflowTemplateRef: the controller's templateReferencing is %s",
			strings.Join(forbidden, ", "), mode)
	}
	return nil
}

// Restricted returns a copy of own with only the fields that [Restrict] allows. It keeps a spec that is
// edited after its first pass from reaching a later merge.
func Restricted(own *v1alpha1.WorkflowSpec) *v1alpha1.WorkflowSpec {
	kept := *own
	spec := reflect.ValueOf(&kept).Elem()
	for i := range spec.NumField() {
		if name, _, _ := strings.Cut(spec.Type().Field(i).Tag.Get("json"), ","); !slices.Contains(overridable, name) {
			spec.Field(i).SetZero()
		}
	}
	kept.ArtifactGC, _ = harmlessGC(kept.ArtifactGC)
	return &kept
}

// harmlessGC returns a spec's artifactGC without the fields that shape the pod which deletes, and whether it had any.
func harmlessGC(data v1alpha1.Opaque) (harmless v1alpha1.Opaque, shapesPod bool) {
	var gc artifact.WorkflowGC
	_ = json.Unmarshal(data, &gc) // What cannot be read is refused by validation.
	if gc.ServiceAccountName == "" && gc.PodMetadata == nil && gc.PodSpecPatch == "" {
		return data, false
	}
	return artifact.Encode(&artifact.WorkflowGC{GC: artifact.GC{Strategy: gc.Strategy}, ForceFinalizerRemoval: gc.ForceFinalizerRemoval}), true
}
