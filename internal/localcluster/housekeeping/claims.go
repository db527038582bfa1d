package housekeeping

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/localcluster/podlife"
)

// finalizerClaimProtection is put on every claim by the API server.
const finalizerClaimProtection = "kubernetes.io/pvc-protection"

// releaseClaim lets a deleted claim go once no pod that may still run mounts it.
func (k *keeper) releaseClaim(ctx context.Context, r ref, claim *object) error {
	if !slices.Contains(claim.Finalizers, finalizerClaimProtection) {
		return nil
	}
	pods, err := k.client.Kube.CoreV1().Pods(claim.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	isClaim := func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
	}
	for _, pod := range pods.Items {
		if pod.Spec.NodeName != "" && !podlife.Ended(&pod) && slices.ContainsFunc(pod.Spec.Volumes, isClaim) {
			return nil
		}
	}
	return k.removeFinalizer(ctx, r, claim, finalizerClaimProtection)
}
