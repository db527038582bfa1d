package engine

import (
	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/internal/template"
)

// providePrerequisites lists the workflow's claims and disruption budget, and reports whether it may go on.
func (p *pass) providePrerequisites() bool {
	if len(p.spec.VolumeClaimTemplates) == 0 && p.spec.PodDisruptionBudget == nil {
		return true
	}
	spec, err := template.Apply(&v1alpha1.WorkflowSpec{
		VolumeClaimTemplates: p.spec.VolumeClaimTemplates, PodDisruptionBudget: p.spec.PodDisruptionBudget,
	}, scope{p: p})
	if err != nil {
		p.abort(v1alpha1.WorkflowError, err.Error())
		return false
	}
	if len(p.wf.Status.PersistentVolumeClaims) != len(spec.VolumeClaimTemplates) {
		p.wf.Status.PersistentVolumeClaims = podspec.ClaimVolumes(p.wf, spec)
	}
	refusal := p.Refusals[""]
	if refusal.Final {
		p.abort(v1alpha1.WorkflowError, refusal.Message)
		return false
	}
	if refusal.Message != "" {
		p.wf.Status.Message = "Waiting for a claim or a disruption budget to be created. " + refusal.Message
	}
	p.plan.Prerequisites = podspec.PrerequisitesOf(p.wf, spec)
	return true
}
