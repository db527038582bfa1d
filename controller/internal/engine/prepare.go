package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/merge"
	"sluice.dev/sluice/internal/template"
	"sluice.dev/sluice/internal/validate"
)

// errInvalid is a fault of the spec, which gives the phase Failed. Any other gives Error.
type errInvalid struct{ error }

// prepare settles the spec and the arguments, and reports whether the workflow can be run.
func (p *pass) prepare() bool {
	err := p.prepareSpec()
	switch {
	case err == nil:
		return true
	case errors.As(err, new(errInvalid)):
		p.abort(v1alpha1.WorkflowFailed, "invalid spec: "+err.Error())
	case !isNotYet(err):
		p.abort(v1alpha1.WorkflowError, err.Error())
	case p.shutdown() != "":
		p.abort(v1alpha1.WorkflowFailed, p.shutdownMessage())
	case p.wf.Status.Phase == v1alpha1.WorkflowRunning:
		p.wf.Status.Message = err.Error()
		p.demand.incomplete = true
	default:
		p.setPhase(v1alpha1.WorkflowPending, err.Error())
	}
	return false
}

// isNew reports whether the first pass is still to come. Argo, too, makes a workflow Pending before it.
func (p *pass) isNew() bool {
	phase := p.Workflow.Status.Phase
	return phase == "" || phase == v1alpha1.WorkflowPending && p.Workflow.Annotations[v1alpha1.AnnotationPodNameFormat] == ""
}

func (p *pass) prepareSpec() error {
	switch {
	case p.Malformed != nil:
		return errInvalid{p.Malformed}
	case p.wf.Status.OffloadNodeStatusVersion != "":
		return errors.New("status.offloadNodeStatusVersion: nodes that are offloaded to a database are not supported")
	}
	isNew := p.isNew()
	// A status that came with the object's creation must not get around the restrictions.
	untrusted := p.Settings.TemplateReferencing != "" && p.wf.Generation == 1
	if isNew || untrusted || p.wf.Spec.WorkflowTemplateRef != nil && p.wf.Status.StoredWorkflowTemplateSpec == nil {
		if err := p.mergeSpec(); err != nil {
			return err
		}
	}
	p.mirrorControls()
	p.spec = p.wf.ExecSpec()
	p.refreshMemory()
	if err := cmp.Or(p.checkTemplateUnchanged(), p.validate()); err != nil {
		return err
	}
	if isNew {
		p.pinReachable(p.rootScope(), []*v1alpha1.WorkflowStep{p.rootStep()}, map[string]bool{})
		if p.wf.Annotations[v1alpha1.AnnotationPodNameFormat] == "" {
			p.wf.Annotations = with(p.wf.Annotations, v1alpha1.AnnotationPodNameFormat, cmp.Or(p.Settings.PodNames, v1alpha1.PodNamesV2))
		}
		p.warnOfTagsInArguments()
	}
	if p.outputsPending {
		return errNotYet{"Waiting to read the outputs of a finished step"}
	}
	if err := p.resolveArguments(); err != nil {
		return err
	}
	return p.applyMetadata()
}

// mergeSpec puts the referenced template and the defaults under the workflow's own spec.
func (p *pass) mergeSpec() error {
	if err := merge.Restrict(&p.wf.Spec, p.Settings.TemplateReferencing); err != nil {
		return err
	}
	ref := p.wf.Spec.WorkflowTemplateRef
	if ref == nil {
		merged, changed := merge.Workflow(p.wf, nil, p.Settings.Defaults)
		p.wf, p.plan.SpecChanged = merged, changed
		return nil
	}
	// `argo retry` keeps the pinned spec. Under restrictions it is read again.
	if p.wf.Status.StoredWorkflowTemplateSpec == nil || p.Settings.TemplateReferencing != "" {
		referenced, err := p.referencedSpec()
		if err != nil {
			return err
		}
		p.wf, _ = merge.Workflow(p.wf, referenced, p.Settings.Defaults)
	}
	if p.Settings.TemplateReferencing != "" {
		// Whoever may submit a workflow may also submit its status.
		p.wf.Status.StoredTemplates = nil
	}
	if len(validation.IsValidLabelValue(ref.Name)) == 0 {
		label := v1alpha1.LabelWorkflowTemplate
		if ref.ClusterScope {
			label = v1alpha1.LabelClusterWorkflowTemplate
		}
		p.setLabel(label, ref.Name)
	}
	return nil
}

func (p *pass) referencedSpec() (*v1alpha1.WorkflowSpec, error) {
	ref := p.wf.Spec.WorkflowTemplateRef
	source, err := p.Sources.Template(ref.Name, ref.ClusterScope)
	switch {
	case err != nil:
		return nil, errNotYet{"Waiting for workflow template " + ref.Name + ": " + err.Error()}
	case source.Spec == nil:
		return nil, errors.New(source.Problem)
	}
	return source.Spec, nil
}

// mirrorControls copies suspend and shutdown to the pinned spec, where some clients read them.
func (p *pass) mirrorControls() {
	stored, own := p.wf.Status.StoredWorkflowTemplateSpec, &p.wf.Spec
	if stored != nil && (stored.Shutdown != own.Shutdown || isSet(stored.Suspend) != isSet(own.Suspend)) {
		next := *stored
		next.Shutdown, next.Suspend = own.Shutdown, own.Suspend
		p.wf.Status.StoredWorkflowTemplateSpec = &next
	}
}

// checkTemplateUnchanged applies templateReferencing: Secure. Edits of the defaults do not count.
func (p *pass) checkTemplateUnchanged() error {
	if p.Settings.TemplateReferencing != "Secure" || p.wf.Spec.WorkflowTemplateRef == nil {
		return nil
	}
	referenced, err := p.referencedSpec()
	if isNotYet(err) || err == nil && referenced == p.Memory.unchangedTemplate {
		return nil
	}
	if err != nil {
		return err
	}
	// Laying an unchanged template over the pinned spec changes nothing.
	if toJSON(merge.Spec(merge.Restricted(&p.wf.Spec), referenced, p.spec)) != toJSON(merge.Spec(merge.Restricted(&p.wf.Spec), p.spec, p.spec)) {
		return errors.New("WorkflowSpec may not change during execution when the controller is set `templateReferencing: Secure`")
	}
	p.Memory.unchangedTemplate = referenced
	return nil
}

func (p *pass) validate() error {
	if p.Memory.validated {
		return nil
	}
	err := validate.Workflow(p.wf, validate.ResolverFunc(p.resolveForValidation))
	switch {
	case err == nil:
		p.Memory.validated = true
	case errors.As(err, new(validate.Problems)):
		return errInvalid{err}
	case p.wf.Status.Phase != v1alpha1.WorkflowRunning:
		return errNotYet{"Waiting for a workflow template: " + err.Error()}
	}
	return nil
}

// resolveForValidation shows a referenced object as this run sees it: with its pinned templates, even if it has
// been edited or deleted since.
func (p *pass) resolveForValidation(name string, cluster bool) (*v1alpha1.WorkflowSpec, string, error) {
	var pinned []v1alpha1.Template
	for key, tmpl := range p.wf.Status.StoredTemplates {
		if rest, found := strings.CutPrefix(key, scopeOfResource(name, cluster)+"/"); found && !strings.Contains(rest, "/") {
			pinned = append(pinned, tmpl)
		}
	}
	source, err := p.Sources.Template(name, cluster)
	if len(pinned) == 0 {
		return source.Spec, source.Problem, err
	}
	spec := v1alpha1.WorkflowSpec{Templates: pinned}
	if source.Spec != nil {
		spec.Arguments = source.Spec.Arguments
		for _, tmpl := range source.Spec.Templates {
			if spec.Template(tmpl.Name) == nil {
				spec.Templates = append(spec.Templates, tmpl)
			}
		}
	}
	return &spec, "", nil
}

// applyMetadata applies workflowMetadata in the first pass that knows the arguments.
func (p *pass) applyMetadata() error {
	metadata := p.spec.WorkflowMetadata
	if metadata == nil || p.Workflow.Status.Phase == v1alpha1.WorkflowRunning {
		return nil
	}
	// A workflow that waits comes here again, and is not rewritten for a value that depends on time or chance.
	again := !p.isNew() && p.pins == 0
	s := scope{p: p}
	for _, key := range slices.Sorted(maps.Keys(metadata.Annotations)) {
		if _, set := p.wf.Annotations[key]; set && again {
			continue
		}
		value, err := template.String(metadata.Annotations[key], s)
		if err != nil {
			return fmt.Errorf("workflowMetadata.annotations.%s: %w", key, err)
		}
		p.wf.Annotations = with(p.wf.Annotations, key, value)
	}
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(metadata.Labels)), slices.Sorted(maps.Keys(metadata.LabelsFrom))) {
		if _, set := p.Workflow.Labels[key]; set && again {
			continue
		}
		value, err := template.String(metadata.Labels[key], s)
		if from, computed := metadata.LabelsFrom[key]; computed {
			value, err = evalString(from.Expression, s)
		}
		if problems := validation.IsValidLabelValue(value); err == nil && len(problems) > 0 {
			err = errors.New("invalid label value: " + strings.Join(problems, "; "))
		}
		if err != nil {
			return fmt.Errorf("workflowMetadata: label %q: %w", key, err)
		}
		p.setLabel(key, value)
	}
	return nil
}
