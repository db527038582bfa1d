package controller

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/completion"
	"sluice.dev/sluice/controller/internal/cron"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/queue"
	"sluice.dev/sluice/controller/internal/sources"
	"sluice.dev/sluice/controller/internal/store"
)

// handlers turn the events of the watches into requeues. None of them blocks.
type handlers struct {
	environment

	queue  *queue.Queue
	listed chan<- struct{}

	workflows *store.Store
	defaults  *config.NamespaceDefaults
	baselines *sources.Baselines
	pods      *pods.Manager
	locks     *locks.Keeper
	completer *completion.Reconciler
	crons     *cron.Scheduler
}

// connect adds the parts that are built with the handlers. It must precede the first event.
func (h *handlers) connect(workflows *store.Store, defaults *config.NamespaceDefaults, baselines *sources.Baselines,
	podManager *pods.Manager, keeper *locks.Keeper, completer *completion.Reconciler, crons *cron.Scheduler,
) {
	h.workflows, h.defaults, h.baselines = workflows, defaults, baselines
	h.pods, h.locks, h.completer, h.crons = podManager, keeper, completer, crons
}

func (h *handlers) onListed(string) { signal(h.listed) }

func (h *handlers) onUnfinished(change informers.Change[*store.Record]) {
	switch record := change.Object; {
	case change.Initial && record.Active(): // These are queued in order, once the ledger is rebuilt.
	case change.Deleted || !record.Active():
		h.metrics.Forget(string(record.UID))
		h.queue.AddUrgent(record.Key())
	case record.ShuttingDown:
		h.queue.AddUrgent(record.Key())
	default:
		h.queue.Add(record.Key())
	}
}

func (h *handlers) onFinished(change informers.Change[*store.Record]) {
	h.completer.Observe(change)
	h.baselines.Observe(change)
}

func (h *handlers) onCronChild(parent cache.ObjectName) { h.crons.Wake(parent) }

// onTemplateEdit wakes the workflows that templateReferencing: Secure ends for it.
func (h *handlers) onTemplateEdit(template cache.ObjectName) {
	if h.configs.Current().WorkflowRestrictions.TemplateReferencing != "Secure" {
		return
	}
	ref := v1alpha1.WorkflowTemplateRef{Name: template.Name, ClusterScope: template.Namespace == ""}
	for record := range h.workflows.Unfinished.All() {
		if record.Template == ref && (ref.ClusterScope || record.Namespace == template.Namespace) {
			h.queue.AddUrgent(record.Key())
		}
	}
}

func (h *handlers) onPod(change informers.Change[*corev1.Pod]) {
	h.pods.Observe(change)
	if !change.Deleted && !change.Initial && (change.Old == nil || change.Old.Status.Phase != change.Object.Status.Phase) {
		h.metrics.PodEntered(change.Object)
	}
}

// onNamespaceDefaults also releases the new workflows that waited for their namespace's defaults to be mended.
func (h *handlers) onNamespaceDefaults(event informers.Event) {
	_, wasUnknown := h.defaults.For(event.Key.Namespace, h.configs.Current())
	h.defaults.Observe(event)
	if wasUnknown == nil {
		return
	}
	for record := range h.workflows.Unfinished.All() {
		if record.Phase == "" && (record.Namespace == event.Key.Namespace || event.Key.Namespace == metav1.NamespaceAll) {
			h.queue.Add(record.Key())
		}
	}
}

// onNamespace applies a namespace's own parallelism.
func (h *handlers) onNamespace(change informers.Change[*corev1.Namespace]) {
	namespace := change.Object
	if change.Deleted {
		h.locks.ForgetNamespace(namespace.Name)
	} else if err := h.locks.ObserveNamespace(namespace, change.Initial); err != nil {
		h.options.Log.WithError(err).WithField("namespace", namespace.Name).Warnf("The label %s is refused", v1alpha1.LabelParallelismLimit)
		h.events.NamespaceLimitUnreadable(namespace, err)
	}
}

// signal leaves at most one signal pending in a channel with room for one.
func signal(pending chan<- struct{}) {
	select {
	case pending <- struct{}{}:
	default:
	}
}
