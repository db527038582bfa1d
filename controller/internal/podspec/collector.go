package podspec

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/yamlfile"
)

// The label of the pods that delete artifacts, as Argo has it.
const (
	LabelComponent      = v1alpha1.LabelComponent
	ComponentArtifactGC = "artifact-gc"
)

// CollectorRequest describes a pod that deletes artifacts.
type CollectorRequest struct {
	Workflow *v1alpha1.Workflow
	Name     string
	Task     artifact.Task
	// GC has the pod's service account, metadata and patch.
	GC artifact.WorkflowGC
}

// BuildCollector returns a pod whose container main leaves an [artifact.Result] as its termination message.
// It lacks the label by which steps' pods are watched. An error is final.
func BuildCollector(request CollectorRequest, settings Settings) (*corev1.Pod, error) {
	meta := ownedBy(request.Workflow, request.Name)
	// A workflow that is deleted in the foreground must not wait for the pod that waits for its deletion.
	meta.OwnerReferences[0].BlockOwnerDeletion = nil
	if user := request.GC.PodMetadata; user != nil {
		labels := map[string]string{}
		maps.Copy(labels, user.Labels)
		maps.Copy(labels, meta.Labels)
		delete(labels, v1alpha1.LabelCompleted)
		meta.Labels, meta.Annotations = labels, maps.Clone(user.Annotations)
	}
	meta.Labels[LabelComponent] = ComponentArtifactGC
	setIf(meta.Labels, v1alpha1.LabelInstanceID, settings.InstanceID, settings.InstanceID != "")

	b := &builder{
		Request: Request{Workflow: request.Workflow, Spec: &v1alpha1.WorkflowSpec{}}, settings: settings,
		pod: &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false),
			ImagePullSecrets: request.Workflow.ExecSpec().ImagePullSecrets,
		}},
	}
	resources := corev1.ResourceRequirements{Requests: helperRequests.DeepCopy(), Limits: helperLimits.DeepCopy()}
	artifacts := transfers{helpers{b}}
	main, err := artifacts.newTransferWith(v1alpha1.MainContainerName, "delete", request.Task, resources, nil)
	if err != nil {
		return nil, err
	}
	main.Command = append(main.Command, "--result", terminationLog(main.Container))
	if err := artifacts.addTransfer(main, &b.pod.Spec.Containers); err != nil {
		return nil, err
	}
	if err := b.patchCollector(request.GC.PodSpecPatch); err != nil {
		return nil, fmt.Errorf("artifactGC.podSpecPatch: %w", err)
	}
	if account := request.GC.ServiceAccountName; account != "" {
		b.pod.Spec.ServiceAccountName = account
	}
	return b.pod, nil
}

func (b *builder) patchCollector(text string) error {
	if text == "" {
		return nil
	}
	patch, err := yamlfile.ToJSON([]byte(text))
	if err != nil {
		return err
	}
	spec, err := strategicMerge(&b.pod.Spec, patch)
	if err == nil {
		b.pod.Spec = *spec
	}
	return err
}
