package check

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/validate"
	"sluice.dev/sluice/internal/yamlfile"
)

// Installation says which part of a cluster is checked.
type Installation struct {
	// Namespace holds the workflows. Empty means all.
	Namespace string
	// Config is the controller's ConfigMap. Without a namespace, it is looked for beside the workflows.
	Config types.NamespacedName
}

var configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}

func argoResource(name string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: argoGroup, Version: "v1alpha1", Resource: name}
}

// Cluster says which objects and settings of a live installation Sluice can take over. It only reads.
// Finished workflows are left out, and so are those of a controller with another instance ID.
func Cluster(ctx context.Context, client dynamic.Interface, installation Installation) (*Report, error) {
	r := &reader{client: client, set: &set{complete: true, unlisted: map[string]bool{}, configName: installation.Config.Name}}
	if err := r.readConfig(ctx, installation); err != nil {
		return nil, err
	}
	r.checkSettings()
	instance := "!" + v1alpha1.LabelInstanceID
	if id := r.config.InstanceID; id != "" {
		instance = v1alpha1.LabelInstanceID + "=" + id
	}
	for _, listing := range []struct {
		kind                string
		resource            schema.GroupVersionResource
		namespace, selector string
	}{
		{kindWorkflow, argoResource(v1alpha1.ResourceWorkflows), installation.Namespace, instance + "," + v1alpha1.LabelCompleted + "!=true"},
		{kindCron, argoResource(v1alpha1.ResourceCronWorkflows), installation.Namespace, instance},
		{kindTemplate, argoResource(v1alpha1.ResourceWorkflowTemplates), installation.Namespace, ""},
		{kindClusterTemplate, argoResource(v1alpha1.ResourceClusterWorkflowTemplates), "", ""},
		{kindConfigMap, configMaps, installation.Namespace, v1alpha1.LabelConfigMapType + "," + v1alpha1.LabelConfigMapType + "!=" + v1alpha1.ConfigMapTypeCache},
	} {
		err := r.list(ctx, listing.resource, listing.namespace, metav1.ListOptions{LabelSelector: listing.selector})
		switch {
		case listing.kind == kindWorkflow && apierrors.IsNotFound(err):
			return nil, errors.New("this cluster has no Workflow resource: Argo's CRDs are not installed")
		case listing.kind != kindWorkflow && apierrors.IsNotFound(err):
		case listing.kind != kindWorkflow && apierrors.IsForbidden(err):
			r.notRead(listing.kind, err)
		case err != nil:
			return nil, fmt.Errorf("listing %s: %w", listing.resource.Resource, err)
		}
	}
	if err := r.readUsedConfigMaps(ctx); err != nil {
		return nil, err
	}
	if err := r.checkCRDs(ctx); err != nil {
		return nil, err
	}
	for _, o := range r.objects {
		if o.meta() != nil {
			o.checkLostLocks()
		}
	}
	return r.check(), nil
}

// reader fills a set from the API server.
type reader struct {
	*set

	client dynamic.Interface
}

func (r *reader) readConfig(ctx context.Context, installation Installation) error {
	namespace := installation.Config.Namespace
	if namespace == "" {
		namespace = installation.Namespace
	}
	err := r.list(ctx, configMaps, namespace, metav1.ListOptions{FieldSelector: "metadata.name=" + r.configName})
	switch {
	case apierrors.IsForbidden(err):
		r.notRead(kindConfigMap, err)
	case err != nil:
		return fmt.Errorf("looking for ConfigMap %s: %w", r.configName, err)
	case len(r.objects) == 0:
		r.note(kindConfigMap, r.configName, validate.Problem{
			Cause: "not found, so the controller's settings were not checked", Suggestion: "name it with --configmap NAMESPACE/NAME",
		})
	case len(r.objects) > 1:
		return fmt.Errorf("both %s and %s have a ConfigMap %s: choose one with --configmap NAMESPACE/NAME",
			r.objects[0].Namespace, r.objects[1].Namespace, r.configName)
	default:
		r.configNamespace = r.objects[0].Namespace
	}
	return nil
}

// readUsedConfigMaps fetches those that have no label, as Argo's limits need none.
func (r *reader) readUsedConfigMaps(ctx context.Context) error {
	asked := map[types.NamespacedName]bool{}
	for _, o := range slices.Clone(r.objects) {
		for _, u := range o.references().found {
			key := types.NamespacedName{Namespace: u.namespace, Name: u.Name}
			if asked[key] || u.namespace == "" || !isObjectName(key) || r.find(o, kindConfigMap, u.namespace, u.Name) != nil {
				continue
			}
			asked[key] = true
			found, err := r.client.Resource(configMaps).Namespace(u.namespace).Get(ctx, u.Name, metav1.GetOptions{})
			if err == nil {
				err = r.addLive(found)
			}
			if apierrors.IsForbidden(err) {
				r.notRead(kindConfigMap, err)
			} else if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("reading ConfigMap %s: %w", key, err)
			}
		}
	}
	return nil
}

func isObjectName(key types.NamespacedName) bool {
	return len(validation.IsDNS1123Subdomain(key.Name)) == 0 && len(validation.IsDNS1123Label(key.Namespace)) == 0
}

func (r *reader) list(ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.client.Resource(resource).Namespace(namespace).List(ctx, options)
	})
	return pages.EachListItem(ctx, options, func(item runtime.Object) error { return r.addLive(item.(*unstructured.Unstructured)) })
}

func (r *reader) addLive(item *unstructured.Unstructured) error {
	item.SetManagedFields(nil)
	unstructured.RemoveNestedField(item.Object, "status", "nodes")
	unstructured.RemoveNestedField(item.Object, "status", "compressedNodes")
	data, err := item.MarshalJSON()
	if err == nil {
		r.add(yamlfile.Document{JSON: data, APIVersion: item.GetAPIVersion(), Kind: item.GetKind(), Namespace: item.GetNamespace(), Name: item.GetName()})
	}
	return err
}

func (r *reader) notRead(kind string, err error) {
	r.unlisted[kind] = true
	r.note(kind, "", validate.Problem{Cause: "not checked: " + err.Error()})
}

// note adds a warning about something that could not be read.
func (r *reader) note(kind, name string, problem validate.Problem) {
	o := &object{Document: yamlfile.Document{Kind: kind, Name: name}, absent: true}
	o.report(Warning, problem)
	r.objects = append(r.objects, o)
}
