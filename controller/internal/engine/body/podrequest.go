package body

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/internal/step"
)

// podRequest resolves all that a pod is made of.
func podRequest(resolver *scope.Resolver, task Task) (request podspec.Request, err error) {
	c, state := task.Call, resolver.State
	request = podspec.Request{
		Workflow:      state.Next,
		Node:          task.Node,
		CaptureResult: c.Def.ReadsOwnResult() || c.Boundary != nil && !c.Hook && c.Boundary.Def.ReadsResultOf(c.Step.Name),
		OnExit:        c.OnExit,
		Deadline:      firstDeadline(state, task),
		AvoidHosts:    hostsToAvoid(state, c),
	}
	own := resolver.In(c)
	shared := own.SeeingCallers()
	if request.Template, err = podTemplate(c, own); err != nil {
		return request, err
	}
	if request.Spec, err = podFields(state.Spec, request.Template, shared); err != nil {
		return request, err
	}
	if b := c.Boundary; b != nil {
		scheduling := &v1alpha1.Template{NodeSelector: b.Def.NodeSelector, Affinity: b.Def.Affinity, Tolerations: b.Def.Tolerations}
		if request.Boundary, err = scope.Apply(own.In(b), scheduling); err != nil {
			return request, err
		}
	}
	for _, text := range []string{state.Spec.PodSpecPatch, c.Def.PodSpecPatch} {
		patch, err := shared.PodSpecPatch(text)
		if err != nil {
			return request, fmt.Errorf("podSpecPatch: %w", err)
		}
		if patch != nil {
			request.Patches = append(request.Patches, patch)
		}
	}
	return request, nil
}

func podTemplate(c *scope.Call, s scope.Scope) (*v1alpha1.Template, error) {
	// These are resolved elsewhere, some with variables that only exist later.
	bare := *c.Def.Template
	bare.Inputs, bare.PodSpecPatch = v1alpha1.Inputs{}, ""
	bare.Metrics, bare.Memoize, bare.RetryStrategy, bare.Synchronization = nil, nil, nil, nil
	resolved, err := scope.Apply(s, bare)
	resolved.Inputs = v1alpha1.Inputs{Parameters: c.Inputs, Artifacts: c.Artifacts}
	if err == nil {
		resolved.ArchiveLocation, err = archiveLocation(s, &resolved)
	}
	return &resolved, err
}

// podFields resolves the workflow-level fields that shape a pod.
func podFields(spec *v1alpha1.WorkflowSpec, tmpl *v1alpha1.Template, s scope.Scope) (*v1alpha1.WorkflowSpec, error) {
	bare := *spec
	bare.Entrypoint, bare.OnExit, bare.PodSpecPatch, bare.Arguments = "", "", "", v1alpha1.Arguments{}
	bare.Templates, bare.TemplateDefaults, bare.Hooks, bare.Volumes, bare.VolumeClaimTemplates = nil, nil, nil, nil, nil
	bare.Metrics, bare.WorkflowMetadata, bare.RetryStrategy, bare.Synchronization = nil, nil, nil, nil
	bare.ArtifactGC, bare.ArtifactRepositoryRef, bare.ExecutorPlugins = nil, nil, nil
	resolved, err := scope.Apply(s, bare)
	if err != nil {
		return nil, err
	}
	for _, volume := range spec.Volumes {
		// A volume may name the output of a later step, which matters only to the pods that mount it.
		resolvedVolume, err := scope.Apply(s.Strict(), volume)
		if err == nil {
			resolved.Volumes = append(resolved.Volumes, resolvedVolume)
		} else if mounts(tmpl, volume.Name) {
			return nil, fmt.Errorf("volume %q: %w", volume.Name, err)
		}
	}
	return &resolved, nil
}

func mounts(tmpl *v1alpha1.Template, volume string) bool {
	for _, container := range step.DeclaredContainers(tmpl) {
		if slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume }) {
			return true
		}
	}
	return false
}

// firstDeadline is the earliest moment at which something ends a task's pod, or zero.
func firstDeadline(state *pass.State, task Task) time.Time {
	deadlines := []time.Time{task.Deadline}
	if !task.Call.OnExit {
		deadlines = append(deadlines, state.Deadline())
	}
	if timeout := task.Call.Timeout; timeout > 0 {
		deadlines = append(deadlines, task.Node.StartedAt.Add(timeout))
	}
	if deadlines = slices.DeleteFunc(deadlines, time.Time.IsZero); len(deadlines) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(deadlines, time.Time.Compare)
}

// hostsToAvoid lists where a pod's step failed before, within every enclosing retry that asks for other hosts.
func hostsToAvoid(state *pass.State, c *scope.Call) []string {
	var hosts []string
	for ; c != nil; c = c.Boundary {
		if c.Attempt < 2 || c.Retry.Affinity == nil || c.Retry.Affinity.NodeAntiAffinity == nil {
			continue
		}
		prefix := c.Owner.Name + "("
		for node := range state.Nodes.All() {
			if node.HostNodeName != "" && node.Phase.Unsuccessful() && strings.HasPrefix(node.Name, prefix) {
				hosts = append(hosts, node.HostNodeName)
			}
		}
		state.Work.Spend(pass.VisitWork * state.Nodes.Len())
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
