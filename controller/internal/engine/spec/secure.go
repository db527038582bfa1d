package spec

import (
	"errors"
	"fmt"
	"strings"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/controller/internal/engine/templates"
	"sluice.dev/sluice/internal/merge"
)

const (
	secure = "Secure"
	// annotationRevision is "<uid>/<generation>" of the referenced template that a workflow began with.
	annotationRevision = "status.sluice.dev/template-revision"
)

func revisionOf(source pass.TemplateSource) string {
	return fmt.Sprintf("%s/%d", source.UID, source.Generation)
}

// recordRevision also replaces one that `argo resubmit` has copied.
func recordRevision(s *pass.State, source pass.TemplateSource) {
	if s.Settings.TemplateReferencing == secure || s.Next.Annotations[annotationRevision] != "" {
		s.SetAnnotation(annotationRevision, revisionOf(source))
	}
}

// checkTemplateUnchanged applies templateReferencing: Secure. Edits of the defaults do not count.
func checkTemplateUnchanged(library templates.Library, lastChecked **v1alpha1.WorkflowSpec) error {
	s, ref := library.State, library.State.Next.Spec.WorkflowTemplateRef
	if s.Settings.TemplateReferencing != secure || ref == nil {
		return nil
	}
	source, err := library.Source(ref.Name, ref.ClusterScope)
	if pass.IsNotYet(err) || err == nil && source.Spec == *lastChecked {
		return nil
	} else if err != nil {
		return err
	}
	recorded, own := s.Next.Annotations[annotationRevision], merge.Restricted(&s.Next.Spec)
	edited := strings.HasPrefix(recorded, string(source.UID)+"/") && recorded != revisionOf(source)
	// The template may have been made anew, or Argo may have begun the run. Laying an unchanged template over the
	// stored spec changes nothing.
	if edited || scope.JSON(merge.Spec(own, source.Spec, s.Spec)) != scope.JSON(merge.Spec(own, s.Spec, s.Spec)) {
		return errors.New("WorkflowSpec may not change during execution when the controller is set `templateReferencing: Secure`")
	}
	*lastChecked = source.Spec
	return nil
}
