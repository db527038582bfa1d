package body

import (
	"fmt"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/internal/artifact"
)

// archiveLocation returns the final one of a pod's resolved template, or nil if the pod has no use for one.
func archiveLocation(s scope.Scope, tmpl *v1alpha1.Template) (v1alpha1.Opaque, error) {
	own, err := artifact.Decode[artifact.Location](tmpl.ArchiveLocation)
	if err != nil {
		return nil, fmt.Errorf("archiveLocation: %w", err)
	}
	location := artifact.ArchiveLocation(own, s.State.Repository(), s.State.Spec.ArchiveLogs)
	if location.Kind() == "" && s.State.Settings.KeepsLogs {
		location.ArchiveLogs = nil
	}
	switch saves := location.ArchivesLogs() || len(tmpl.Outputs.Artifacts) > 0; {
	case !saves && len(tmpl.Inputs.Artifacts) == 0 && tmpl.Data == nil:
		return nil, nil
	case saves && (own == nil || !own.IsComplete()):
		if location, err = scope.Apply(s, location); err != nil {
			return nil, fmt.Errorf("the artifact repository's key format: %w", err)
		}
	}
	return artifact.Encode(&location), nil
}

// expectGarbage gives the workflow the finalizer of artifactGC, if a pod is about to save what that must delete.
func expectGarbage(s *pass.State, tmpl *v1alpha1.Template) {
	if len(tmpl.Outputs.Artifacts) == 0 || s.Settings.NoArtifactGC {
		return
	}
	// The pod's build reports what cannot be read.
	outputs, _ := artifact.DecodeList(tmpl.Outputs.Artifacts)
	gc, _ := artifact.Decode[artifact.WorkflowGC](s.Spec.ArtifactGC)
	if !slices.ContainsFunc(outputs, func(output artifact.Artifact) bool { return output.GCStrategy(gc) != artifact.GCNever }) {
		return
	}
	// A workflow that is retried is collected again.
	s.Next.Status.ArtifactGCStatus = nil
	if !slices.Contains(s.Next.Finalizers, artifact.GCFinalizer) {
		s.Next.Finalizers = append(slices.Clip(s.Next.Finalizers), artifact.GCFinalizer)
		s.SetAnnotation(artifact.MarkedAnnotation, "true")
	}
}

// locateOutputs completes the locations of what a node saved to its template's own archiveLocation. With their keys
// alone, later steps would look for them in the workflow's repository.
func locateOutputs(s scope.Scope, c *scope.Call, node *v1alpha1.NodeStatus) *v1alpha1.NodeStatus {
	if c.Def.ArchiveLocation == nil || node.Outputs == nil || len(node.Outputs.Artifacts) == 0 {
		return node
	}
	// Whatever fails here has failed the pod's request too.
	own, _ := artifact.Decode[artifact.Location](c.Def.ArchiveLocation)
	own, resolveErr := scope.Apply(s, own)
	saved, decodeErr := artifact.DecodeList(node.Outputs.Artifacts)
	if own == nil || !own.IsComplete() || resolveErr != nil || decodeErr != nil {
		return node
	}
	own.ArchiveLogs = nil
	for i := range saved {
		if location, err := saved[i].Relocated(own); err == nil && saved[i].IsSupplied() {
			saved[i].Location = location
		}
	}
	outputs := *node.Outputs
	outputs.Artifacts = artifact.EncodeList[v1alpha1.Opaque](saved)
	s.State.ExportArtifacts(outputs.Artifacts)
	return s.State.Nodes.Update(c.ID, func(n *v1alpha1.NodeStatus) { n.Outputs = &outputs })
}
