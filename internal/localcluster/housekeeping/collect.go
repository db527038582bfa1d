package housekeeping

import (
	"context"
	"encoding/json"
	"iter"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

func ownerUIDs(item any) (uids []string, _ error) {
	for _, owner := range item.(*object).OwnerReferences {
		uids = append(uids, string(owner.UID))
	}
	return uids, nil
}

func (k *keeper) dependents(owner *object) iter.Seq2[ref, *object] {
	return func(yield func(ref, *object) bool) {
		for kind := range k.caches {
			for _, dependent := range k.indexed(kind, byOwner, string(owner.UID)) {
				if !yield(ref{kind, cache.MetaObjectToName(dependent)}, dependent) {
					return
				}
			}
		}
	}
}

// collect deletes an object that has owners, none of which keeps it.
func (k *keeper) collect(ctx context.Context, r ref, o *object) error {
	if len(o.OwnerReferences) == 0 {
		return nil
	}
	for _, owner := range o.OwnerReferences {
		if keeps, err := k.keeps(ctx, o.Namespace, owner); keeps || err != nil {
			return err
		}
	}
	return k.resource(r).Delete(ctx, o.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &o.UID, ResourceVersion: &o.ResourceVersion},
	})
}

// keeps reports whether an owner exists and is not waiting for its dependents to go. One of an unknown kind does.
func (k *keeper) keeps(ctx context.Context, namespace string, reference metav1.OwnerReference) (bool, error) {
	resource, known := watched[reference.Kind]
	if !known || resource.GroupVersion().String() != reference.APIVersion || reference.Kind == kindNamespace {
		return true, nil
	}
	r := ref{reference.Kind, cache.NewObjectName(namespace, reference.Name)}
	owner := k.cached(r)
	if owner == nil || owner.UID != reference.UID {
		// The owner's cache may only be behind the dependent's.
		var err error
		if owner, err = k.resource(r).Get(ctx, r.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	foreground := owner.DeletionTimestamp != nil && slices.Contains(owner.Finalizers, metav1.FinalizerDeleteDependents)
	return owner.UID == reference.UID && !foreground, nil
}

// finishDeletion does what the finalizer of an orphaning or a foreground deletion waits for.
func (k *keeper) finishDeletion(ctx context.Context, r ref, o *object) error {
	isThis := func(owner metav1.OwnerReference) bool { return owner.UID == o.UID }
	switch {
	case slices.Contains(o.Finalizers, metav1.FinalizerOrphanDependents):
		for dependentRef, dependent := range k.dependents(o) {
			others := slices.DeleteFunc(slices.Clone(dependent.OwnerReferences), isThis)
			if err := k.setMetadata(ctx, dependentRef, dependent, "ownerReferences", others); err != nil {
				return err
			}
		}
		return k.removeFinalizer(ctx, r, o, metav1.FinalizerOrphanDependents)
	case slices.Contains(o.Finalizers, metav1.FinalizerDeleteDependents):
		for _, dependent := range k.dependents(o) {
			if ptr.Deref(dependent.OwnerReferences[slices.IndexFunc(dependent.OwnerReferences, isThis)].BlockOwnerDeletion, false) {
				return nil
			}
		}
		return k.removeFinalizer(ctx, r, o, metav1.FinalizerDeleteDependents)
	}
	return nil
}

func (k *keeper) removeFinalizer(ctx context.Context, r ref, o *object, finalizer string) error {
	others := slices.DeleteFunc(slices.Clone(o.Finalizers), func(name string) bool { return name == finalizer })
	return k.setMetadata(ctx, r, o, "finalizers", others)
}

// setMetadata replaces one field, unless the object has changed since it was read.
func (k *keeper) setMetadata(ctx context.Context, r ref, o *object, field string, value any) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": o.ResourceVersion, field: value}})
	if err != nil {
		return err
	}
	_, err = k.resource(r).Patch(ctx, o.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
