package podspec

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/step"
)

const (
	// AgentID stands for a node's ID where a workflow's agent pod is meant. No node can have it.
	AgentID = "/agent"
	// LabelPlugins has the [PluginsDigest] of an agent pod.
	LabelPlugins = "sluice.dev/plugins"

	componentAgent      = "agent"
	defaultAgentWorkers = 16
	// argoUser is the user that plugins written for Argo run as, unless they name another.
	argoUser = 8737

	agentTokenVolume  = "sluice-agent-token"
	pluginTokenPrefix = "plugin-sa-token-"
	// authoritiesSecret is Argo's name for the Secret with further certificate authorities.
	authoritiesSecret = "argo-workflows-agent-ca-certificates"
	authoritiesDir    = "/var/run/secrets/sluice.dev/authorities"
)

// AgentSettings tune the agent's container. The zero value of a field is its default.
type AgentSettings struct {
	Workers int
	Limits  corev1.ResourceList
}

// IsAgent reports whether a pod is a workflow's agent, be it ours or Argo's.
func IsAgent(pod *corev1.Pod) bool {
	return pod.Labels[v1alpha1.LabelComponent] == componentAgent && pod.Annotations[v1alpha1.AnnotationNodeID] == ""
}

// PluginsDigest tells one list of plugins from another.
func PluginsDigest(plugins []step.ExecutorPlugin) string {
	if len(plugins) == 0 {
		return "none"
	}
	text, _ := json.Marshal(plugins) // They were read from JSON.
	return fmt.Sprintf("%.12x", sha256.Sum256(text))
}

// buildAgent returns the pod that serves a workflow's WorkflowTaskSet. It has no outcome, and so no finalizer.
func (b agents) buildAgent() (*corev1.Pod, error) {
	b.own = []string{v1alpha1.MainContainerName}
	b.pod = (&corev1.Pod{ObjectMeta: b.metadata(), Spec: b.placement()}).DeepCopy()
	// The name is Argo's, so that neither controller makes a second one after a takeover.
	b.pod.Name, b.pod.Finalizers = v1alpha1.NodeID(b.Workflow.Name, "agent")+"-agent", nil
	b.pod.Labels[v1alpha1.LabelComponent], b.pod.Labels[LabelPlugins] = componentAgent, PluginsDigest(b.Plugins)
	delete(b.pod.Annotations, v1alpha1.AnnotationNodeID)
	delete(b.pod.Annotations, v1alpha1.AnnotationNodeName)

	spec := &b.pod.Spec
	// The workflow's token is for main alone, and what its steps claim is for them.
	spec.RestartPolicy, spec.AutomountServiceAccountToken, spec.Resources, spec.ResourceClaims = corev1.RestartPolicyOnFailure, new(false), nil, nil
	if spec.SecurityContext == nil && len(b.Plugins) > 0 {
		spec.SecurityContext = &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(argoUser)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		}
	}
	for _, stage := range []func() error{b.addAgentContainers, b.applyPatches, b.addVolumes, b.finishAgent, b.addListedEntrypoints} {
		if err := stage(); err != nil {
			return nil, err
		}
	}
	return b.pod, b.requireLinux("its http and plugin steps")
}

func (b agents) addAgentContainers() error {
	main, err := b.helper(v1alpha1.MainContainerName, b.agentResources(), nil)
	if err != nil {
		return err
	}
	for name, limit := range b.settings.Agent.Limits {
		setLimit(&main.Resources, name, limit)
	}
	b.pod.Spec.Containers = []corev1.Container{*main}
	for _, plugin := range b.Plugins {
		b.pod.Spec.Containers = append(b.pod.Spec.Containers, *plugin.Spec.Sidecar.Container.DeepCopy())
	}
	return nil
}

// agentResources are always set, as under Argo, since a quota may demand them.
func (b agents) agentResources() corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: helperRequests.DeepCopy(), Limits: helperLimits.DeepCopy()}
}

func setLimit(resources *corev1.ResourceRequirements, name corev1.ResourceName, limit resource.Quantity) {
	if resources.Limits == nil {
		resources.Limits = corev1.ResourceList{}
	}
	resources.Limits[name] = limit.DeepCopy()
	if request := resources.Requests[name]; request.Cmp(limit) > 0 {
		resources.Requests[name] = limit.DeepCopy()
	}
}

// finishAgent adds what no patch may change: the command, the tokens and the task.
func (b agents) finishAgent() error {
	main := b.main()
	main.Args, main.Command = nil, []string{
		task.Binary, "serve", "--credentials", podTokenDir, "--authorities", authoritiesDir, "--dir", executorDir, "--termination-log", terminationLog(main),
	}
	if !mounts(main, podTokenDir) {
		b.mount(projectedToken(), podTokenDir, main)
	}
	authorities := &corev1.SecretVolumeSource{SecretName: authoritiesSecret, Optional: new(true)}
	b.mount(corev1.Volume{Name: authoritiesSecret, VolumeSource: corev1.VolumeSource{Secret: authorities}}, authoritiesDir, main)

	own := task.Task{Workflow: workflowOf(b.Workflow), Agent: &task.Agent{Workers: cmp.Or(b.settings.Agent.Workers, defaultAgentWorkers)}}
	for i, plugin := range b.Plugins {
		sidecar := plugin.Spec.Sidecar
		container := b.container(sidecar.Container.Name)
		if container == nil {
			return fmt.Errorf("podSpecPatch: must leave the container %q", sidecar.Container.Name)
		}
		own.Agent.Plugins = append(own.Agent.Plugins, task.Plugin{Name: container.Name, Port: plugin.Port()})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: executorVolume, MountPath: executorDir, SubPath: container.Name, ReadOnly: true})
		if sidecar.AutomountServiceAccountToken {
			secret := &corev1.SecretVolumeSource{SecretName: plugin.Metadata.Name + step.PluginSuffix + tokenSecretSuffix}
			b.mount(corev1.Volume{Name: fmt.Sprint(pluginTokenPrefix, i), VolumeSource: corev1.VolumeSource{Secret: secret}}, podTokenDir, container)
		}
	}
	if err := giveTask(main, own); err != nil || len(b.Plugins) == 0 {
		return err
	}
	tokens, err := b.helper(initName, b.agentResources(), b.initPatch)
	if err != nil {
		return err
	}
	tokens.Command = []string{task.Binary, "tokens", "--dir", executorDir, "--termination-log", terminationLog(tokens)}
	b.mount(emptyDir(executorVolume), executorDir, main, tokens)
	err = giveTask(tokens, own)
	prepend(&b.pod.Spec.InitContainers, tokens)
	return err
}

// projectedToken is what automountServiceAccountToken would give every container.
func projectedToken() corev1.Volume {
	authority := &corev1.ConfigMapProjection{
		LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"}, Items: []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
	}
	return corev1.Volume{Name: agentTokenVolume, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
		Sources: []corev1.VolumeProjection{{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token"}}, {ConfigMap: authority}},
	}}}
}
