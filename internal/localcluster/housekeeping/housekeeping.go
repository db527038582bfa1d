// Package housekeeping stands in for the parts of kube-controller-manager that a workflow's author would miss:
// garbage collection, default service accounts, claim protection and the deletion of namespaces.
package housekeeping

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/localcluster"
	"sluice.dev/sluice/internal/localcluster/podlife"
)

const (
	kindNamespace = "Namespace"
	kindClaim     = "PersistentVolumeClaim"
	kindPod       = "Pod"

	byOwner = "owner"
)

// watched holds the kinds that are collected, and that count as owners.
var watched = map[string]schema.GroupVersionResource{
	kindNamespace:                   corev1.SchemeGroupVersion.WithResource("namespaces"),
	kindPod:                         corev1.SchemeGroupVersion.WithResource("pods"),
	kindClaim:                       corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"),
	"ConfigMap":                     corev1.SchemeGroupVersion.WithResource("configmaps"),
	"PodDisruptionBudget":           policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"),
	v1alpha1.KindWorkflow:           v1alpha1.GroupVersion.WithResource(v1alpha1.ResourceWorkflows),
	v1alpha1.KindCronWorkflow:       v1alpha1.GroupVersion.WithResource(v1alpha1.ResourceCronWorkflows),
	v1alpha1.KindWorkflowTaskResult: v1alpha1.GroupVersion.WithResource(v1alpha1.ResourceWorkflowTaskResults),
	v1alpha1.KindWorkflowTaskSet:    v1alpha1.GroupVersion.WithResource(v1alpha1.ResourceWorkflowTaskSets),
}

// object is the metadata of an object of any kind.
type object = metav1.PartialObjectMetadata

// ref names an object.
type ref struct {
	kind string
	cache.ObjectName
}

type keeper struct {
	client   *localcluster.Client
	metadata metadata.Interface
	caches   map[string]cache.SharedIndexInformer
	queue    workqueue.TypedRateLimitingInterface[ref]
}

// Start keeps house until ctx ends or stop is called.
func Start(ctx context.Context, config *rest.Config) (stop func(), err error) {
	k := &keeper{caches: map[string]cache.SharedIndexInformer{}}
	if k.client, err = localcluster.Connect(config); err != nil {
		return nil, err
	}
	if k.metadata, err = metadata.NewForConfig(k.client.Config()); err != nil {
		return nil, err
	}
	indexers := cache.Indexers{byOwner: ownerUIDs, cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}
	for kind, resource := range watched {
		k.caches[kind] = podlife.NewInformer(k.metadata.Resource(resource), &object{}, indexers)
	}
	k.queue = podlife.NewQueue[ref]()

	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	stop = func() { cancel(); k.queue.ShutDown(); running.Wait() }
	var synced []cache.DoneChecker
	for kind, informer := range k.caches {
		if _, err := informer.AddEventHandler(k.handler(kind)); err != nil {
			stop()
			return nil, err
		}
		synced = append(synced, informer.HasSyncedChecker())
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	if !cache.WaitFor(ctx, "", synced...) {
		defer stop()
		return nil, fmt.Errorf("starting the garbage collector: %w", context.Cause(ctx))
	}
	running.Go(func() { podlife.Work(ctx, k.queue, 4, k.sync) })
	return stop, nil
}

func (k *keeper) handler(kind string) cache.ResourceEventHandler {
	changed := func(item any) {
		if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = tombstone.Obj
		}
		if o, ok := item.(*object); ok {
			k.enqueueAround(kind, o)
		}
	}
	return cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, item any) { changed(item) }, DeleteFunc: changed}
}

// enqueueAround queues an object and all that may be waiting for it.
func (k *keeper) enqueueAround(kind string, o *object) {
	self := ref{kind, cache.MetaObjectToName(o)}
	k.queue.Add(self)
	if current := k.cached(self); current == nil || current.UID != o.UID || o.DeletionTimestamp != nil {
		for dependent := range k.dependents(o) {
			k.queue.Add(dependent)
		}
	}
	for _, owner := range o.OwnerReferences {
		k.queue.Add(ref{owner.Kind, cache.NewObjectName(o.Namespace, owner.Name)})
	}
	if kind == kindPod {
		for _, claim := range k.indexed(kindClaim, cache.NamespaceIndex, o.Namespace) {
			k.queue.Add(ref{kindClaim, cache.MetaObjectToName(claim)})
		}
	}
}

func (k *keeper) sync(ctx context.Context, r ref) error {
	o := k.cached(r)
	var err error
	switch {
	case o == nil:
	case r.kind == kindNamespace:
		err = k.syncNamespace(ctx, o)
	case o.DeletionTimestamp == nil:
		err = k.collect(ctx, r, o)
	case r.kind == kindClaim:
		err = errors.Join(k.releaseClaim(ctx, r, o), k.finishDeletion(ctx, r, o))
	default:
		err = k.finishDeletion(ctx, r, o)
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (k *keeper) cached(r ref) *object {
	informer, ok := k.caches[r.kind]
	if !ok {
		return nil
	}
	item, _, _ := informer.GetStore().GetByKey(r.String())
	o, _ := item.(*object)
	return o
}

func (k *keeper) indexed(kind, index, value string) (objects []*object) {
	items, _ := k.caches[kind].GetIndexer().ByIndex(index, value) // It fails only for an unknown index.
	for _, item := range items {
		objects = append(objects, item.(*object))
	}
	return objects
}

func (k *keeper) resource(r ref) metadata.ResourceInterface {
	return k.metadata.Resource(watched[r.kind]).Namespace(r.Namespace)
}
