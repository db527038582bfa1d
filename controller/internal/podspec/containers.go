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
)

const (
	progressVariable = "ARGO_PROGRESS_FILE"
	linuxNullDevice  = "/dev/null"
)

func (b *builder) addContainers() error {
	main := b.Template.MainContainer().DeepCopy()
	main.Name = v1alpha1.MainContainerName
	if b.script() != "" {
		main.Args = append(main.Args, scriptPath)
	}
	if base := b.settings.MainContainer; base != nil {
		var err error
		if main, err = overlay(base, main); err != nil {
			return fmt.Errorf("merge the config's mainContainer: %w", err)
		}
	}
	for i := range b.Template.InitContainers {
		user := &b.Template.InitContainers[i]
		container := user.Container.DeepCopy()
		if ptr.Deref(user.MirrorVolumeMounts, false) {
			mirrorMounts(main, container)
		}
		container.Env = append(container.Env, b.environment(container.Name)...)
		b.pod.Spec.InitContainers = append(b.pod.Spec.InitContainers, *container)
	}
	main.Env = append(main.Env, b.environment(main.Name)...)
	b.pod.Spec.Containers = []corev1.Container{*main}
	return nil
}

// mirrorMounts gives a container the main container's mounts, except at paths where it has its own.
func mirrorMounts(main, container *corev1.Container) {
	for _, mount := range main.VolumeMounts {
		if !mounts(container, mount.MountPath) {
			container.VolumeMounts = append(container.VolumeMounts, *mount.DeepCopy())
		}
	}
}

func mounts(container *corev1.Container, path string) bool {
	return slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == path })
}

// environment returns the variables that Argo gives a step.
func (b *builder) environment(container string) []corev1.EnvVar {
	progress := linuxNullDevice // A program that writes its progress must not fail because nothing reads it.
	if container == v1alpha1.MainContainerName && b.reports() {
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
	if main == nil {
		return false
	}
	mentions := func(text string) bool { return strings.Contains(text, progressVariable) }
	return template.Metadata.Annotations[v1alpha1.AnnotationProgress] != "" ||
		slices.ContainsFunc(main.Command, mentions) || slices.ContainsFunc(main.Args, mentions) ||
		template.Script != nil && mentions(template.Script.Source)
}

// addListedEntrypoint gives a container that names no command the one that the config lists for its image.
func (b *builder) addListedEntrypoint() error {
	main := b.main()
	image, listed := b.settings.Images[main.Image]
	if len(main.Command) > 0 || !listed && !b.settings.NoRegistries {
		return nil
	}
	if main.Command, main.Args = image.invocation(main.Args); len(main.Command) == 0 && b.settings.NoRegistries {
		return fmt.Errorf("the container names no command, and no image is pulled here: set its command, "+
			"or list %q under images in the controller's config", main.Image)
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
