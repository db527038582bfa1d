package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/executor"
	"sluice.dev/sluice/internal/step"
)

// setContainers returns the containers of the template's set, each with the mounts that they all share.
func (b *builder) setContainers() []*corev1.Container {
	var containers []*corev1.Container
	for i := range b.set.Containers {
		container := b.set.Containers[i].DeepCopy()
		addMounts(container, b.set.VolumeMounts)
		containers = append(containers, container)
	}
	return containers
}

// wrapsSet reports whether the containers of a set do anything but run once, side by side.
func (b wrapping) wrapsSet() bool {
	return b.set != nil && (b.set.RetryStrategy != nil ||
		slices.ContainsFunc(b.set.Containers, func(c step.Container) bool { return len(c.Dependencies) > 0 }))
}

// setTask tells the wrappers of a set about each other. It is nil if they are not all wrapped.
func (b wrapping) setTask(task *executor.Task) (*executor.Set, error) {
	if b.set == nil || !b.wrapsSet() && !b.reports {
		return nil, nil
	}
	attempts, delay, err := b.set.Attempts()
	set := &executor.Set{Attempts: attempts, RetryDelay: delay, ReportsLast: task.ArchiveLogs || b.hasOutputOnVolume(task)}
	for i := range b.set.Containers {
		container := &b.set.Containers[i]
		set.Containers = append(set.Containers, executor.SetContainer{Name: container.Name, Dependencies: container.Dependencies})
	}
	return set, err
}

// hasOutputOnVolume reports whether a container that ends after main may still write one of its outputs.
func (b wrapping) hasOutputOnVolume(task *executor.Task) bool {
	var paths []string
	for _, parameter := range task.Parameters {
		if parameter.ValueFrom != nil {
			paths = append(paths, parameter.ValueFrom.Path)
		}
	}
	for _, output := range task.Artifacts {
		paths = append(paths, output.Path)
	}
	return slices.ContainsFunc(paths, func(path string) bool { return mountOf(b.primary(), path) != nil })
}
