// Package prerequisites creates and removes the volume claims and the disruption budget of a workflow.
package prerequisites

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	policyv1client "k8s.io/client-go/kubernetes/typed/policy/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/fault"
	"sluice.dev/sluice/controller/internal/podspec"
)

// protection keeps a claim while any pod names it, even a finished one that is kept for its logs.
const protection = "kubernetes.io/pvc-protection"

// Client is the part of a clientset that claims and disruption budgets need.
type Client interface {
	CoreV1() corev1client.CoreV1Interface
	PolicyV1() policyv1client.PolicyV1Interface
}

// Manager acts through its client.
type Manager struct{ Client Client }

// Create makes what does not exist yet.
func (m Manager) Create(ctx context.Context, wf *v1alpha1.Workflow, wanted podspec.Prerequisites) error {
	client := m.Client
	for _, claim := range wanted.Claims {
		if err := createClaim(ctx, client, wf, claim); err != nil {
			return fmt.Errorf("creating PersistentVolumeClaim %q: %w", claim.Name, err)
		}
	}
	if budget := wanted.DisruptionBudget; budget != nil {
		_, err := client.PolicyV1().PodDisruptionBudgets(wf.Namespace).Create(ctx, budget, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("creating PodDisruptionBudget %q: %w", budget.Name, err)
		}
	}
	return nil
}

func createClaim(ctx context.Context, client Client, wf *v1alpha1.Workflow, claim *corev1.PersistentVolumeClaim) error {
	claims := client.CoreV1().PersistentVolumeClaims(wf.Namespace)
	if _, err := claims.Create(ctx, claim, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	existing, err := claims.Get(ctx, claim.Name, metav1.GetOptions{})
	switch {
	case err != nil:
		return err
	case existing.DeletionTimestamp != nil:
		return fault.Refusal{Message: fmt.Sprintf("PersistentVolumeClaim %q is still being deleted", claim.Name)}
	case !metav1.IsControlledBy(existing, wf):
		return fault.Refusal{Message: fmt.Sprintf("PersistentVolumeClaim %q exists already and is not this workflow's", claim.Name), Final: true}
	}
	return nil
}

// Remove deletes what a workflow that ends in this phase does not keep, and returns the claims that stay.
// It can be repeated.
func (m Manager) Remove(ctx context.Context, wf *v1alpha1.Workflow) (kept []corev1.Volume, err error) {
	client, spec := m.Client, wf.ExecSpec()
	if spec.PodDisruptionBudget != nil {
		err = client.PolicyV1().PodDisruptionBudgets(wf.Namespace).Delete(ctx, wf.Name, metav1.DeleteOptions{})
		if apierrors.IsNotFound(err) {
			err = nil
		}
	}
	always := spec.VolumeClaimGC != nil && spec.VolumeClaimGC.Strategy == v1alpha1.VolumeClaimGCOnCompletion
	if !always && wf.Status.Phase != v1alpha1.WorkflowSucceeded {
		return wf.Status.PersistentVolumeClaims, err
	}
	for _, volume := range wf.Status.PersistentVolumeClaims {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		if failure := removeClaim(ctx, client, wf, volume.PersistentVolumeClaim.ClaimName); failure != nil && !apierrors.IsNotFound(failure) {
			kept, err = append(kept, volume), errors.Join(err, failure)
		}
	}
	return kept, err
}

func removeClaim(ctx context.Context, client Client, wf *v1alpha1.Workflow, name string) error {
	claims := client.CoreV1().PersistentVolumeClaims(wf.Namespace)
	claim, err := claims.Get(ctx, name, metav1.GetOptions{})
	// Clients can write the status, so it is no proof that the claim is the workflow's.
	if err != nil || !metav1.IsControlledBy(claim, wf) {
		return err
	}
	if err := claims.Delete(ctx, name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(claim.UID))}); err != nil {
		return err
	}
	if claim, err = claims.Get(ctx, name, metav1.GetOptions{}); err != nil || !slices.Contains(claim.Finalizers, protection) {
		return err
	}
	claim.Finalizers = slices.DeleteFunc(claim.Finalizers, func(finalizer string) bool { return finalizer == protection })
	_, err = claims.Update(ctx, claim, metav1.UpdateOptions{})
	return err
}
