// Package spec settles which spec a workflow runs: its own, over a referenced template, over the defaults. That is
// done once, in the first pass. A later edit applies if it is valid, and otherwise harms nothing.
package spec

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/flow"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/templates"
	"sluice.dev/sluice/internal/merge"
	"sluice.dev/sluice/internal/validate"
)

// InvalidError is a fault of the spec, which gives the phase Failed. Any other that ends a workflow gives Error.
type InvalidError struct{ Cause error }

func (e InvalidError) Error() string { return "invalid spec: " + e.Cause.Error() }

// Cache keeps the verdict on a spec for as long as no client writes the workflow. The zero value is empty.
type Cache struct {
	// inUse is the spec that the last pass ran, without the fields that stop and suspend it.
	inUse     v1alpha1.WorkflowSpec
	validated bool
	edit      *edit
	// unchanged is the referenced spec that last passed the check of Secure mode.
	unchanged *v1alpha1.WorkflowSpec
}

// settler works on one pass.
type settler struct {
	*pass.State

	library templates.Library
	cache   *Cache
}

// Settle sets the Spec of the library's pass, and reports whether that differs from the last pass's. Damage is what
// the node table has found wrong with the status, if anything.
func Settle(library templates.Library, cache *Cache, damage error) (changed bool, err error) {
	s := settler{library.State, library, cache}
	if damage = cmp.Or(s.MalformedStatus, damage); damage != nil {
		s.use(s.Next.Status.StoredWorkflowTemplateSpec)
		return false, fmt.Errorf("the stored status is damaged: %w", damage)
	}
	if s.Next.Status.OffloadNodeStatusVersion != "" {
		return false, errors.New("status.offloadNodeStatusVersion: the offloaded nodes were not loaded")
	}
	// A status that came with the object's creation must not get around the restrictions.
	untrusted := s.Settings.TemplateReferencing != "" && s.Next.Generation == 1
	if isNew(s.Workflow) || untrusted || s.Next.Spec.WorkflowTemplateRef != nil && s.Next.Status.StoredWorkflowTemplateSpec == nil {
		changed, err = s.settleFirst()
	} else {
		changed, err = s.settleLater()
	}
	if err == nil {
		err = checkTemplateUnchanged(s.library, &cache.unchanged)
	}
	return changed, err
}

// isNew reports whether the first pass is still to come. Argo, too, makes a workflow Pending before it.
func isNew(wf *v1alpha1.Workflow) bool {
	return wf.Status.Phase == "" || wf.Status.Phase == v1alpha1.WorkflowPending && wf.Annotations[v1alpha1.AnnotationPodNameFormat] == ""
}

func (s settler) settleFirst() (changed bool, err error) {
	if s.MalformedSpec != nil {
		return false, InvalidError{s.MalformedSpec}
	}
	err = s.merge()
	if changed = s.use(s.Next.Status.StoredWorkflowTemplateSpec); err != nil {
		return changed, err
	}
	if changed || !s.cache.validated {
		err = s.validate(s.Next.Status.StoredWorkflowTemplateSpec)
		if s.cache.validated = err == nil; err != nil && !pass.IsNotYet(err) {
			return changed, InvalidError{s.blameDefaults(err)}
		} else if err != nil {
			return changed, err
		}
	}
	s.Warn(v1alpha1.ConditionSpecWarning, "")
	s.library.StoreReachable(flow.RootStep(s.Spec))
	if s.Next.Annotations[v1alpha1.AnnotationPodNameFormat] == "" && isNew(s.Workflow) {
		s.SetAnnotation(v1alpha1.AnnotationPodNameFormat, cmp.Or(s.Settings.PodNames, v1alpha1.PodNamesV2))
	}
	return changed, nil
}

func (s settler) blameDefaults(problems error) error {
	if s.Settings.Defaults == nil || s.Settings.BlameDefaults == nil {
		return problems
	}
	return s.Settings.BlameDefaults(problems, s.Workflow, s.library)
}

func (s settler) settleLater() (changed bool, err error) {
	if s.cache.edit == nil && !s.cache.validated {
		if s.cache.edit, err = judgeEdit(s.State, s.validate); err != nil {
			changed = s.use(s.Next.Status.StoredWorkflowTemplateSpec)
			if s.Next.Status.Phase == v1alpha1.WorkflowRunning && pass.IsNotYet(err) && s.MalformedSpec == nil && s.EarlierSpec == nil {
				return changed, nil // It was valid when it began, and has all its templates.
			}
			return changed, err
		}
	}
	verdict := s.cache.edit
	if verdict == nil {
		return s.use(s.Next.Status.StoredWorkflowTemplateSpec), nil
	}
	changed = s.use(verdict.stored)
	s.Warn(v1alpha1.ConditionSpecWarning, cmp.Or(verdict.refusal, verdict.noEffect))
	if verdict.held {
		return changed, pass.NotYet(verdict.refusal)
	}
	return changed, nil
}

// use runs the given spec, or for nil the workflow's own. It reports whether that is another than the last pass's.
func (s settler) use(stored *v1alpha1.WorkflowSpec) (changed bool) {
	if stored != nil {
		stored = withControls(stored, &s.Next.Spec, s.MalformedSpec)
	}
	s.Next.Status.StoredWorkflowTemplateSpec = stored
	s.Spec = s.Next.ExecSpec()
	inUse := *s.Spec
	inUse.Suspend, inUse.Shutdown = nil, ""
	changed = !reflect.DeepEqual(&s.cache.inUse, &inUse)
	// The latest copy shares the most with the next pass's, which keeps the comparison short.
	s.cache.inUse = inUse
	return changed
}

// withControls copies suspend and shutdown from the workflow's own spec, where clients set them, unless mistyped.
func withControls(stored, own *v1alpha1.WorkflowSpec, malformed error) *v1alpha1.WorkflowSpec {
	suspend, shutdown := own.Suspend, own.Shutdown
	if hasProblemAt(malformed, "spec.suspend") {
		suspend = stored.Suspend
	}
	if known := shutdown == "" || shutdown == v1alpha1.ShutdownStop || shutdown == v1alpha1.ShutdownTerminate; !known || hasProblemAt(malformed, "spec.shutdown") {
		shutdown = stored.Shutdown
	}
	if stored.Shutdown == shutdown && ptr.Deref(stored.Suspend, false) == ptr.Deref(suspend, false) {
		return stored
	}
	next := *stored
	next.Suspend, next.Shutdown = suspend, shutdown
	return &next
}

// merge puts the referenced template and the defaults under the workflow's own spec.
func (s settler) merge() error {
	restricted, ref := s.Settings.TemplateReferencing != "", s.Next.Spec.WorkflowTemplateRef
	if err := merge.Restrict(&s.Next.Spec, s.Settings.TemplateReferencing); err != nil {
		return err
	}
	if ref == nil {
		s.Next.Status.StoredWorkflowTemplateSpec = nil
		s.Next, s.Plan.SpecChanged = merge.Workflow(s.Next, nil, s.Settings.Defaults)
		return nil
	}
	// `argo retry` keeps the stored spec. Under restrictions it is read again.
	if s.Next.Status.StoredWorkflowTemplateSpec == nil || restricted {
		source, err := s.library.Source(ref.Name, ref.ClusterScope)
		if err != nil {
			return err
		}
		s.Next, _ = merge.Workflow(s.Next, source.Spec, s.Settings.Defaults)
		recordRevision(s.State, source)
	}
	if restricted {
		// Whoever may submit a workflow may also submit its status.
		s.Next.Status.StoredTemplates = nil
	}
	if len(validation.IsValidLabelValue(ref.Name)) == 0 {
		label := v1alpha1.LabelWorkflowTemplate
		if ref.ClusterScope {
			label = v1alpha1.LabelClusterWorkflowTemplate
		}
		s.SetLabel(label, ref.Name)
	}
	return nil
}

// validate checks the workflow as it would be with a stored spec, or for nil with its own. It returns
// [validate.Problems] or a [pass.NotYet].
func (s settler) validate(stored *v1alpha1.WorkflowSpec) error {
	wf := *s.Next
	if wf.Status.StoredWorkflowTemplateSpec = stored; stored != nil && stored.WorkflowTemplateRef == nil && wf.Spec.WorkflowTemplateRef == nil {
		wf.Spec, wf.Status.StoredWorkflowTemplateSpec = *stored, nil
	}
	err := validate.Workflow(&wf, s.library)
	if err != nil && !errors.As(err, new(validate.Problems)) {
		return pass.NotYet("Waiting for a workflow template: " + err.Error())
	}
	return err
}
