package podspec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/step"
)

const (
	progressVariable = "ARGO_PROGRESS_FILE"
	linuxNullDevice  = "/dev/null"
)

// Mounts are copied from one container to many, so a small template could ask for a pod that fills the memory.
const (
	maxContainers = step.MaxContainers
	maxMounts     = 10_000
)

// checkSize refuses a template whose pod would be too large, before any of it is built.
func (b *builder) checkSize() error {
	others := slices.Concat(b.Template.InitContainers, b.sidecars)
	if count := len(b.own) + len(others); count > maxContainers {
		return fmt.Errorf("the step has %d containers; the limit is %d", count, maxContainers)
	}
	var shared, widest, count int
	if main := b.Template.MainContainer(); main != nil {
		widest, count = len(main.VolumeMounts), len(main.VolumeMounts)
	} else {
		shared = len(b.set.VolumeMounts)
		for i := range b.set.Containers {
			own := len(b.set.Containers[i].VolumeMounts)
			widest, count = max(widest, own), count+shared+own
		}
	}
	count += len(b.files.inputs)
	for i := range others {
		if count += len(others[i].VolumeMounts); ptr.Deref(others[i].MirrorVolumeMounts, false) {
			count += shared + widest + len(b.files.inputs)
		}
	}
	if count > maxMounts {
		return fmt.Errorf("the step's containers would have %d mounts together; the limit is %d", count, maxMounts)
	}
	return nil
}

func (b *builder) addContainers() error {
	spec := &b.pod.Spec
	for _, container := range b.ownContainers() {
		if base := b.settings.MainContainer; base != nil {
			var err error
			if container, err = overlay(base, container); err != nil {
				return fmt.Errorf("merge the config's mainContainer: %w", err)
			}
		}
		spec.Containers = append(spec.Containers, *container)
	}
	spec.InitContainers = b.userContainers(b.Template.InitContainers)
	spec.Containers = append(spec.Containers, b.userContainers(b.sidecars)...)
	for container := range allContainers(b.pod) {
		container.Env = append(container.Env, b.environment(container.Name)...)
	}
	return nil
}

func (b *builder) ownContainers() []*corev1.Container {
	if b.Template.MainContainer() == nil {
		return b.setContainers()
	}
	main := b.Template.MainContainer().DeepCopy()
	main.Name = v1alpha1.MainContainerName
	if b.script() != "" {
		main.Args = append(main.Args, scriptPath)
	}
	return []*corev1.Container{main}
}

// userContainers returns init containers or sidecars, with main's mounts for those that ask for them.
func (b *builder) userContainers(declared []v1alpha1.UserContainer) []corev1.Container {
	var containers []corev1.Container
	for i := range declared {
		container := declared[i].Container.DeepCopy()
		if ptr.Deref(declared[i].MirrorVolumeMounts, false) {
			addMounts(container, b.primary().VolumeMounts)
		}
		containers = append(containers, *container)
	}
	return containers
}

// mirrorFiles gives the script and the input artifacts, which are mounted late, to the containers that mirror main.
func (b *builder) mirrorFiles() error {
	late := slices.DeleteFunc(slices.Clone(b.primary().VolumeMounts), func(m corev1.VolumeMount) bool {
		return m.Name != scriptVolume && m.Name != inputsVolume
	})
	for _, declared := range slices.Concat(b.Template.InitContainers, b.sidecars) {
		// A patch may have removed it.
		if container := b.container(declared.Name); container != nil && ptr.Deref(declared.MirrorVolumeMounts, false) {
			addMounts(container, late)
		}
	}
	return nil
}

// environment returns the variables that Argo gives a step.
func (b *builder) environment(container string) []corev1.EnvVar {
	progress := linuxNullDevice // A program that writes its progress must not fail because nothing reads it.
	if container == v1alpha1.MainContainerName && b.reports {
		progress = progressPath
	}
	return []corev1.EnvVar{
		{Name: "ARGO_CONTAINER_NAME", Value: container},
		{Name: "ARGO_NODE_ID", Value: b.Node.ID},
		{Name: "ARGO_INCLUDE_SCRIPT_OUTPUT", Value: strconv.FormatBool(b.CaptureResult)},
		{Name: "ARGO_DEADLINE", Value: b.Deadline.UTC().Format(time.RFC3339)},
		{Name: "ARGO_WORKFLOW_NAME", Value: b.Workflow.Name},
		{Name: progressVariable, Value: progress},
	}
}

// reportsProgress reports whether a template shows any sign of writing its own progress.
func reportsProgress(template *v1alpha1.Template) bool {
	main := template.MainContainer()
	if set, _ := step.ContainerSetOf(template); set != nil { // Build reports a set that is not valid.
		if i := slices.IndexFunc(set.Containers, func(c step.Container) bool { return c.Name == v1alpha1.MainContainerName }); i >= 0 {
			main = &set.Containers[i].Container
		}
	}
	if main == nil {
		return false
	}
	mentions := func(text string) bool { return strings.Contains(text, progressVariable) }
	return template.Metadata.Annotations[v1alpha1.AnnotationProgress] != "" ||
		slices.ContainsFunc(main.Command, mentions) || slices.ContainsFunc(main.Args, mentions) ||
		template.Script != nil && mentions(template.Script.Source)
}

// addListedEntrypoints gives each container that names no command the one that the config lists for its image.
func (b *builder) addListedEntrypoints() error {
	for i := range b.pod.Spec.Containers {
		container := &b.pod.Spec.Containers[i]
		image, listed := b.settings.Images[container.Image]
		if len(container.Command) > 0 || !listed && !b.settings.NoRegistries {
			continue
		}
		if container.Command, container.Args = image.invocation(container.Args); len(container.Command) == 0 && b.settings.NoRegistries {
			return fmt.Errorf("the container names no command, and no image is pulled here: set its command, "+
				"or list %q under images in the controller's config", container.Image)
		}
	}
	return nil
}

// invocation returns the command and the arguments of a container that has only args, by Kubernetes' rule.
func (i Image) invocation(args []string) (command, arguments []string) {
	if len(args) == 0 {
		args = literal(i.Cmd)
	}
	if len(i.Entrypoint) == 0 {
		return args, nil
	}
	return literal(i.Entrypoint), args
}

// literal protects words from the kubelet, which expands $(NAME) and turns $$ into $.
func literal(words []string) []string {
	var escaped []string
	for _, word := range words {
		escaped = append(escaped, strings.ReplaceAll(word, "$", "$$"))
	}
	return escaped
}
