package podspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/artifact/stream"
	"sluice.dev/sluice/internal/executor"
)

const (
	credentialsDir = "/var/run/secrets/sluice.dev/artifacts"
	scratchVolume  = "sluice-scratch"
	// scratchDir is all the temporary space that a helper has, since its root is read-only.
	scratchDir = "/argo/scratch"
)

// files are a template's artifacts and archive location.
type files struct {
	inputs, outputs []artifact.Artifact
	archive         *artifact.Location
	archivesLogs    bool
}

func filesOf(template *v1alpha1.Template) (f files, err error) {
	if f.inputs, err = artifact.DecodeList(template.Inputs.Artifacts); err != nil {
		return f, fmt.Errorf("inputs.artifacts%w", err)
	}
	if f.outputs, err = artifact.DecodeList(template.Outputs.Artifacts); err != nil {
		return f, fmt.Errorf("outputs.artifacts%w", err)
	}
	if f.archive, err = artifact.Decode[artifact.Location](template.ArchiveLocation); err != nil {
		return f, fmt.Errorf("archiveLocation: %w", err)
	}
	f.archivesLogs = f.archive != nil && f.archive.ArchivesLogs()
	return f, nil
}

func (f files) uploads() bool { return f.archivesLogs || len(f.outputs) > 0 }

// streamed returns what the wrapper knows of the outputs: their paths, and nothing of their stores.
func (f files) streamed() ([]stream.Output, error) {
	var outputs []stream.Output
	for _, output := range f.outputs {
		path, err := output.CleanPath()
		if err != nil {
			return nil, fmt.Errorf("output artifact %q: path %w", output.Name, err)
		}
		outputs = append(outputs, stream.Output{Name: output.Name, Path: path, Optional: output.Optional})
	}
	return outputs, nil
}

// transfers adds the containers that move artifacts.
type transfers struct{ helpers }

// addUploader adds the container to which the wrappers stream outputs and logs. It needs none of the step's volumes.
func (b transfers) addUploader() error {
	if !b.files.uploads() {
		return nil
	}
	if b.pod.Spec.RestartPolicy != corev1.RestartPolicyNever {
		return errors.New("podSpecPatch: restartPolicy must be Never for a step with output artifacts or archived logs; use retryStrategy")
	}
	task, senders := artifact.Task{Artifacts: b.files.outputs}, 1
	if b.files.archivesLogs {
		task.Logs, senders = b.own, len(b.own)
	}
	uploader, err := b.newTransfer(UploaderName, "save", task, b.waitPatch)
	if err != nil {
		return err
	}
	uploader.Command = append(uploader.Command, "--result", terminationLog(uploader.Container),
		"--socket", executorDir+"/"+executor.UploadSocket, "--containers", strconv.Itoa(senders))
	b.mount(emptyDir(executorVolume), executorDir, uploader.Container)
	return b.addTransfer(uploader, &b.pod.Spec.Containers)
}

// SavedByUploader returns the artifacts that an uploader lists as it ends. They stand in for the report of a step
// that was killed before it could make one, whose log has still been archived.
func SavedByUploader(state *corev1.ContainerStateTerminated) []v1alpha1.Opaque {
	var result artifact.Result
	if state == nil || json.Unmarshal([]byte(state.Message), &result) != nil {
		return nil
	}
	return artifact.EncodeList[v1alpha1.Opaque](result.Saved)
}

// transferHelper is a container of workflow-artifacts that is being built.
type transferHelper struct {
	*corev1.Container

	task    artifact.Task
	drivers []artifact.Driver
}

// newTransfer gives the container the credentials that its own task needs, and no others.
func (b transfers) newTransfer(name, action string, task artifact.Task, patch *corev1.Container) (*transferHelper, error) {
	task.Workflow, task.Archive = artifact.Owner{UID: string(b.Workflow.UID)}, b.files.archive
	return b.newTransferWith(name, action, task, b.helperResources(), patch)
}

func (b transfers) newTransferWith(name, action string, task artifact.Task, resources corev1.ResourceRequirements, patch *corev1.Container) (*transferHelper, error) {
	locations, err := task.Locations()
	if err != nil {
		return nil, err
	}
	t := &transferHelper{task: task}
	if t.drivers, err = b.pluginDrivers(locations); err != nil {
		return nil, err
	}
	if t.Container, err = b.helper(name, resources, patch); err != nil {
		return nil, err
	}
	t.Command = []string{
		artifact.Binary, action, "--credentials", credentialsDir, "--scratch", scratchDir, "--termination-log", terminationLog(t.Container),
	}
	if credentials := artifact.Credentials(locations...); len(credentials) > 0 {
		b.mount(credentialsVolume(name+"-credentials", credentials), credentialsDir, t.Container)
	}
	b.mount(emptyDir(scratchVolume), scratchDir, t.Container)
	t.Env = append(t.Env, corev1.EnvVar{Name: "TMPDIR", Value: scratchDir})
	return t, nil
}

// addTransfer puts a finished transfer first among the containers or the init containers, after its plugins.
func (b transfers) addTransfer(t *transferHelper, containers *[]corev1.Container) error {
	plugins := b.pluginContainers(t.Container, t.drivers)
	if err := giveTask(t.Container, t.task); err != nil {
		return err
	}
	prepend(containers, t.Container)
	b.pod.Spec.InitContainers = slices.Insert(b.pod.Spec.InitContainers, 0, plugins...)
	return nil
}

// credentialsVolume has every key as optional. A missing one then fails the step with the names of the artifact
// and the Secret, where the kubelet would wait for it for ever.
func credentialsVolume(name string, credentials []artifact.Credential) corev1.Volume {
	projected := &corev1.ProjectedVolumeSource{}
	for _, credential := range credentials {
		object := corev1.LocalObjectReference{Name: credential.Name}
		items := []corev1.KeyToPath{{Key: credential.Key, Path: credential.File()}}
		var source corev1.VolumeProjection
		if credential.ConfigMap {
			source.ConfigMap = &corev1.ConfigMapProjection{LocalObjectReference: object, Items: items, Optional: new(true)}
		} else {
			source.Secret = &corev1.SecretProjection{LocalObjectReference: object, Items: items, Optional: new(true)}
		}
		projected.Sources = append(projected.Sources, source)
	}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Projected: projected}}
}
