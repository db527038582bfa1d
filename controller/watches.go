package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/sources"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/controller/semaphore"
)

// limitLinger keeps an unlabelled limit's watch open between users that come one after another.
const limitLinger = 30 * time.Second

func (t *term) buildWatches(monitor *informers.Monitor) {
	namespaces, selector, core := t.scope.namespaces, t.scope.selector(), t.kube.CoreV1()
	recheck := func(string) { signal(t.recheck) }

	t.router = informers.NewRouter(monitor)
	t.configMaps = informers.NewConfigMaps(informers.ConfigMapOptions{
		Client: core, Router: t.router, Namespaces: namespaces, Linger: limitLinger,
	})
	t.namespaceDefaults = config.NewNamespaceDefaults(t.options.Log, t.events.Config)
	t.workflows = store.New(store.Options{
		Client: t.argo.RESTClient(), Namespaces: namespaces, Selector: selector, Monitor: monitor,
		OnUnfinished: t.onUnfinished, OnFinished: t.onFinished, OnCronChild: t.onCronChild, OnSynced: recheck,
	})
	t.podWatch = informers.New(informers.Options[*corev1.Pod]{
		Resource: "pods", API: informers.Typed[*corev1.PodList](core.Pods), Namespaces: namespaces,
		LabelSelector: v1alpha1.LabelWorkflow + "," + v1alpha1.LabelCompleted + "=false," + selector,
		Transform:     pods.Trim, OnChange: t.onPod, OnSynced: recheck, Monitor: monitor,
	})
	t.sources = sources.Sources{
		Templates: sources.NewTemplates(t.argo.RESTClient(), v1alpha1.KindWorkflowTemplate,
			v1alpha1.ResourceWorkflowTemplates, namespaces, false, monitor, t.onTemplateEdit),
		ClusterTemplates: sources.NewTemplates(t.argo.RESTClient(), v1alpha1.KindClusterWorkflowTemplate,
			v1alpha1.ResourceClusterWorkflowTemplates, nil, true, monitor, t.onTemplateEdit),
		Parameters: sources.NewParameters(t.configMaps, core, t.queue.Add),
		Results:    sources.NewResults(t.argo, namespaces, selector, monitor, t.queue.Add),
	}
	if t.scope.clusterWide {
		t.namespaceWatch = informers.New(informers.Options[*corev1.Namespace]{
			Resource: "namespaces", LabelSelector: v1alpha1.LabelParallelismLimit, Optional: true,
			API:      informers.Typed[*corev1.NamespaceList](func(string) typedcorev1.NamespaceInterface { return core.Namespaces() }),
			OnChange: t.onNamespace, Monitor: monitor,
		})
	}
}

// subscribe connects the router to everything that a ConfigMap can steer.
func (t *term) subscribe() {
	t.router.Subscribe("limits", t.locks.ObserveLimit, informers.KindFollowed, informers.KindSemaphore)
	t.router.Subscribe("parameters", t.sources.Parameters.Observe, informers.KindFollowed)
	t.router.Subscribe("defaults", t.onNamespaceDefaults, informers.KindWorkflowDefaults)
}

type runnableWatch interface {
	Run(context.Context)
	WaitSettled(context.Context) error
}

// startWatches returns when all that the ledger and the first pass need is listed, or known to be forbidden.
func (t *term) startWatches(ctx context.Context) error {
	needed := []runnableWatch{
		t.configMaps, t.workflows.Unfinished, t.podWatch,
		t.sources.Templates, t.sources.ClusterTemplates, t.sources.Results,
	}
	if t.namespaceWatch != nil {
		needed = append(needed, t.namespaceWatch)
	}
	for _, watch := range needed {
		t.spawn(func() { watch.Run(ctx) })
	}
	var err error
	for _, watch := range needed {
		err = errors.Join(err, watch.WaitSettled(ctx))
	}
	t.namespaceDefaults.Started()
	return err
}

func (t *term) onUnfinished(change informers.Change[*store.Record]) {
	t.warnOfFinalizer(change)
	switch record := change.Object; {
	case change.Initial: // These are queued in order, once the ledger is rebuilt.
	case change.Deleted || !record.Active():
		t.metrics.Forget(string(record.UID))
		t.queue.AddUrgent(record.Key())
	default:
		t.wake(record.Key(), record.ShuttingDown)
	}
}

func (t *term) onFinished(change informers.Change[*store.Record]) {
	t.collect(change)
	t.warnOfFinalizer(change)
	// Something is left over if the last leader stopped between the final write and the clean-up.
	if key := change.Object.Key(); t.podManager.Has(key) || (change.Initial && t.sources.Results.Has(key)) {
		t.queue.Add(key)
	}
}

// warnOfFinalizer says why a deleted workflow that Argo ran does not go.
func (t *term) warnOfFinalizer(change informers.Change[*store.Record]) {
	const finalizer = "workflows.argoproj.io/artifact-gc"
	if record := change.Object; !change.Deleted && record.DeletionTimestamp != nil && slices.Contains(record.Finalizers, finalizer) {
		t.warn(record, "ArtifactGCFailed", "The finalizer "+finalizer+" keeps this workflow, since its artifacts have not been deleted. "+
			"Delete them yourself, and then remove the finalizer with kubectl edit")
	}
}

// onTemplateEdit wakes the workflows that templateReferencing: Secure ends for it.
func (t *term) onTemplateEdit(template cache.ObjectName) {
	if t.configs.Current().WorkflowRestrictions.TemplateReferencing != "Secure" {
		return
	}
	ref := v1alpha1.WorkflowTemplateRef{Name: template.Name, ClusterScope: template.Namespace == ""}
	for record := range t.workflows.Unfinished.All() {
		if record.Template == ref && (ref.ClusterScope || record.Namespace == template.Namespace) {
			t.queue.AddUrgent(record.Key())
		}
	}
}

func (t *term) onPod(change informers.Change[*corev1.Pod]) {
	t.podManager.Observe(change)
	if !change.Deleted && !change.Initial && (change.Old == nil || change.Old.Status.Phase != change.Object.Status.Phase) {
		t.metrics.PodEntered(change.Object)
	}
}

// onNamespaceDefaults also releases the new workflows that waited for their namespace's defaults to be mended.
func (t *term) onNamespaceDefaults(event informers.Event) {
	_, wasUnknown := t.namespaceDefaults.For(event.Key.Namespace, t.configs.Current())
	t.namespaceDefaults.Observe(event)
	if wasUnknown == nil {
		return
	}
	for record := range t.workflows.Unfinished.All() {
		if record.Phase == "" && (record.Namespace == event.Key.Namespace || event.Key.Namespace == metav1.NamespaceAll) {
			t.queue.Add(record.Key())
		}
	}
}

// onNamespace applies a namespace's own parallelism. A bad value leaves the last one in force.
func (t *term) onNamespace(change informers.Change[*corev1.Namespace]) {
	name := change.Object.Name
	if change.Deleted {
		t.locks.Change(func(ledger *semaphore.Ledger) semaphore.Effects { return ledger.ClearNamespaceParallelism(name) })
		return
	}
	limit, err := semaphore.ParseLimit(change.Object.Labels[v1alpha1.LabelParallelismLimit])
	if err != nil {
		t.options.Log.WithError(err).WithField("namespace", name).Warnf("The label %s is refused", v1alpha1.LabelParallelismLimit)
		return
	}
	t.locks.Change(func(ledger *semaphore.Ledger) semaphore.Effects { return ledger.SetNamespaceParallelism(name, limit) })
}
