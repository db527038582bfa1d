package pass

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
)

// RepositoryQuery asks for a key of a ConfigMap of artifact repositories.
type RepositoryQuery struct {
	ConfigMap string
	// Key is empty for the one that the ConfigMap's annotation names.
	Key string
	// InController looks in the controller's namespace, and not in the workflow's.
	InController bool
	// Await means that the workflow cannot do without it. An absence is then confirmed, and a change wakes it.
	Await bool
}

// RepositorySource is the answer to a [RepositoryQuery]. Problem is set if the key exists and cannot be used.
type RepositorySource struct {
	// Status is nil if there is no such key.
	Status  *artifact.RepositoryStatus
	Problem string
}

// Repository returns the one that the workflow began with, or nil.
func (s *State) Repository() *artifact.Repository {
	var status artifact.RepositoryStatus
	_ = json.Unmarshal(s.Next.Status.ArtifactRepositoryRef, &status) // Without one, a step that needs it says so.
	return status.ArtifactRepository
}

// ExportArtifacts publishes the artifacts that have a globalName.
func (s *State) ExportArtifacts(outputs []v1alpha1.Opaque) {
	for _, data := range outputs {
		var output artifact.Artifact
		if !gjson.GetBytes(data, "globalName").Exists() || json.Unmarshal(data, &output) != nil || output.GlobalName == "" || !output.IsSupplied() {
			continue
		}
		output.Name, output.GlobalName, output.Path = output.GlobalName, "", ""
		var global v1alpha1.Outputs
		if s.Next.Status.Outputs != nil {
			global = *s.Next.Status.Outputs
		}
		global.Artifacts = slices.Clone(global.Artifacts)
		if i := artifactIndex(global.Artifacts, output.Name); i >= 0 {
			global.Artifacts[i] = artifact.Encode(&output)
		} else {
			global.Artifacts = append(global.Artifacts, artifact.Encode(&output))
		}
		s.Next.Status.Outputs = &global
		s.Work.Spend(NodeWork / 10 * len(global.Artifacts))
	}
}

func artifactIndex(list []v1alpha1.Opaque, name string) int {
	return slices.IndexFunc(list, func(data v1alpha1.Opaque) bool { return gjson.GetBytes(data, "name").Str == name })
}

// FindArtifact returns the artifact of that name, or nil.
func (s *State) FindArtifact(list []v1alpha1.Opaque, name string) *artifact.Artifact {
	for _, data := range list {
		s.Work.Spend(VisitWork + len(data))
	}
	var found artifact.Artifact
	if i := artifactIndex(list, name); i < 0 || json.Unmarshal(list[i], &found) != nil {
		return nil
	}
	return &found
}
