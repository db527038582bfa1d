package podspec

import (
	"fmt"
	"iter"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// addVolumes adds those of the workflow's volumes and claims that a container uses.
func (b *builder) addVolumes() error {
	for container := range allContainers(b.pod) {
		if err := b.addVolumesOf(container); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) addVolumesOf(container *corev1.Container) error {
	for _, mount := range container.VolumeMounts {
		if err := b.addVolume(mount.Name); err != nil {
			return err
		}
	}
	for _, device := range container.VolumeDevices {
		if err := b.addVolume(device.Name); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) addVolume(name string) error {
	if findVolume(b.pod.Spec.Volumes, name) != nil {
		return nil
	}
	for _, declared := range [][]corev1.Volume{b.Spec.Volumes, b.Workflow.Status.PersistentVolumeClaims} {
		if volume := findVolume(declared, name); volume != nil {
			b.pod.Spec.Volumes = append(b.pod.Spec.Volumes, *volume.DeepCopy())
			return nil
		}
	}
	return fmt.Errorf("volume '%s' not found in workflow spec", name)
}

// mount gives containers a volume of the controller's own. A patch may have declared it already, to size it.
func (b *builder) mount(volume corev1.Volume, path string, containers ...*corev1.Container) {
	if findVolume(b.pod.Spec.Volumes, volume.Name) == nil {
		b.pod.Spec.Volumes = append(b.pod.Spec.Volumes, volume)
	}
	for _, container := range containers {
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: path})
	}
}

// addMounts gives a container mounts, except at paths where it has its own.
func addMounts(container *corev1.Container, added []corev1.VolumeMount) {
	for _, mount := range added {
		if !mounts(container, mount.MountPath) {
			container.VolumeMounts = append(container.VolumeMounts, *mount.DeepCopy())
		}
	}
}

func mounts(container *corev1.Container, path string) bool {
	return slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == path })
}

// mountOf returns the innermost mount on which a file lies, or nil. A relative path starts at the working directory.
func mountOf(container *corev1.Container, file string) *corev1.VolumeMount {
	if !path.IsAbs(file) {
		file = path.Join("/", container.WorkingDir, file)
	}
	for dir := path.Clean(file); dir != "/"; dir = path.Dir(dir) {
		if i := slices.IndexFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Join("/", m.MountPath) == dir }); i >= 0 {
			return &container.VolumeMounts[i]
		}
	}
	return nil
}

func emptyDir(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}

func findVolume(volumes []corev1.Volume, name string) *corev1.Volume {
	if i := slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == name }); i >= 0 {
		return &volumes[i]
	}
	return nil
}

func allContainers(pod *corev1.Pod) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
			for i := range containers {
				if !yield(&containers[i]) {
					return
				}
			}
		}
	}
}
