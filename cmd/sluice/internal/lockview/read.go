package lockview

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/semaphore"
)

const (
	unfinished     = v1alpha1.LabelCompleted + "!=true"
	labelledLimits = v1alpha1.LabelConfigMapType + "=" + v1alpha1.ConfigMapTypeSemaphore
)

var errNoPermission = errors.New("you lack the permission")

// Reader reads locks from a cluster.
type Reader struct {
	workflows dynamic.NamespaceableResourceInterface
	core      corev1client.CoreV1Interface
	filter    Filter
}

// NewReader returns a reader of the locks that the filter chooses.
func NewReader(config *rest.Config, filter Filter) (*Reader, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	workflows := client.Resource(v1alpha1.GroupVersion.WithResource(v1alpha1.ResourceWorkflows))
	return &Reader{workflows: workflows, core: core, filter: filter}, nil
}

// Read returns the present state.
func (r *Reader) Read(ctx context.Context) (Report, error) {
	scope, err := r.scope(ctx)
	if err != nil {
		return Report{}, err
	}
	seen := observation{onlyIn: scope}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.workflows.Namespace(scope).List(ctx, options)
	})
	err = pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: unfinished}, func(object runtime.Object) error {
		if w := readWorkflow(object.(*unstructured.Unstructured)); w != nil {
			seen.workflows = append(seen.workflows, w)
		}
		return nil
	})
	if err != nil {
		return Report{}, fmt.Errorf("listing workflows: %w", err)
	}
	// Without this list only idle semaphores are missed.
	if list, err := r.core.ConfigMaps(r.filter.Namespace).List(ctx, metav1.ListOptions{LabelSelector: labelledLimits}); err == nil {
		for i := range list.Items {
			seen.labelled = append(seen.labelled, &list.Items[i])
		}
	}
	seen.configMap = func(ref semaphore.ConfigMap) (*corev1.ConfigMap, error) {
		configMap, err := r.core.ConfigMaps(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		return configMap, plainly(err)
	}
	return seen.report(r.filter), ctx.Err()
}

// scope returns the namespace to read workflows in. A queue may span namespaces, so it is all if that is allowed.
func (r *Reader) scope(ctx context.Context) (string, error) {
	scope, probe := metav1.NamespaceAll, metav1.ListOptions{Limit: 1}
	_, err := r.workflows.List(ctx, probe)
	if apierrors.IsForbidden(err) && r.filter.Namespace != "" {
		scope = r.filter.Namespace
		_, err = r.workflows.Namespace(scope).List(ctx, probe)
	}
	switch {
	case apierrors.IsNotFound(err):
		return "", errors.New("the cluster has no Workflow resource; are the CRDs installed?")
	case err != nil:
		return "", fmt.Errorf("listing workflows: %w", err)
	default:
		return scope, nil
	}
}

func plainly(err error) error {
	if apierrors.IsForbidden(err) {
		return errNoPermission
	}
	return err
}
