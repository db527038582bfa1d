package harness

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/manifests"
)

// Mode is the Kustomize base in manifests/ that a controller is installed from.
type Mode string

// The modes. In all but Namespaced, the controller's namespace is not the workflows'.
const (
	ClusterWide Mode = "cluster"
	Namespaced  Mode = "namespaced"
	Managed     Mode = "managed-namespace"
)

// Modes lists every mode, for tests that run in each.
var Modes = []Mode{ClusterWide, Namespaced, Managed}

// shippedManagedNamespace is where the Managed base runs workflows. Its other namespace is the controller's own.
const shippedManagedNamespace = "workflows"

// installation is one copy of a base, in namespaces of its own.
type installation struct {
	client       *localcluster.Client
	own, managed string
	// shipped is the base's Deployment, and args are its controller's, for this installation's namespaces.
	shipped appsv1.Deployment
	args    []string
	// clusterScoped is what must be deleted to remove everything.
	clusterScoped []*unstructured.Unstructured
}

var (
	renderMu sync.Mutex // Kustomize keeps global state.
	rendered = map[string][]byte{}
)

func render(base string) ([]*unstructured.Unstructured, error) {
	renderMu.Lock()
	defer renderMu.Unlock()
	if rendered[base] == nil {
		manifest, err := kustomize(base)
		if err != nil {
			return nil, fmt.Errorf("building manifests/%s: %w", base, err)
		}
		rendered[base] = manifest
	}
	return localcluster.Decode(rendered[base])
}

func kustomize(base string) ([]byte, error) {
	files := filesys.MakeFsInMemory()
	err := fs.WalkDir(manifests.FS, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := manifests.FS.ReadFile(path)
		return errors.Join(err, files.WriteFile("/"+path, content))
	})
	if err != nil {
		return nil, err
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy // Namespaces first, as kubectl has it.
	resources, err := krusty.MakeKustomizer(options).Run(files, "/"+base)
	if err != nil {
		return nil, err
	}
	return resources.AsYaml()
}

// install applies a base. Its result is to be removed even after an error.
func (s *suite) install(ctx context.Context, mode Mode, own, managed string) (*installation, error) {
	i := &installation{client: s.client, own: own, managed: managed}
	return i, i.apply(ctx, string(mode))
}

func (i *installation) apply(ctx context.Context, base string) error {
	objects, err := render(base)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if object.GetKind() == "CustomResourceDefinition" {
			continue // The cluster has them.
		}
		i.relocate(object)
		if object.GetKind() == "Deployment" {
			if err := i.takeOver(object); err != nil {
				return err
			}
		}
		stored, err := i.client.ApplyObject(ctx, i.own, object)
		if err != nil {
			return err
		}
		if stored.GetNamespace() == "" {
			i.clusterScoped = append(i.clusterScoped, stored)
		}
	}
	return nil
}

func (i *installation) namespaceFor(shipped string) string {
	if shipped == shippedManagedNamespace {
		return i.managed
	}
	return i.own
}

// relocate moves an object to this installation's namespaces, or gives it a name that no other one has.
func (i *installation) relocate(object *unstructured.Unstructured) {
	switch {
	case object.GetKind() == "Namespace":
		object.SetName(i.namespaceFor(object.GetName()))
	case object.GetNamespace() == "":
		object.SetName(i.clusterRole(object.GetName()))
	default:
		object.SetNamespace(i.namespaceFor(object.GetNamespace()))
	}
	if role, ok := object.Object["roleRef"].(map[string]any); ok && role["kind"] == "ClusterRole" {
		role["name"] = i.clusterRole(role["name"].(string))
	}
	subjects, _ := object.Object["subjects"].([]any)
	for _, subject := range subjects {
		subject := subject.(map[string]any)
		if namespace, ok := subject["namespace"].(string); ok {
			subject["namespace"] = i.namespaceFor(namespace)
		}
	}
	if object.GetKind() == "FlowSchema" {
		rules, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "rules")
		for _, rule := range rules.([]any) {
			for _, subject := range rule.(map[string]any)["subjects"].([]any) {
				subject.(map[string]any)["serviceAccount"].(map[string]any)["namespace"] = i.own
			}
		}
	}
}

func (i *installation) clusterRole(shipped string) string { return shipped + "-" + i.own }

// takeOver notes how a Deployment would run the controller, and scales it to zero: the harness starts it.
func (i *installation) takeOver(deployment *unstructured.Unstructured) error {
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(deployment.Object, &i.shipped); err != nil {
		return err
	}
	containers := i.shipped.Spec.Template.Spec.Containers
	if len(containers) != 1 {
		return fmt.Errorf("the Deployment has %d containers, not one", len(containers))
	}
	for _, arg := range containers[0].Args {
		i.args = append(i.args, strings.Replace(arg, "--managed-namespace="+shippedManagedNamespace, "--managed-namespace="+i.managed, 1))
	}
	if image := os.Getenv(executorImageVariable); image != "" {
		i.args = append(i.args, "--executor-image="+image)
	}
	return unstructured.SetNestedField(deployment.Object, int64(0), "spec", "replicas")
}

// remove deletes the installation's namespaces and cluster-wide roles.
func (i *installation) remove() error {
	var failures []error
	for _, object := range i.clusterScoped {
		resource, err := i.client.ResourceFor("", object)
		if err == nil {
			err = resource.Delete(context.Background(), object.GetName(), metav1.DeleteOptions{})
		}
		if !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
