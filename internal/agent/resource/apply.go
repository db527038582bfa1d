package resource

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

// apply is kubectl's: on the client unless the flags say otherwise, so that the two can take turns on one object.
func (a *actor) apply(ctx context.Context, t target) (*object, error) {
	if a.flags.ServerSide {
		return a.applyOnServer(ctx, t)
	}
	if err := recordConfig(t.object); err != nil {
		return nil, err
	}
	anyVersion := t.object.GetResourceVersion() == ""
	again := func(err error) bool {
		return isTransient(err) || apierrors.IsAlreadyExists(err) || anyVersion && apierrors.IsConflict(err)
	}
	return retry(ctx, again, func() (*object, error) {
		current, err := t.client.Get(ctx, t.object.GetName(), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return t.client.Create(ctx, t.object, a.createOptions())
		} else if err != nil {
			return nil, err
		}
		kind, patch, err := threeWayPatch(t.object, current, a.flags.Overwrite)
		if err != nil || string(patch) == "{}" {
			return current, err
		}
		return t.client.Patch(ctx, t.object.GetName(), kind, patch, a.patchOptions())
	})
}

func (a *actor) applyOnServer(ctx context.Context, t target) (*object, error) {
	body, err := t.object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	options := a.patchOptions()
	options.Force = &a.flags.ForceConflicts
	return retry(ctx, isTransient, func() (*object, error) {
		return t.client.Patch(ctx, t.object.GetName(), types.ApplyPatchType, body, options, a.subresource()...)
	})
}

// recordConfig keeps a manifest in the annotation from which the next apply learns which fields were dropped.
func recordConfig(o *object) error {
	annotate(o, corev1.LastAppliedConfigAnnotation, "")
	unstructured.RemoveNestedField(o.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	text, err := o.MarshalJSON()
	annotate(o, corev1.LastAppliedConfigAnnotation, string(text))
	return err
}

// threeWayPatch merges the lists of built-in kinds by their keys. Other kinds have none that a client knows.
func threeWayPatch(wanted, current *object, overwrite bool) (types.PatchType, []byte, error) {
	before := []byte(current.GetAnnotations()[corev1.LastAppliedConfigAnnotation])
	after, err := wanted.MarshalJSON()
	if err != nil {
		return "", nil, err
	}
	live, err := current.MarshalJSON()
	if err != nil {
		return "", nil, err
	}
	if !scheme.Scheme.Recognizes(wanted.GroupVersionKind()) {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(before, after, live)
		return types.MergePatchType, patch, err
	}
	typed, err := scheme.Scheme.New(wanted.GroupVersionKind())
	if err != nil {
		return "", nil, err
	}
	keys, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return "", nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(before, after, live, keys, overwrite)
	return types.StrategicMergePatchType, patch, err
}
