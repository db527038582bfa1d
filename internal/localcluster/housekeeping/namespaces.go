package housekeeping

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
)

// syncNamespace gives a namespace its default service account, or empties it if it is deleted.
func (k *keeper) syncNamespace(ctx context.Context, o *object) error {
	if o.DeletionTimestamp == nil {
		return k.client.CreateServiceAccount(ctx, o.Name, "default")
	}
	if err := k.empty(ctx, o.Name); err != nil {
		return err
	}
	namespaces := k.client.Kube.CoreV1().Namespaces()
	namespace, err := namespaces.Get(ctx, o.Name, metav1.GetOptions{})
	if err != nil || namespace.UID != o.UID {
		return err
	}
	namespace.Spec.Finalizers = nil
	_, err = namespaces.Finalize(ctx, namespace, metav1.UpdateOptions{})
	return err
}

// empty deletes all that a namespace holds, and fails while something is left.
func (k *keeper) empty(ctx context.Context, namespace string) error {
	lists, err := k.client.Kube.Discovery().ServerPreferredNamespacedResources()
	if err != nil {
		return err
	}
	deletable := discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "deletecollection"}}, lists)
	resources, err := discovery.GroupVersionResources(deletable)
	if err != nil {
		return err
	}
	var pending error
	for resource := range resources {
		client := k.metadata.Resource(resource).Namespace(namespace)
		list, err := client.List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			return err
		}
		if len(list.Items) == 0 {
			continue
		}
		if err := client.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
			return err
		}
		pending = fmt.Errorf("namespace %s held %s", namespace, resource.Resource)
	}
	return pending
}
