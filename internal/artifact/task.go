package artifact

import (
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/internal/envjson"
)

const (
	// Binary is the name of the program that moves artifacts.
	Binary = "workflow-artifacts"
	// MessagePrefix starts every termination message that it writes.
	MessagePrefix = "artifacts: "
	// TaskVersion is raised when a [Task] comes to mean something that an older program would get wrong.
	TaskVersion = 1

	taskVariablePrefix = "SLUICE_ARTIFACTS_"
)

// Task is all that the controller tells one run of workflow-artifacts. Its text holds no variables.
type Task struct {
	Version int `json:"version"`
	// Workflow is the owner of what is saved or deleted.
	Workflow Owner `json:"workflow,omitzero"`
	// Archive is the step's archive location. It completes key-only artifacts, and takes outputs without a key.
	Archive *Location `json:"archive,omitempty"`
	// Artifacts are those to load, save, list or delete.
	Artifacts []Artifact `json:"artifacts,omitempty"`
	// Logs names the containers whose logs are saved.
	Logs []string `json:"logs,omitempty"`
}

// Owner is a workflow. Saved objects are marked with its UID, so that deleting can tell them from others'.
type Owner struct {
	UID string `json:"uid,omitempty"`
	// Created and Finished bound the time in which Argo, which marks nothing, can have written for the workflow.
	// Only deleting reads them. Finished is zero for a workflow that never finished.
	Created  time.Time `json:"created,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
}

// Locations returns the complete locations that the task uses, for [Credentials]. The archive location is among
// them only if something needs it, and an error says that something does and there is none.
func (t Task) Locations() ([]Location, error) {
	var locations []Location
	needArchive := ""
	if len(t.Logs) > 0 {
		needArchive = "archiveLogs"
	}
	for _, a := range t.Artifacts {
		if a.IsComplete() {
			locations = append(locations, a.Location)
		} else {
			needArchive = fmt.Sprintf("artifact %q", a.Name)
		}
	}
	if needArchive == "" {
		return locations, nil
	}
	if t.Archive == nil || t.Archive.Kind() == "" {
		return nil, fmt.Errorf("%s: %w", needArchive, ErrNoRepository)
	}
	return append(locations, *t.Archive), nil
}

// Plugins returns the sorted names of the plugins that serve the locations.
func Plugins(locations ...Location) []string {
	var names []string
	for _, l := range locations {
		if l.Kind() == KindPlugin {
			names = append(names, l.Plugin.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Environment returns the variables that carry the task, at the current version, to its container.
func (t Task) Environment() ([]envjson.Variable, error) {
	t.Version = TaskVersion
	return envjson.Encode(taskVariablePrefix, t)
}

// TaskFromEnvironment undoes [Task.Environment].
func TaskFromEnvironment(getenv func(string) string) (Task, error) {
	var task Task
	if err := envjson.Decode(taskVariablePrefix, getenv, &task); err != nil {
		return task, fmt.Errorf("read the task from %s0: %w", taskVariablePrefix, err)
	}
	if task.Version < 1 || task.Version > TaskVersion {
		return task, fmt.Errorf("the task has version %d, and this executor image reads up to %d: use the image of the controller's release",
			task.Version, TaskVersion)
	}
	return task, nil
}

// Result is what a run of workflow-artifacts leaves in the file of its flag --result, whether it failed or not.
type Result struct {
	// Saved are the outputs and logs that were stored, as a status records them.
	Saved []Artifact `json:"saved,omitempty"`
	// Keys are those that were listed.
	Keys []string `json:"keys,omitempty"`
	// Failed are the indexes, in the task, of the artifacts that could not be deleted.
	Failed []int `json:"failed,omitempty"`
	// Error is the start of their causes.
	Error string `json:"error,omitempty"`
}
