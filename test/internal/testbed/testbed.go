// Package testbed is what the benchmark and the chaos run share: a fresh local cluster with a simulated node and
// an observer, controllers behind proxies, and the workflows to give them.
package testbed

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/simnode"
	"sluice.dev/sluice/test/internal/observer"
)

// The names of what a test bed holds.
const (
	ControllerNamespace = "controller"
	Namespace           = "work"
	ConfigName          = "workflow-controller-configmap"
	// LimitsName is the ConfigMap of limits. It has no label, like those of Argo's users.
	LimitsName = "limits"
	// Ballast starts the names of objects that the observer passes over.
	Ballast = "ballast-"
)

// Options configure a test bed.
type Options struct {
	// CRDs replace Sluice's own.
	CRDs fs.FS
	// Grants makes the observer read statuses.
	Grants bool
	// Script decides each pod's fate. Nil leaves it to the pod's annotations.
	Script func(*corev1.Pod) simnode.Outcome
}

// Bed is a running test bed.
type Bed struct {
	*localcluster.Cluster
	Store    *clientv3.Client
	Node     *simnode.Node
	Observer *observer.Observer

	identity *rest.Config
}

// Start returns a test bed that runs until Stop. It has no controller yet.
func Start(ctx context.Context, options Options) (*Bed, error) {
	cluster, err := localcluster.Start(ctx, localcluster.Options{CRDs: options.CRDs, Progress: os.Stderr})
	if err != nil {
		return nil, err
	}
	b := &Bed{Cluster: cluster, Store: cluster.Etcd()}
	if err := b.start(ctx, options); err != nil {
		b.Stop()
		return nil, fmt.Errorf("setting up the test bed: %w", err)
	}
	return b, nil
}

func (b *Bed) start(ctx context.Context, options Options) (err error) {
	b.Observer, err = observer.Start(ctx, b.Store, observer.Options{Namespace: Namespace, Grants: options.Grants, Ignore: Ballast})
	if err != nil {
		return err
	}
	for namespace, name := range map[string]string{ControllerNamespace: ConfigName, Namespace: LimitsName} {
		if err := b.CreateNamespace(ctx, namespace); err != nil {
			return err
		}
		empty := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if _, err := b.Kube.CoreV1().ConfigMaps(namespace).Create(ctx, empty, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	// A service account, unlike the administrator, is subject to priority and fairness.
	_, err = b.Kube.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "controller"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: ControllerNamespace, Name: "default"}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	if b.identity, err = b.ServiceAccountConfig(ctx, ControllerNamespace, "default"); err != nil {
		return err
	}
	b.Node, err = simnode.Start(context.WithoutCancel(ctx), b.Config(), simnode.Options{Namespace: Namespace, Script: options.Script})
	return err
}

// Stop ends the test bed.
func (b *Bed) Stop() {
	if b.Node != nil {
		b.Node.Stop()
	}
	if b.Observer != nil {
		b.Observer.Stop()
	}
	_ = b.Store.Close() // It reports its own cancellation.
	b.Cluster.Stop()
}

// SetLimit sets the limit of a semaphore, in one write.
func (b *Bed) SetLimit(ctx context.Context, key string, limit int) error {
	return b.SetKey(ctx, Namespace, LimitsName, key, strconv.Itoa(limit))
}

// SetKey sets one key of a ConfigMap, in one write.
func (b *Bed) SetKey(ctx context.Context, namespace, name, key, value string) error {
	patch, err := json.Marshal(map[string]any{"data": map[string]string{key: value}})
	if err != nil {
		return err
	}
	_, err = b.Kube.CoreV1().ConfigMaps(namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// Submit creates a job's workflow.
func (b *Bed) Submit(ctx context.Context, job Job) error {
	body, err := json.Marshal(job.Workflow())
	if err != nil {
		return err
	}
	return b.Argo.RESTClient().Post().Namespace(Namespace).Resource(v1alpha1.ResourceWorkflows).
		SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
}

// WorkflowKey returns where etcd keeps a workflow.
func WorkflowKey(name string) string {
	return "/registry/argoproj.io/workflows/" + Namespace + "/" + name
}

// Each calls do for 0 to count-1, eight at a time, until one fails.
func Each(ctx context.Context, count int, do func(ctx context.Context, i int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := 0; i < count && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return do(groupCtx, i) })
	}
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return context.Cause(ctx)
}
