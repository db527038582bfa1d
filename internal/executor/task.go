package executor

import (
	"cmp"
	"fmt"
	"time"

	"sluice.dev/sluice/internal/artifact/stream"
	"sluice.dev/sluice/internal/envjson"
)

// TaskVersion is the format of the tasks that this build writes. It reads that one and all earlier ones.
const TaskVersion = 2

// Task is all that the controller tells an executor.
type Task struct {
	// Version is absent from tasks of version 1.
	Version int `json:"version,omitempty"`
	// Report is the metadata of the WorkflowTaskResult to store.
	Report Metadata `json:"report"`
	// CaptureResult asks for the command's standard output.
	CaptureResult bool `json:"captureResult,omitempty"`
	// Parameters are the template's output parameters. Those with a path are read from it.
	Parameters []Parameter `json:"parameters,omitempty"`
	// GraceSeconds is how long the kubelet waits between SIGTERM and SIGKILL.
	GraceSeconds int64 `json:"graceSeconds,omitempty"`
	// Script is a source too large for an annotation.
	Script string `json:"script,omitempty"`
	// Arguments are the arguments that are too large for Linux to pass, by their path under [ArgumentsDir].
	Arguments map[string]string `json:"arguments,omitempty"`
	// Artifacts are sent from main to the uploader.
	Artifacts []stream.Output `json:"artifacts,omitempty"`
	// ArchiveLogs sends it the log of main, or of each container of the set.
	ArchiveLogs bool `json:"archiveLogs,omitempty"`
	// Wrapped names the containers other than main that the executor wraps.
	Wrapped []string `json:"wrapped,omitempty"`
	Set     *Set     `json:"set,omitempty"`
}

// Set is a container set.
type Set struct {
	Containers []SetContainer `json:"containers"`
	// Attempts is how often each command may run, and RetryDelay the time between two runs.
	Attempts   int           `json:"attempts,omitempty"`
	RetryDelay time.Duration `json:"retryDelay,omitempty"`
	// ReportsLast holds the report back until every container has ended, since others add to its outputs.
	ReportsLast bool `json:"reportsLast,omitempty"`
}

// SetContainer is one container of a set.
type SetContainer struct {
	Name         string   `json:"name"`
	Dependencies []string `json:"dependencies,omitempty"`
}

// Metadata is the part of Kubernetes' object metadata that a report has.
type Metadata struct {
	Name            string            `json:"name"`
	Namespace       string            `json:"namespace"`
	Labels          map[string]string `json:"labels,omitempty"`
	OwnerReferences []Owner           `json:"ownerReferences,omitempty"`
}

// Owner is an owner reference.
type Owner struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

// Parameter is an output parameter, in the API's format.
type Parameter struct {
	Name       string     `json:"name"`
	Value      *string    `json:"value,omitempty"`
	ValueFrom  *ValueFrom `json:"valueFrom,omitempty"`
	GlobalName string     `json:"globalName,omitempty"`
}

// ValueFrom names the file that holds a parameter's value. With a query instead, that is its [OutputFile].
type ValueFrom struct {
	Path     string  `json:"path,omitempty"`
	JSONPath string  `json:"jsonPath,omitempty"`
	JQFilter string  `json:"jqFilter,omitempty"`
	Default  *string `json:"default,omitempty"`
}

const (
	taskVariablePrefix = "SLUICE_TASK_"
	// taskBytes leaves room for the rest of the pod in the 1.5 MiB that etcd takes.
	taskBytes = 1280 << 10
)

// Environment returns the variables that carry the task to the init container.
func (t *Task) Environment() ([]envjson.Variable, error) {
	variables, err := envjson.Encode(taskVariablePrefix, t)
	size := 0
	for _, variable := range variables {
		size += len(variable.Value)
	}
	if size > taskBytes {
		return nil, fmt.Errorf("the step's script, arguments and outputs take %d bytes in the pod once compressed; the limit is %d", size, taskBytes)
	}
	return variables, err
}

// TaskFromEnvironment undoes [Task.Environment].
func TaskFromEnvironment(getenv func(string) string) (*Task, error) {
	task := new(Task)
	err := envjson.Decode(taskVariablePrefix, getenv, task)
	// A later format may also fail to decode, and its version is the better explanation.
	if err := cmp.Or(checkVersion(task.Version), err); err != nil {
		return nil, fmt.Errorf("read the task from %s0: %w", taskVariablePrefix, err)
	}
	return task, nil
}

func checkVersion(version int) error {
	if version > TaskVersion {
		return fmt.Errorf("the task has version %d, and this executor reads up to %d: use the executor image of the controller's release", version, TaskVersion)
	}
	return nil
}
