package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/sources"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/controller/internal/tasksets"
)

// limitLinger keeps an unlabelled limit's watch open between users that come one after another.
const limitLinger = 30 * time.Second

// watches are a leader's informers, and the caches that they fill.
type watches struct {
	router     *informers.Router
	configMaps *informers.ConfigMaps
	defaults   *config.NamespaceDefaults
	workflows  *store.Store
	pods       *informers.Informer[*corev1.Pod]
	taskSets   *tasksets.Manager
	sources    sources.Sources

	// needed are those that the ledger and the first pass rely on.
	needed []runnableWatch
}

type runnableWatch interface {
	Run(context.Context)
	WaitSettled(context.Context) error
}

func newWatches(env environment, h *handlers, offload store.Offload) *watches {
	namespaces, selector, core, argo := env.scope.namespaces, env.scope.selector(), env.kube.CoreV1(), env.argo.RESTClient()
	w := &watches{router: informers.NewRouter(env.monitor), defaults: config.NewNamespaceDefaults(env.options.Log, env.events.Config)}
	w.configMaps = informers.NewConfigMaps(informers.ConfigMapOptions{
		Client: core, Router: w.router, Namespaces: namespaces, Linger: limitLinger, ArtifactRepositories: true, PluginNamespaces: pluginNamespaces(env),
	})
	w.workflows = store.New(store.Options{
		Client: argo, Namespaces: namespaces, Selector: selector, Monitor: env.monitor, Offload: offload,
		OnUnfinished: h.onUnfinished, OnFinished: h.onFinished, OnCronChild: h.onCronChild, OnSynced: h.onListed,
	})
	w.pods = informers.New(informers.Options[*corev1.Pod]{
		Resource: "pods", API: informers.Typed[*corev1.PodList](core.Pods), Namespaces: namespaces,
		LabelSelector: v1alpha1.LabelWorkflow + "," + v1alpha1.LabelCompleted + "=false," + selector,
		Transform:     pods.Trim, OnChange: h.onPod, OnSynced: h.onListed, Monitor: env.monitor,
	})
	w.taskSets = tasksets.New(tasksets.Options{
		Client: env.argo, Namespaces: namespaces, Selector: selector, InstanceID: env.scope.instanceID, Monitor: env.monitor, Wake: h.queue.AddUrgent,
	})
	w.sources = sources.Sources{
		Templates: sources.NewTemplates(argo, v1alpha1.KindWorkflowTemplate,
			v1alpha1.ResourceWorkflowTemplates, namespaces, false, env.monitor, h.onTemplateEdit),
		ClusterTemplates: sources.NewTemplates(argo, v1alpha1.KindClusterWorkflowTemplate,
			v1alpha1.ResourceClusterWorkflowTemplates, nil, true, env.monitor, h.onTemplateEdit),
		Parameters:   sources.NewParameters(w.configMaps, core, h.queue.Add),
		Repositories: sources.NewRepositories(env.options.Namespace, env.events.Config),
		Plugins:      sources.NewPlugins(env.options.Namespace, env.events.Config, h.onPlugin),
		Results:      sources.NewResults(env.argo, namespaces, selector, env.monitor, h.queue.Add),
		Baselines:    sources.NewBaselines(env.argo, !env.options.NoEstimates),
	}
	w.needed = []runnableWatch{w.configMaps, w.workflows.Unfinished, w.pods, w.sources.Templates, w.sources.ClusterTemplates, w.sources.Results, w.taskSets}
	if env.scope.clusterWide {
		w.needed = append(w.needed, informers.New(informers.Options[*corev1.Namespace]{
			Resource: "namespaces", LabelSelector: v1alpha1.LabelParallelismLimit, Optional: true,
			API:      informers.Typed[*corev1.NamespaceList](func(string) typedcorev1.NamespaceInterface { return core.Namespaces() }),
			OnChange: h.onNamespace, Monitor: env.monitor,
		}))
	}
	return w
}

// start returns when all that is needed has been listed, or is known to be forbidden.
func (w *watches) start(ctx context.Context, goroutines *sync.WaitGroup) error {
	for _, watch := range w.needed {
		goroutines.Go(func() { watch.Run(ctx) })
	}
	var err error
	for _, watch := range w.needed {
		err = errors.Join(err, watch.WaitSettled(ctx))
	}
	w.defaults.Started()
	return err
}
