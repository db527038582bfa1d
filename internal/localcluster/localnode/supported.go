package localnode

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// checkSupported names the first thing in a pod without which its commands would not do what was meant.
func checkSupported(pod *corev1.Pod) error {
	for _, volume := range pod.Spec.Volumes {
		if volume.EmptyDir == nil && volume.Ephemeral == nil && volume.PersistentVolumeClaim == nil && asProjection(volume) == nil {
			return fmt.Errorf("volume %q: the local node mounts only emptyDir, ephemeral, configMap, secret, "+
				"downwardAPI, projected and persistentVolumeClaim", volume.Name)
		}
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		var field string
		switch {
		case len(container.RestartPolicyRules) > 0:
			field = "restartPolicyRules"
		case slices.ContainsFunc([]*corev1.Probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe}, usesGRPC):
			field = "grpc probes"
		case container.Lifecycle != nil:
			field = "lifecycle"
		case len(container.VolumeDevices) > 0:
			field = "volumeDevices"
		case len(container.Command)+len(container.Args) == 0:
			return fmt.Errorf("container %q names no command, and the local node pulls no images, "+
				"so it cannot run the entrypoint of %s", container.Name, container.Image)
		default:
			continue
		}
		return fmt.Errorf("container %q: the local node does not support %s", container.Name, field)
	}
	return nil
}

func usesGRPC(probe *corev1.Probe) bool { return probe != nil && probe.GRPC != nil }
