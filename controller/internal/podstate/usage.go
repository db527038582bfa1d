package podstate

import (
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
)

// standardAmount is how much of a resource counts as one unit.
func standardAmount(name corev1.ResourceName) float64 {
	switch name {
	case corev1.ResourceMemory:
		return 100 * mebibyte
	case corev1.ResourceStorage, corev1.ResourceEphemeralStorage:
		return 10 * gibibyte
	default:
		return 1
	}
}

// Usage multiplies each container's run time by what it requested.
func (p Pod) Usage() v1alpha1.ResourcesDuration {
	usage := v1alpha1.ResourcesDuration{corev1.ResourceCPU: 0, corev1.ResourceMemory: 0}
	for _, containers := range [][]corev1.Container{p.Spec.InitContainers, p.Spec.Containers} {
		for i := range containers {
			end := p.Termination(containers[i].Name)
			if end == nil || end.StartedAt.IsZero() {
				continue
			}
			seconds := float64(max(end.FinishedAt.Unix()-end.StartedAt.Unix(), 0))
			for name, amount := range requestedAmounts(containers[i].Resources) {
				usage[name] += int64(amount * seconds / standardAmount(name))
			}
		}
	}
	return usage
}

func requestedAmounts(resources corev1.ResourceRequirements) map[corev1.ResourceName]float64 {
	amounts := map[corev1.ResourceName]float64{corev1.ResourceCPU: 0.1, corev1.ResourceMemory: 100 * mebibyte}
	for _, list := range []corev1.ResourceList{resources.Limits, resources.Requests} {
		for name, quantity := range list {
			amounts[name] = quantity.AsApproximateFloat64()
		}
	}
	return amounts
}
