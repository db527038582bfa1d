package engine

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/internal/template"
)

// podRequest resolves all that a pod is made of. It runs after the pass, on any goroutine, so it only reads.
func (p *pass) podRequest(c *call) (podspec.Request, error) {
	node := p.node(c.id)
	request := podspec.Request{
		Workflow:      p.wf,
		Node:          node,
		CaptureResult: c.def.readsOwnResult() || c.boundary != nil && !c.hook && c.boundary.def.readsResultOf(c.step.Name),
		OnExit:        c.onExit,
		Deadline:      p.podDeadline(c, node),
		AvoidHosts:    p.hostsToAvoid(c),
	}
	own, shared := p.scopeIn(c), p.scopeIn(c)
	shared.seesCallers = true

	var err error
	if request.Template, err = podTemplate(c, own); err != nil {
		return request, err
	}
	if request.Spec, err = podFields(p.spec, request.Template, shared); err != nil {
		return request, err
	}
	if b := c.boundary; b != nil {
		scheduling := &v1alpha1.Template{NodeSelector: b.def.NodeSelector, Affinity: b.def.Affinity, Tolerations: b.def.Tolerations}
		if request.Boundary, err = template.Apply(scheduling, p.scopeIn(b)); err != nil {
			return request, err
		}
	}
	for _, text := range []string{p.spec.PodSpecPatch, c.def.PodSpecPatch} {
		patch, err := resolvePatch(text, shared)
		if err != nil {
			return request, fmt.Errorf("podSpecPatch: %w", err)
		}
		if patch != nil {
			request.Patches = append(request.Patches, patch)
		}
	}
	return request, nil
}

func podTemplate(c *call, s scope) (*v1alpha1.Template, error) {
	// These are resolved elsewhere, some with variables that only exist later.
	bare := *c.def.Template
	bare.Inputs, bare.PodSpecPatch = v1alpha1.Inputs{}, ""
	bare.Metrics, bare.Memoize, bare.RetryStrategy, bare.Synchronization = nil, nil, nil, nil
	resolved, err := template.Apply(bare, s)
	resolved.Inputs.Parameters = c.inputs
	return &resolved, err
}

// podFields resolves the workflow-level fields that shape a pod.
func podFields(spec *v1alpha1.WorkflowSpec, tmpl *v1alpha1.Template, s scope) (*v1alpha1.WorkflowSpec, error) {
	bare := *spec
	bare.Entrypoint, bare.OnExit, bare.PodSpecPatch, bare.Arguments = "", "", "", v1alpha1.Arguments{}
	bare.Templates, bare.TemplateDefaults, bare.Hooks, bare.Volumes, bare.VolumeClaimTemplates = nil, nil, nil, nil, nil
	bare.Metrics, bare.WorkflowMetadata, bare.RetryStrategy, bare.Synchronization = nil, nil, nil, nil
	resolved, err := template.Apply(bare, s)
	if err != nil {
		return nil, err
	}
	for _, volume := range spec.Volumes {
		// A volume may name the output of a later step, which matters only to the pods that mount it.
		resolvedVolume, err := template.Apply(volume, s)
		if err == nil {
			resolved.Volumes = append(resolved.Volumes, resolvedVolume)
		} else if mounts(tmpl, volume.Name) {
			return nil, fmt.Errorf("volume %q: %w", volume.Name, err)
		}
	}
	return &resolved, nil
}

func mounts(tmpl *v1alpha1.Template, volume string) bool {
	named := func(mount corev1.VolumeMount) bool { return mount.Name == volume }
	return slices.ContainsFunc(tmpl.MainContainer().VolumeMounts, named) ||
		slices.ContainsFunc(tmpl.InitContainers, func(c v1alpha1.UserContainer) bool {
			return slices.ContainsFunc(c.VolumeMounts, named)
		})
}
