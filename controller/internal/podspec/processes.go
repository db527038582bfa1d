package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// shareProcesses keeps a command from being PID 1. The kernel drops a signal to PID 1 that it has no handler for,
// so a stopped step would otherwise keep its slot for the whole grace period.
func (b *builder) shareProcesses() error {
	spec := &b.pod.Spec
	if spec.ShareProcessNamespace != nil || spec.HostPID || runsOnWindows(spec) {
		return nil
	}
	together := concurrentContainers(b.pod)
	if !slices.ContainsFunc(together, func(c *corev1.Container) bool { return !isWrapped(c) }) {
		return nil
	}
	// Containers that share processes can read each other's files and environment through /proc.
	if len(together) > 1 && slices.ContainsFunc(together, b.holdsCredentials) {
		return nil
	}
	spec.ShareProcessNamespace = new(true)
	return nil
}

// concurrentContainers returns the containers that run at the same time as the step's command.
func concurrentContainers(pod *corev1.Pod) []*corev1.Container {
	var together []*corev1.Container
	for container := range allContainers(pod) {
		nativeSidecar := ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		if nativeSidecar || containerIndex(pod.Spec.Containers, container.Name) >= 0 {
			together = append(together, container)
		}
	}
	return together
}

func (b *builder) holdsCredentials(container *corev1.Container) bool {
	return IsHelper(container.Name) ||
		slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil }) ||
		slices.ContainsFunc(container.EnvFrom, func(s corev1.EnvFromSource) bool { return s.SecretRef != nil }) ||
		slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool {
			volume := findVolume(b.pod.Spec.Volumes, m.Name)
			return volume.Secret != nil || volume.Projected != nil || volume.CSI != nil
		})
}
