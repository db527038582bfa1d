// Package task is what the controller tells workflow-agent. It is apart from that program, which the controller
// does not link.
package task

import (
	"fmt"

	"sluice.dev/sluice/internal/envjson"
	"sluice.dev/sluice/internal/step"
)

const (
	// Binary is the name of the program.
	Binary = "workflow-agent"
	// Version is raised when a [Task] comes to mean something that an older program would get wrong.
	Version = 1
	// ExitFailed is the program's exit code when it has failed and said why. It is Argo's.
	ExitFailed = 64

	variablePrefix = "SLUICE_AGENT_"
)

// Task is the work of one container. Its text holds no variables.
type Task struct {
	Version  int       `json:"version"`
	Workflow Workflow  `json:"workflow"`
	Resource *Resource `json:"resource,omitempty"`
	Agent    *Agent    `json:"agent,omitempty"`
	Data     *Data     `json:"data,omitempty"`
}

// Data is the task of a data step.
type Data struct {
	Expressions []string `json:"expressions,omitempty"`
}

// Agent is the task of the pod that serves a workflow's http and plugin steps.
type Agent struct {
	// Workers is how many requests may be under way at once.
	Workers int      `json:"workers"`
	Plugins []Plugin `json:"plugins,omitempty"`
}

// Plugin is a server in another container of the agent's pod.
type Plugin struct {
	// Name is that of its container.
	Name string `json:"name"`
	Port int32  `json:"port"`
}

// Workflow is the one that the task is part of. Its JSON is also what plugins are told.
type Workflow struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	UID       string `json:"uid"`
}

// Resource is the task of a resource step.
type Resource struct {
	step.Resource `json:",inline"`

	// Attempt is the same in every pod that is made for one run of the step, and differs between runs.
	Attempt string   `json:"attempt"`
	Outputs []Output `json:"outputs,omitempty"`
}

// Output is an output parameter that is read from the object, by one of two languages.
type Output struct {
	Name     string `json:"name"`
	JSONPath string `json:"jsonPath,omitempty"`
	JQFilter string `json:"jqFilter,omitempty"`
	// Default is the value if there is no object.
	Default string `json:"default,omitempty"`
}

// Environment returns the variables that carry the task, at the current version, to its container.
func (t Task) Environment() ([]envjson.Variable, error) {
	t.Version = Version
	return envjson.Encode(variablePrefix, t)
}

// FromEnvironment undoes [Task.Environment].
func FromEnvironment(getenv func(string) string) (Task, error) {
	var t Task
	err := envjson.Decode(variablePrefix, getenv, &t)
	if t.Version > Version {
		return t, fmt.Errorf("the task has version %d, and this executor image reads up to %d: use the image of the controller's release", t.Version, Version)
	}
	if err != nil {
		return t, fmt.Errorf("read the task from %s0: %w", variablePrefix, err)
	}
	return t, nil
}
