package localcluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

const fieldManager = "sluice-local"

// Decode returns the objects of a YAML or JSON stream.
func Decode(manifest []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(manifest), 4096)
	for {
		var document runtime.RawExtension
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Raw) == 0 {
			continue
		}
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(document.Raw); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
}

// Apply applies each object of a YAML stream in order, and returns them as stored. See ApplyObject.
func (c *Client) Apply(ctx context.Context, namespace string, manifest []byte) ([]*unstructured.Unstructured, error) {
	objects, err := Decode(manifest)
	if err != nil {
		return nil, err
	}
	for i, object := range objects {
		if objects[i], err = c.ApplyObject(ctx, namespace, object); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// ApplyObject stores an object in one write: a create if it has only a generateName, else a server-side
// apply. It goes into namespace unless it names its own. A Namespace also gets its default service account.
func (c *Client) ApplyObject(ctx context.Context, namespace string, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	stored, err := c.store(ctx, namespace, object)
	if err != nil {
		return nil, fmt.Errorf("applying %s %s: %w", object.GetKind(), cmp.Or(object.GetName(), object.GetGenerateName()), err)
	}
	if stored.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Namespace") {
		err = c.CreateServiceAccount(ctx, stored.GetName(), "default")
	}
	return stored, err
}

func (c *Client) store(ctx context.Context, namespace string, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	resource, err := c.ResourceFor(namespace, object)
	if err != nil {
		return nil, err
	}
	if object.GetName() == "" {
		return resource.Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
	}
	return resource.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
}

// ResourceFor returns the client for an object's kind, in its own namespace or else the given one.
func (c *Client) ResourceFor(namespace string, object *unstructured.Unstructured) (dynamic.ResourceInterface, error) {
	kind := object.GroupVersionKind()
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		c.mapper.Reset()
		mapping, err = c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	}
	if err != nil {
		return nil, err
	}
	resource := c.Dynamic.Resource(mapping.Resource)
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return resource, nil
	}
	return resource.Namespace(cmp.Or(object.GetNamespace(), namespace, corev1.NamespaceDefault)), nil
}
