package controller

import (
	"slices"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/sources"
	"sluice.dev/sluice/internal/step"
)

// pluginNamespaces returns where plugins are looked for.
func pluginNamespaces(env environment) []string {
	if !env.options.ExecutorPlugins {
		return nil
	}
	return append(slices.Clone(env.scope.watched()), env.options.Namespace)
}

func agentSettings(current *config.Config, options Options, plugins *sources.Plugins, namespace string) pass.AgentSettings {
	settings := pass.AgentSettings{NoPod: current.DisableAgentPodCreation, OwnPlugins: options.WorkflowLevelExecutorPlugins}
	if options.ExecutorPlugins {
		settings.InstalledPlugins = func() []step.ExecutorPlugin { return plugins.For(namespace) }
	}
	return settings
}

// onPlugin wakes the workflows that may wait for a plugin of the namespace.
func (h *handlers) onPlugin(namespace string) {
	for record := range h.workflows.Unfinished.All() {
		if !record.Waits() && (record.Namespace == namespace || namespace == h.options.Namespace) {
			h.queue.Add(record.Key())
		}
	}
}
