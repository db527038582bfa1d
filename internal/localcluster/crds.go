package localcluster

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/manifests"
)

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

func sluiceCRDs() fs.FS {
	crds, _ := fs.Sub(manifests.FS, "crds") // Sub fails only for a malformed name.
	return crds
}

// EnsureCRDs creates those of Sluice's CRDs that a cluster lacks, and leaves the others as they are.
func (c *Client) EnsureCRDs(ctx context.Context) error {
	crds, err := readCRDs(sluiceCRDs())
	if err != nil {
		return err
	}
	for _, crd := range crds {
		if _, err := c.Dynamic.Resource(crdResource).Create(ctx, crd, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("installing CRD %s: %w", crd.GetName(), err)
		}
		if err := retryStep(ctx, crd, c.probe); err != nil {
			return err
		}
	}
	return nil
}

// installCRDs returns when every CRD in files is served at full speed.
func (c *Cluster) installCRDs(ctx context.Context, files fs.FS) error {
	crds, err := readCRDs(files)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, crd := range crds {
		group.Go(func() error {
			if err := c.installCRD(ctx, crd); err != nil {
				return fmt.Errorf("installing CRD %s: %w", crd.GetName(), err)
			}
			return nil
		})
	}
	return group.Wait()
}

func readCRDs(files fs.FS) (crds []*unstructured.Unstructured, err error) {
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path.Ext(name) != ".yaml" || entry.Name() == "kustomization.yaml" {
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		objects, err := Decode(content)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		crds = append(crds, objects...)
		return nil
	})
	return slices.DeleteFunc(crds, func(o *unstructured.Unstructured) bool { return o.GetKind() != "CustomResourceDefinition" }), err
}

func (c *Cluster) installCRD(ctx context.Context, crd *unstructured.Unstructured) error {
	if _, err := c.Dynamic.Resource(crdResource).Create(ctx, crd, metav1.CreateOptions{}); err != nil {
		return err
	}
	if err := retryStep(ctx, crd, c.backdate); err != nil {
		return err
	}
	return retryStep(ctx, crd, c.probe)
}

func retryStep(ctx context.Context, crd *unstructured.Unstructured, step func(context.Context, *unstructured.Unstructured) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, startPoll, startTimeout, true, func(ctx context.Context) (bool, error) {
		last = step(ctx, crd)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("%w: %w", err, last)
	}
	return nil
}

// backdate ages an established CRD. For a CRD's first five seconds the API server holds each create for
// two, so that its peers can catch up, and this one has no peers.
func (c *Cluster) backdate(ctx context.Context, crd *unstructured.Unstructured) error {
	const patch = `[
		{"op": "test", "path": "/status/conditions/1/type", "value": "Established"},
		{"op": "test", "path": "/status/conditions/1/status", "value": "True"},
		{"op": "replace", "path": "/status/conditions/1/lastTransitionTime", "value": "2000-01-01T00:00:00Z"}]`
	_, err := c.Dynamic.Resource(crdResource).Patch(ctx, crd.GetName(), types.JSONPatchType, []byte(patch), metav1.PatchOptions{}, "status")
	return err
}

// probe fails until a CRD is discoverable and its watch cache, which the first request starts, is filled.
func (c *Client) probe(ctx context.Context, crd *unstructured.Unstructured) error {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	plural, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "plural")
	resource, err := c.mapper.ResourceFor(schema.GroupVersionResource{Group: group, Resource: plural})
	if err != nil {
		c.mapper.Reset()
		return err
	}
	return c.Kube.Discovery().RESTClient().Get().AbsPath("/apis", group, resource.Version, plural).
		Param("resourceVersion", "0").MaxRetries(0).Do(ctx).Error()
}
