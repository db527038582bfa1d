package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"sluice.dev/sluice/internal/agent/task"
	"sluice.dev/sluice/internal/step"
)

type object = unstructured.Unstructured

// actor does the step's action to one object after another.
type actor struct {
	task     task.Resource
	workflow task.Workflow
	flags    *step.Flags
	waiter   waiter
	// patchBody is the manifest of a patch, as JSON.
	patchBody []byte
	// created counts the objects that the step has begun to create.
	created int
}

// act returns the object as the action left it, or nil if there is none and that is no error.
func (a *actor) act(ctx context.Context, t target) (*object, error) {
	switch a.task.Action {
	case step.ActionGet:
		return a.get(ctx, t)
	case step.ActionDelete:
		return a.delete(ctx, t)
	case step.ActionPatch:
		return a.patch(ctx, t)
	}
	if err := a.own(t.object, t.object.GetNamespace()); err != nil {
		return nil, err
	}
	if a.flags.SaveConfig {
		if err := recordConfig(t.object); err != nil {
			return nil, err
		}
	}
	switch {
	case a.task.Action == step.ActionCreate:
		return a.createOnce(ctx, t)
	case a.task.Action == step.ActionApply:
		return a.apply(ctx, t)
	case a.flags.Force:
		return a.recreate(ctx, t)
	}
	return a.replace(ctx, t)
}

func (a *actor) subresource() []string { return strings.Fields(a.flags.Subresource) }

// manager is by default kubectl's name for the action, so that the fields which Argo's steps own stay the step's.
func (a *actor) manager() string {
	own := "kubectl-" + a.task.Action
	if a.flags.ServerSide {
		own = "kubectl"
	} else if a.task.Action == step.ActionApply {
		own = "kubectl-client-side-apply"
	}
	return cmp.Or(a.flags.FieldManager, own)
}

func (a *actor) createOptions() metav1.CreateOptions {
	return metav1.CreateOptions{DryRun: a.flags.DryRun, FieldManager: a.manager(), FieldValidation: a.flags.Validation}
}

func (a *actor) patchOptions() metav1.PatchOptions {
	return metav1.PatchOptions{DryRun: a.flags.DryRun, FieldManager: a.manager(), FieldValidation: a.flags.Validation}
}

func (a *actor) get(ctx context.Context, t target) (*object, error) {
	if t.listed && a.flags.Subresource == "" {
		return t.object, nil
	}
	found, err := retry(ctx, isTransient, func() (*object, error) {
		return t.client.Get(ctx, t.object.GetName(), metav1.GetOptions{}, a.subresource()...)
	})
	if apierrors.IsNotFound(err) && a.flags.IgnoreNotFound {
		return nil, nil
	}
	return found, err
}

var patchTypes = map[string]types.PatchType{
	"": types.StrategicMergePatchType, step.MergeStrategic: types.StrategicMergePatchType,
	step.MergeMerge: types.MergePatchType, step.MergeJSON: types.JSONPatchType,
}

func (a *actor) patch(ctx context.Context, t target) (*object, error) {
	body, err := a.ownedPatch(t.object.GetNamespace())
	if err != nil {
		return nil, err
	}
	again, options := isTransient, a.patchOptions()
	options.FieldValidation = "" // kubectl patch only warns of an unknown field.
	if a.task.MergeStrategy == step.MergeJSON {
		// One that has landed could append to a list twice.
		again = func(err error) bool { return utilnet.IsConnectionRefused(err) || apierrors.IsTooManyRequests(err) }
	}
	patched, err := retry(ctx, again, func() (*object, error) {
		return t.client.Patch(ctx, t.object.GetName(), patchTypes[a.task.MergeStrategy], body, options, a.subresource()...)
	})
	if apierrors.IsUnsupportedMediaType(err) {
		return nil, fmt.Errorf("a custom resource needs mergeStrategy: merge or json: %w", err)
	}
	return patched, err
}

// replace overwrites whichever version is there, unless the manifest names one.
func (a *actor) replace(ctx context.Context, t target) (*object, error) {
	anyVersion := t.object.GetResourceVersion() == ""
	again := func(err error) bool { return isTransient(err) || anyVersion && apierrors.IsConflict(err) }
	return retry(ctx, again, func() (*object, error) {
		if anyVersion {
			// Built-in kinds do without a version, so an account that may only update is let try.
			if current, err := t.client.Get(ctx, t.object.GetName(), metav1.GetOptions{}, a.subresource()...); err == nil {
				t.object.SetResourceVersion(current.GetResourceVersion())
			} else if !apierrors.IsForbidden(err) {
				return nil, err
			}
		}
		options := metav1.UpdateOptions{DryRun: a.flags.DryRun, FieldManager: a.manager(), FieldValidation: a.flags.Validation}
		return t.client.Update(ctx, t.object, options, a.subresource()...)
	})
}

func (a *actor) recreate(ctx context.Context, t target) (*object, error) {
	deleted, err := a.delete(ctx, t)
	if err == nil && deleted != nil {
		err = a.awaitDeletion(ctx, []target{{client: t.client, object: deleted}})
	}
	if err != nil {
		return nil, err
	}
	t.object.SetResourceVersion("")
	return a.createOnce(ctx, t)
}

// delete returns the object with its UID, where the account may read that, so that a namesake is not waited for.
func (a *actor) delete(ctx context.Context, t target) (*object, error) {
	doomed := t.object
	if !t.listed && a.flags.Wait {
		if current, err := t.client.Get(ctx, doomed.GetName(), metav1.GetOptions{}); err == nil {
			doomed = current
		}
	}
	options := metav1.DeleteOptions{DryRun: a.flags.DryRun, PropagationPolicy: &a.flags.Propagation}
	if a.flags.GracePeriod >= 0 {
		options.GracePeriodSeconds = &a.flags.GracePeriod
	}
	_, err := retry(ctx, isTransient, func() (*object, error) { return nil, t.client.Delete(ctx, doomed.GetName(), options) })
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return doomed, err
}

func (a *actor) awaitDeletion(ctx context.Context, deleted []target) error {
	if !a.flags.Wait || a.flags.DryRun != nil {
		return nil
	}
	if timeout := a.flags.Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it still exists after --timeout=%s", timeout))
		defer cancel()
	}
	for _, t := range deleted {
		uid := t.object.GetUID()
		t.object.SetResourceVersion("")
		_, err := a.waiter.follow(ctx, t, func(current *object) (bool, error) { return uid != "" && current.GetUID() != uid, nil })
		// Like kubectl, do without the wait if the account may only delete.
		if err != nil && !errors.Is(err, errDeleted) && !apierrors.IsForbidden(err) {
			return fmt.Errorf("delete %s: %w", t, err)
		}
	}
	return nil
}
