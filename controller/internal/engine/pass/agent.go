package pass

import (
	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/step"
)

// AgentSettings are the parts of the configuration that concern http and plugin steps.
type AgentSettings struct {
	// NoPod leaves the tasks to an agent that somebody else runs.
	NoPod bool
	// OwnPlugins allows spec.executorPlugins.
	OwnPlugins bool
	// InstalledPlugins returns those of the ConfigMaps that serve the workflow's namespace. It is nil if they are off.
	InstalledPlugins func() []step.ExecutorPlugin `json:"-"`
}

// AgentPlan is what to do about a workflow's agent. Its pod is in Start, Stop and Restart, as podspec.AgentID.
type AgentPlan struct {
	// Tasks are the changes to the spec of the WorkflowTaskSet, by node ID. Nil withdraws a task.
	Tasks map[string]v1alpha1.Opaque
	// Wanted means that some step needs the agent's pod.
	Wanted bool
}
