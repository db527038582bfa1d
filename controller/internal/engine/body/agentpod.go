package body

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/controller/internal/podstate"
	"sluice.dev/sluice/internal/step"
)

// errPluginsOff starts with Argo's words, and fails a step as there.
var errPluginsOff = errors.New("no plugin executed the template: plugins need a controller with ARGO_EXECUTOR_PLUGINS=true")

// agentPod is the pod that serves all http and plugin steps of a workflow. It is made when the first is due.
type agentPod struct {
	*pass.State

	resolver *scope.Resolver
	// seen has a nil Pod if there is none.
	seen podstate.Pod
	// idle means that it has no task.
	idle bool
	// requested means that the plan has its creation or removal, and withPlugins that a new one gets the plugins.
	requested, withPlugins bool
	// loaded is nil until a step asks for the plugins.
	loaded *pluginChoice
}

// pluginChoice is the plugins that a workflow is to have, or why it has none.
type pluginChoice struct {
	plugins []step.ExecutorPlugin
	digest  string
	err     error
}

func newAgentPod(resolver *scope.Resolver) agentPod {
	return agentPod{State: resolver.State, resolver: resolver, seen: resolver.State.Pods[podspec.AgentID]}
}

func (p *agentPod) alive() bool { return p.seen.Pod != nil && !p.seen.Stopped() }

// failure says in Argo's words why the pod has ended by itself, if it has. One that was deleted or stopped
// is just replaced.
func (p *agentPod) failure() string {
	if p.seen.Pod == nil || p.alive() || p.seen.Gone || p.seen.DeletionTimestamp != nil || p.seen.Status.Reason == "DeadlineExceeded" {
		return ""
	}
	return fmt.Sprintf("agent pod failed with reason:%q", cmp.Or(p.seen.Status.Message, p.lastWords(), p.seen.Status.Reason, "it has ended"))
}

// lastWords is the termination message of a container that is down.
func (p *agentPod) lastWords() string {
	for _, status := range p.seen.Status.ContainerStatuses {
		if end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); end != nil && end.Message != "" && status.State.Running == nil {
			return end.Message
		}
	}
	return ""
}

// trouble says why there is no agent at work, if that is known.
func (p *agentPod) trouble() string {
	why := p.Refusals[podspec.AgentID].Message
	if p.alive() {
		why = cmp.Or(p.lastWords(), p.seen.PendingReason())
	}
	if why == "" {
		return ""
	}
	return "agent pod: " + why
}

// provide sees to a pod that can run a step, and reports whether the step may be given to it now.
func (p *agentPod) provide(task Task, given bool) (ready bool, err error) {
	if p.Settings.Agent.NoPod {
		return true, nil
	}
	forPlugin := task.Call.Def.Plugin != nil
	if forPlugin && !given {
		if err := p.choice().err; err != nil {
			return false, err
		}
	}
	switch refusal, refused := p.Refusals[podspec.AgentID]; {
	case refusal.Final:
		return false, fmt.Errorf("create agent pod failed with reason:%q", refusal.Message)
	case p.alive():
		return given || (!forPlugin || p.hasPlugins()) && !p.requested, nil
	case p.seen.Pod != nil:
		if !p.requested {
			p.requested, p.Plan.Restart = true, append(p.Plan.Restart, podspec.AgentID)
		}
		return false, nil
	case p.requested || refused && !p.Retries[podspec.AgentID]:
	default:
		p.withPlugins = forPlugin || p.expectsPlugins()
		if err := p.request(task); err != nil {
			return false, err
		}
	}
	if p.Plan.Agent.Wanted = true; !p.requested {
		return false, pass.NotYet(p.trouble())
	}
	if forPlugin && !p.withPlugins {
		p.WakeAt(p.Now)
	}
	return !forPlugin || p.withPlugins, nil
}

// hasPlugins reports whether a plugin step may go to the pod. If the plugins have changed, it replaces an idle pod.
func (p *agentPod) hasPlugins() bool {
	digest, ours := p.seen.Labels[podspec.LabelPlugins]
	if !ours || digest == p.choice().digest {
		return true
	}
	if p.idle && len(p.Plan.Agent.Tasks) == 0 {
		p.stop()
		return false
	}
	return digest != podspec.PluginsDigest(nil)
}

func (p *agentPod) stop() {
	if !p.requested {
		p.requested, p.Plan.Stop = true, append(p.Plan.Stop, podspec.AgentID)
	}
}

// expectsPlugins spares a workflow that only sends requests the plugins' containers.
func (p *agentPod) expectsPlugins() bool {
	isPlugin := func(tmpl v1alpha1.Template) bool { return tmpl.Plugin != nil }
	return slices.ContainsFunc(p.Spec.Templates, isPlugin) || slices.ContainsFunc(slices.Collect(maps.Values(p.Next.Status.StoredTemplates)), isPlugin)
}

func (p *agentPod) choice() *pluginChoice {
	if p.loaded == nil {
		plugins, err := p.plugins()
		p.loaded = &pluginChoice{plugins: plugins, digest: podspec.PluginsDigest(plugins), err: err}
	}
	return p.loaded
}

// plugins returns the workflow's own, or else the installed ones.
func (p *agentPod) plugins() ([]step.ExecutorPlugin, error) {
	switch settings := p.Settings.Agent; {
	case len(p.Spec.ExecutorPlugins) > 0 && settings.OwnPlugins:
		own, err := scope.Apply(p.resolver.Workflow(), &v1alpha1.WorkflowSpec{ExecutorPlugins: p.Spec.ExecutorPlugins})
		if err != nil {
			return nil, err
		}
		return step.PluginsOf(own)
	case len(p.Spec.ExecutorPlugins) > 0:
		return nil, errors.New("spec.executorPlugins needs a controller with ARGO_WORKFLOW_LEVEL_EXECUTOR_PLUGINS=true")
	case settings.InstalledPlugins == nil:
		return nil, errPluginsOff
	}
	plugins := p.Settings.Agent.InstalledPlugins()
	if len(plugins) == 0 {
		return nil, pass.NotYet(fmt.Sprintf("Waiting for a plugin: neither this namespace nor the controller's has a valid ConfigMap labelled %s=%s",
			v1alpha1.LabelConfigMapType, v1alpha1.ConfigMapTypeExecutorPlugin))
	}
	return plugins, nil
}

// request adds the pod to the plan. The workflow's fields are resolved as for the step that needs it first.
func (p *agentPod) request(task Task) (err error) {
	request := podspec.Request{Workflow: p.Next, Node: &v1alpha1.NodeStatus{ID: podspec.AgentID}, Template: &v1alpha1.Template{}}
	if p.withPlugins {
		request.Plugins = p.choice().plugins
	}
	s := p.resolver.In(task.Call).SeeingCallers()
	if request.Spec, err = podFields(p.Spec, request.Template, s); err != nil {
		return fmt.Errorf("the agent's pod: %w", err)
	}
	patch, err := s.PodSpecPatch(p.Spec.PodSpecPatch)
	if err != nil {
		return fmt.Errorf("the agent's pod: podSpecPatch: %w", err)
	} else if patch != nil {
		request.Patches = [][]byte{patch}
	}
	p.requested, p.Plan.Start = true, append(p.Plan.Start, request)
	return nil
}
