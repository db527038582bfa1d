package executor

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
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

// ValueFrom names the file that holds a parameter's value.
type ValueFrom struct {
	Path    string  `json:"path,omitempty"`
	Default *string `json:"default,omitempty"`
}

const (
	taskVariablePrefix = "SLUICE_TASK_"
	// taskChunkBytes keeps each variable below the 128 KiB that Linux passes in one.
	taskChunkBytes = 120 << 10
	// taskBytes leaves room for the rest of the pod in the 1.5 MiB that etcd takes.
	taskBytes = 1280 << 10
)

// Variable is an environment variable.
type Variable struct{ Name, Value string }

// Environment returns the variables that carry the task to the init container. They hold base64, in which
// the kubelet finds nothing to expand, of JSON that is compressed if it is large.
func (t *Task) Environment() ([]Variable, error) {
	var text bytes.Buffer
	if err := newEncoder(&text).Encode(t); err != nil {
		return nil, err
	}
	packed := text.Bytes()
	if len(packed) > taskChunkBytes {
		var zipped bytes.Buffer
		zipper := gzip.NewWriter(&zipped)
		_, err := zipper.Write(packed)
		if err := errors.Join(err, zipper.Close()); err != nil {
			return nil, err
		}
		packed = zipped.Bytes()
	}
	if size := base64.StdEncoding.EncodedLen(len(packed)); size > taskBytes {
		return nil, fmt.Errorf("the step's script, arguments and outputs take %d bytes in the pod once compressed; the limit is %d", size, taskBytes)
	}
	var variables []Variable
	for chunk := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, packed), taskChunkBytes) {
		variables = append(variables, Variable{taskVariablePrefix + strconv.Itoa(len(variables)), string(chunk)})
	}
	return variables, nil
}

// TaskFromEnvironment undoes [Task.Environment].
func TaskFromEnvironment(getenv func(string) string) (*Task, error) {
	var text strings.Builder
	for i := 0; ; i++ {
		chunk := getenv(taskVariablePrefix + strconv.Itoa(i))
		if chunk == "" {
			break
		}
		text.WriteString(chunk)
	}
	task, err := unpack(text.String())
	if err != nil {
		return nil, fmt.Errorf("read the task from %s0: %w", taskVariablePrefix, err)
	}
	return task, nil
}

func unpack(text string) (*Task, error) {
	packed, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, err
	}
	var reader io.Reader = bytes.NewReader(packed)
	if !bytes.HasPrefix(packed, []byte("{")) {
		if reader, err = gzip.NewReader(reader); err != nil {
			return nil, err
		}
	}
	task := new(Task)
	err = json.NewDecoder(reader).Decode(task)
	// A later format may also fail to decode, and its version is the better explanation.
	return task, cmp.Or(checkVersion(task.Version), err)
}

func checkVersion(version int) error {
	if version > TaskVersion {
		return fmt.Errorf("the task has version %d, and this executor reads up to %d: use the executor image of the controller's release", version, TaskVersion)
	}
	return nil
}
