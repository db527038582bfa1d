package resource

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/step"
	"sluice.dev/sluice/internal/yamlfile"
)

// targets returns the objects that the step is about, and whether they were listed.
func (a *actor) targets(ctx context.Context, f *finder) (targets []target, listed bool, err error) {
	manifest := []byte(a.task.Manifest)
	if a.task.Action == step.ActionPatch {
		if a.patchBody, err = yamlfile.ToJSON(manifest); err != nil {
			return nil, false, fmt.Errorf("manifest: %w", err)
		}
	}
	switch {
	case len(a.flags.Arguments) > 0 && len(manifest) > 0 && a.task.Action != step.ActionPatch:
		return nil, false, errors.New("the objects are named by both the manifest and the flags; keep one")
	case len(a.flags.Arguments) > 0:
		return f.ofArguments(ctx, a.task.Action)
	case a.flags.Selects():
		return nil, false, errors.New(`flags: a selector, --all or --all-namespaces needs a type, as in ["pods", "--all"], and no manifest`)
	case a.task.Action == step.ActionPatch && a.task.MergeStrategy == step.MergeJSON:
		return nil, false, errors.New(`flags: a JSON patch needs the object's type and name, as in ["pod", "my-pod"]`)
	}
	objects, err := decodeManifest(manifest, a.task.Action == step.ActionCreate)
	if err != nil {
		return nil, false, fmt.Errorf("manifest: %w", err)
	}
	targets, err = f.ofManifest(ctx, objects)
	return targets, false, err
}

func decodeManifest(manifest []byte, mayGenerateName bool) ([]*unstructured.Unstructured, error) {
	documents, err := yamlfile.Parse("", manifest)
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return nil, errors.New("holds no object")
	}
	objects := make([]*unstructured.Unstructured, len(documents))
	for i, document := range documents {
		objects[i] = &unstructured.Unstructured{}
		switch {
		case document.APIVersion == "" || document.Kind == "":
			err = errors.New("needs an apiVersion and a kind")
		case document.Name == "" && document.GenerateName != "" && !mayGenerateName:
			err = errors.New("needs a metadata.name; only create takes a generateName")
		case document.Name == "" && document.GenerateName == "":
			err = errors.New("needs a metadata.name, as a string")
		default:
			err = objects[i].UnmarshalJSON(document.JSON)
		}
		if err != nil {
			return nil, fmt.Errorf("object %d: %w", i+1, err)
		}
	}
	return objects, nil
}

// own makes the workflow the controller of an object in the given namespace, if the step asks for that.
func (a *actor) own(object *unstructured.Unstructured, namespace string) error {
	if !a.task.SetOwnerReference {
		return nil
	}
	if namespace != "" && namespace != a.workflow.Namespace {
		return fmt.Errorf("setOwnerReference: an object in namespace %q would be deleted at once, since its owner is in %q", namespace, a.workflow.Namespace)
	}
	workflow := &metav1.ObjectMeta{Name: a.workflow.Name, UID: types.UID(a.workflow.UID)}
	owner := metav1.NewControllerRef(workflow, v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflow))
	if !metav1.IsControlledBy(object, workflow) {
		object.SetOwnerReferences(append(object.GetOwnerReferences(), *owner))
	}
	return nil
}

// ownedPatch returns the patch, with the owner reference if the step asks for one.
func (a *actor) ownedPatch(namespace string) ([]byte, error) {
	if !a.task.SetOwnerReference {
		return a.patchBody, nil
	}
	var patch unstructured.Unstructured
	if json.Unmarshal(a.patchBody, &patch.Object) != nil {
		return nil, errors.New("setOwnerReference: the patch must be an object, and not a JSON patch")
	}
	if err := a.own(&patch, namespace); err != nil {
		return nil, err
	}
	return json.Marshal(patch.Object)
}
