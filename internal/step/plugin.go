package step

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/yamlfile"
)

const (
	// PluginSuffix follows a plugin's name in those of its ConfigMap and its service account.
	PluginSuffix = "-executor-plugin"

	keyContainer = "sidecar.container"
	keyAutomount = "sidecar.automountServiceAccountToken"
)

// ExecutorPlugin is a server that runs beside a workflow's agent, and carries out plugin templates.
type ExecutorPlugin struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     PluginSpec        `json:"spec"`
}

// PluginSpec says how a plugin runs.
type PluginSpec struct {
	Sidecar PluginSidecar `json:"sidecar"`
}

// PluginSidecar is a plugin's container, which serves on its first port.
type PluginSidecar struct {
	// AutomountServiceAccountToken gives it the token of the account NAME-executor-plugin.
	AutomountServiceAccountToken bool             `json:"automountServiceAccountToken,omitempty"`
	Container                    corev1.Container `json:"container"`
}

// Port is the one on which the plugin serves.
func (p ExecutorPlugin) Port() int32 { return p.Spec.Sidecar.Container.Ports[0].ContainerPort }

// Clashes reports whether two plugins cannot be in one pod.
func (p ExecutorPlugin) Clashes(other ExecutorPlugin) bool {
	return p.Metadata.Name == other.Metadata.Name || p.Spec.Sidecar.Container.Name == other.Spec.Sidecar.Container.Name || p.Port() == other.Port()
}

// CheckPlugin checks a template's plugin field, whose one key says what it asks for.
func CheckPlugin(text v1alpha1.Opaque) error {
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) != nil || len(fields) != 1 {
		return errors.New("plugin: must be an object with exactly one key, which names what to run")
	}
	return nil
}

// PluginsOf returns a spec's own plugins. An error starts with the field's path within the spec.
func PluginsOf(spec *v1alpha1.WorkflowSpec) ([]ExecutorPlugin, error) {
	plugins, taken := make([]ExecutorPlugin, len(spec.ExecutorPlugins)), agentContainers()
	for i, text := range spec.ExecutorPlugins {
		if err := decode(text, &plugins[i]); err != nil {
			return nil, fmt.Errorf("executorPlugins[%d]: %w", i, err)
		}
		if plugins[i].Metadata.Name == "" {
			return nil, fmt.Errorf("executorPlugins[%d].metadata.name: is required", i)
		}
		if err := checkPluginContainer(&plugins[i].Spec.Sidecar.Container, taken); err != nil {
			return nil, fmt.Errorf("executorPlugins[%d].spec.sidecar.container.%w", i, err)
		}
		if other := slices.IndexFunc(plugins[:i], plugins[i].Clashes); other >= 0 {
			return nil, fmt.Errorf("executorPlugins[%d]: has the name or the port of executorPlugins[%d]", i, other)
		}
	}
	return plugins, nil
}

// PluginIn reads a ConfigMap as `argo executor-plugin build` writes it. An error starts with the key's path.
func PluginIn(configMap *corev1.ConfigMap) (ExecutorPlugin, error) {
	plugin := ExecutorPlugin{Metadata: metav1.ObjectMeta{Name: strings.TrimSuffix(configMap.Name, PluginSuffix)}}
	sidecar := &plugin.Spec.Sidecar
	switch automount := strings.TrimSpace(configMap.Data[keyAutomount]); automount {
	case "", "true", "false":
		sidecar.AutomountServiceAccountToken = automount == "true"
	default:
		return plugin, fmt.Errorf("data.%s: %q is not true or false", keyAutomount, automount)
	}
	if strings.TrimSpace(configMap.Data[keyContainer]) == "" {
		return plugin, fmt.Errorf("data.%s: is required; the ConfigMap has the keys %q", keyContainer, slices.Sorted(maps.Keys(configMap.Data)))
	}
	text, err := yamlfile.ToJSON([]byte(configMap.Data[keyContainer]))
	if err == nil {
		err = decode(text, &sidecar.Container)
	}
	if err == nil {
		err = checkPluginContainer(&sidecar.Container, agentContainers())
	}
	if err != nil {
		return plugin, fmt.Errorf("data.%s: %w", keyContainer, err)
	}
	return plugin, nil
}

func agentContainers() map[string]bool {
	return map[string]bool{v1alpha1.MainContainerName: true, "init": true}
}

// checkPluginContainer demands resources and a security context as Argo does, since a plugin joins others' pods.
func checkPluginContainer(c *corev1.Container, taken map[string]bool) error {
	if err := takeName(taken, c.Name); err != nil {
		return fmt.Errorf("name: %w", err)
	}
	switch {
	case c.Image == "":
		return errors.New("image: is required")
	case len(c.Ports) == 0 || c.Ports[0].ContainerPort < 1 || c.Ports[0].ContainerPort > 65535:
		return errors.New("ports: must start with the containerPort on which the plugin listens")
	case c.Resources.Requests == nil:
		return errors.New("resources.requests: is required")
	case c.Resources.Limits == nil:
		return errors.New("resources.limits: is required")
	case c.SecurityContext == nil:
		return errors.New("securityContext: is required")
	}
	return nil
}
