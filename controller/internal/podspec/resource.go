package podspec

import (
	"errors"
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/step"
)

// agents builds the pods that run workflow-agent in place of an image of the user's.
type agents struct{ transfers }

// asContainer turns a resource or data template into a container template that runs workflow-agent. From there on it is
// built like any other, with its inputs, outputs, archived logs and patches.
func (b agents) asContainer() error {
	resource, err := step.ResourceOf(b.Template)
	if err == nil {
		b.data, err = step.DataOf(b.Template)
	}
	if resource == nil && b.data == nil {
		return err
	}
	// The container's defaults depend on the pod's.
	b.pod = &corev1.Pod{Spec: b.placement()}
	template := new(*b.Template)
	if template.Container, err = b.helper(v1alpha1.MainContainerName, corev1.ResourceRequirements{}, nil); err != nil {
		return err
	}
	b.Template, b.runsAgent = template, true
	if b.data != nil {
		return b.runData()
	}
	return b.runResource(resource)
}

func (b agents) runResource(resource *step.Resource) error {
	main := b.Template.Container
	main.Command = []string{task.Binary, "resource", "--credentials", podTokenDir}
	manifest, err := resource.ManifestPath(b.Template)
	if err != nil {
		return err
	} else if manifest != "" {
		main.Command = append(main.Command, literal([]string{"--manifest", path.Join("/", manifest)})...)
	}
	// `argo retry` gives a node a new start and the same ID.
	own := &task.Resource{Resource: *resource, Attempt: fmt.Sprintf("%s/%s/%d", b.Workflow.UID, b.Node.ID, b.Node.StartedAt.Unix())}
	for _, output := range b.Template.Outputs.Parameters {
		if from := output.ValueFrom; step.ReadsObject(output) {
			own.Outputs = append(own.Outputs, task.Output{Name: output.Name, JSONPath: from.JSONPath, JQFilter: from.JQFilter, Default: from.Default.String()})
		}
	}
	if len(own.Outputs) > 0 {
		main.Command = append(main.Command, "--dir", executorDir)
	}
	if b.executorAccount() == "" && !ptr.Deref(b.pod.Spec.AutomountServiceAccountToken, true) {
		return errors.New("executor.serviceAccountName must not be empty if automountServiceAccountToken is false in a resource step")
	}
	return giveTask(main, task.Task{Workflow: workflowOf(b.Workflow), Resource: own})
}

// finishAgentContainer follows the patches, which may move main's termination log or its node.
func (b agents) finishAgentContainer() error {
	if !b.runsAgent {
		return nil
	}
	main := b.main()
	main.Command = append(main.Command, "--termination-log", terminationLog(main))
	// No code of the step's author runs here, so main may hold this token, as under Argo.
	if b.executorAccount() != "" && !mounts(main, podTokenDir) {
		b.mount(b.executorToken(), podTokenDir, main)
	}
	return b.requireLinux("a template without an image")
}

func workflowOf(workflow *v1alpha1.Workflow) task.Workflow {
	return task.Workflow{Name: workflow.Name, Namespace: workflow.Namespace, UID: string(workflow.UID)}
}
