package sources

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
)

const workflowIndex = "workflow"

// Results serves the executors' reports.
type Results struct {
	*informers.Informer[*v1alpha1.WorkflowTaskResult]

	client *v1alpha1.Client
}

// NewResults returns a cache that the caller runs. Selector picks the reports of this controller instance.
func NewResults(client *v1alpha1.Client, namespaces []string, selector string, monitor *informers.Monitor, wake func(cache.ObjectName)) *Results {
	return &Results{client: client, Informer: informers.New(informers.Options[*v1alpha1.WorkflowTaskResult]{
		Resource:   v1alpha1.ResourceWorkflowTaskResults,
		API:        informers.Typed[*v1alpha1.WorkflowTaskResultList](client.WorkflowTaskResults),
		Namespaces: namespaces, LabelSelector: v1alpha1.LabelWorkflow + "," + selector, Monitor: monitor,
		Transform: func(result *v1alpha1.WorkflowTaskResult) *v1alpha1.WorkflowTaskResult {
			result.ManagedFields = nil
			return result
		},
		Indexes: map[string]func(*v1alpha1.WorkflowTaskResult) []string{
			workflowIndex: func(result *v1alpha1.WorkflowTaskResult) []string { return []string{workflowOf(result).String()} },
		},
		OnChange: func(change informers.Change[*v1alpha1.WorkflowTaskResult]) {
			if !change.Deleted {
				wake(workflowOf(change.Object))
			}
		},
	})}
}

func workflowOf(result *v1alpha1.WorkflowTaskResult) cache.ObjectName {
	return cache.NewObjectName(result.Namespace, result.Labels[v1alpha1.LabelWorkflow])
}

// ownedBy tells a workflow's reports from those that an earlier namesake left.
func ownedBy(result *v1alpha1.WorkflowTaskResult, uid types.UID) bool {
	for _, owner := range result.OwnerReferences {
		if owner.Kind == v1alpha1.KindWorkflow {
			return owner.UID == uid
		}
	}
	return true
}

// ReadAll returns a workflow's reports by node ID. It asks the API server, since the watch may lag behind that of the pods.
func (r *Results) ReadAll(ctx context.Context, workflow cache.ObjectName, uid types.UID) (map[string]*v1alpha1.WorkflowTaskResult, error) {
	list, err := r.client.WorkflowTaskResults(workflow.Namespace).List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelWorkflow + "=" + workflow.Name})
	if err != nil {
		return nil, err
	}
	owned := make(map[string]*v1alpha1.WorkflowTaskResult, len(list.Items))
	for i := range list.Items {
		if result := &list.Items[i]; ownedBy(result, uid) {
			owned[result.Name] = result
		}
	}
	return owned, nil
}

// Has reports whether any workflow of that name has a report.
func (r *Results) Has(workflow cache.ObjectName) bool {
	return len(r.ByIndex(workflowIndex, workflow.String())) > 0
}

// Clear deletes the reports of a workflow that has ended, if it has any.
func (r *Results) Clear(ctx context.Context, workflow cache.ObjectName) error {
	if !r.Has(workflow) {
		return nil
	}
	return r.client.WorkflowTaskResults(workflow.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: v1alpha1.LabelWorkflow + "=" + workflow.Name})
}

// read lists by name, since Argo's role has no `get` on this resource.
func (r *Results) read(ctx context.Context, namespace, node string, uid types.UID) (*v1alpha1.WorkflowTaskResult, error) {
	list, err := r.client.WorkflowTaskResults(namespace).List(ctx,
		metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", node).String()})
	if err != nil || len(list.Items) == 0 || !ownedBy(&list.Items[0], uid) {
		return nil, err
	}
	return &list.Items[0], nil
}
