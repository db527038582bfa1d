package podspec

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/step"
)

// builder is a pod under construction, with what its stages share.
type builder struct {
	Request

	settings Settings
	pod      *corev1.Pod

	// own names the containers that decide the step's outcome, each after its dependencies.
	own []string
	// set is nil unless the template is a container set.
	set      *step.ContainerSet
	sidecars []v1alpha1.UserContainer
	files    files
	// reports means that the step's outputs arrive in a WorkflowTaskResult.
	reports bool
	// runsAgent means that main runs workflow-agent, for a template that names no image.
	runsAgent bool
	// data is nil unless the template is a data template.
	data *step.Data

	// initPatch and waitPatch are what the patches say of Argo's containers of those names, or nil. They go to the
	// helpers that run before the step and beside it.
	initPatch, waitPatch *corev1.Container
	// largeArguments are the arguments that go into files, by their container's name and the file's path.
	largeArguments map[string]string
}

// readTemplate decodes the template's opaque fields.
func (b *builder) readTemplate() (err error) {
	if b.set, err = step.ContainerSetOf(b.Template); err != nil {
		return err
	}
	if b.own, err = step.Containers(b.Template); err != nil {
		return err
	}
	if len(b.own) == 0 {
		return fmt.Errorf("template %q has neither a container nor a script nor a containerSet", b.Template.Name)
	}
	if b.sidecars, err = step.Sidecars(b.Template); err != nil {
		return err
	}
	b.reports = NeedsExecutor(b.Template, b.CaptureResult)
	if b.files, err = filesOf(b.Template); err != nil {
		return err
	}
	return b.checkSize()
}

// container returns one of the pod's containers or init containers, or nil. Adding a container makes it stale.
func (b *builder) container(name string) *corev1.Container {
	for container := range allContainers(b.pod) {
		if container.Name == name {
			return container
		}
	}
	return nil
}

// main returns the container that has the step's inputs and outputs. A set that has none may lack it.
func (b *builder) main() *corev1.Container { return b.container(v1alpha1.MainContainerName) }

// primary returns the container that reports for the step: main, or else the last of a set.
func (b *builder) primary() *corev1.Container { return b.container(b.primaryName()) }

func (b *builder) primaryName() string {
	if slices.Contains(b.own, v1alpha1.MainContainerName) {
		return v1alpha1.MainContainerName
	}
	return b.own[len(b.own)-1]
}
