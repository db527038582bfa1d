package merge

import (
	"encoding/json"
	"reflect"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
)

// fillArtifactField is [fill] for the opaque fields that concern artifacts, and reports whether it was given one.
func fillArtifactField(name string, dst, lower reflect.Value) bool {
	switch {
	case dst.IsZero():
		return false
	case name == "Artifacts":
		dst.Set(reflect.ValueOf(artifactsOver(dst.Interface().([]v1alpha1.Opaque), lower.Interface().([]v1alpha1.Opaque))))
	case name == "ArchiveLocation":
		dst.SetBytes(opaqueOver[artifact.Location](dst.Bytes(), lower.Bytes()))
	case name == "ArtifactRepositoryRef":
		dst.SetBytes(opaqueOver[artifact.RepositoryRef](dst.Bytes(), lower.Bytes()))
	case name == "ArtifactGC":
		dst.SetBytes(opaqueOver[artifact.WorkflowGC](dst.Bytes(), lower.Bytes()))
	default:
		return false
	}
	return true
}

// opaqueOver merges by field. A layer that cannot be read is kept as it is, for validation to report.
func opaqueOver[T artifact.View](upper, lower v1alpha1.Opaque) v1alpha1.Opaque {
	above, err := artifact.Decode[T](upper)
	if err != nil {
		return upper
	}
	below, err := artifact.Decode[T](lower)
	if err != nil {
		return lower
	}
	if merged := over(above, below); !reflect.DeepEqual(merged, above) {
		return artifact.Encode(merged)
	}
	return upper
}

// artifactsOver merges by name. An artifact has one source, so the upper one replaces the lower whole.
func artifactsOver(upper, lower []v1alpha1.Opaque) []v1alpha1.Opaque {
	nameOf := func(data v1alpha1.Opaque) string {
		var named struct{ Name string }
		_ = json.Unmarshal(data, &named) // Validation reports what is no artifact.
		return named.Name
	}
	taken := map[string]bool{}
	for _, data := range upper {
		taken[nameOf(data)] = true
	}
	merged := slices.Clip(upper)
	for _, data := range lower {
		if !taken[nameOf(data)] {
			merged = append(merged, data)
		}
	}
	return merged
}
