package controller

import (
	"context"
	"time"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/internal/completion"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/locks"
	"sluice.dev/sluice/controller/internal/pods"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/controller/internal/prerequisites"
	"sluice.dev/sluice/controller/internal/reconcile"
	"sluice.dev/sluice/controller/internal/report"
	"sluice.dev/sluice/controller/internal/store"
)

const (
	flushDelay = 250 * time.Millisecond
	// draftFrom is about where a write of the status costs more than the pods that it stands for. It is less
	// than a full window, or a workflow that has one would be written for each step.
	draftFrom = 100
)

func newReconciler(env environment, w *watches, podManager *pods.Manager, keeper *locks.Keeper, reporter *report.Reporter,
	completer *completion.Reconciler,
) *reconcile.Reconciler {
	entrypoints := podspec.NewResolver(env.kube.CoreV1())
	entrypoints.Keychain = env.options.RegistryKeychain
	return reconcile.New(reconcile.Options{
		Workflows: w.workflows, Pods: podManager, TaskSets: w.taskSets, Locks: keeper, Prerequisites: prerequisites.Manager{Client: env.kube}, Reporter: reporter,
		Lookup:            func(ctx context.Context, record *store.Record) reconcile.Lookup { return w.sources.For(ctx, record) },
		Settings:          func(namespace string) reconcile.Settings { return settingsOf(env, w, namespace) },
		ResolveEntrypoint: entrypoints.Resolve, Complete: completer.Reconcile,
		Now: time.Now, FlushDelay: flushDelay, DraftFrom: draftFrom,
		MaxWorkflowBytes: env.options.MaxWorkflowBytes, ResidentBytes: residentBytes(), Log: env.options.Log,
	})
}

// settingsOf reads the config once, so that all of a pass sees one version of it.
func settingsOf(env environment, w *watches, namespace string) reconcile.Settings {
	current, options := env.configs.Current(), env.options
	defaults, defaultsUnknown := w.defaults.For(namespace, current)
	images := make(map[string]podspec.Image, len(current.Images))
	for name, image := range current.Images {
		images[name] = podspec.Image(image)
	}
	repository, repositoryProblem := defaultRepository(current, options)
	return reconcile.Settings{
		Engine: pass.Settings{
			Defaults:            defaults,
			BlameDefaults:       config.BlameDefaults,
			TemplateReferencing: current.WorkflowRestrictions.TemplateReferencing,
			MaxPodRestarts:      current.MaxPodRestarts(),
			PodNames:            options.PodNames,
			UnlimitedDepth:      options.UnlimitedDepth,
			Repository:          repository,
			RepositoryProblem:   repositoryProblem,
			KeepsLogs:           current.KeepsLogs(),
			NoArtifactGC:        options.NoArtifactGC,
			Agent:               agentSettings(current, options, w.sources.Plugins, namespace),
			Window:              pass.Window{From: 500, Size: 64},
			Offloads:            current.Offloads(),
			TransientErrors:     options.TransientErrors,
		},
		Pod: podspec.Settings{
			InstanceID:              env.scope.instanceID,
			NoFinalizer:             options.NoPodFinalizer,
			PodGCDelay:              current.PodGCDeleteDelayDuration.Duration,
			MainContainer:           current.MainContainer,
			Executor:                current.Executor,
			ExecutorImage:           options.ExecutorImage,
			ExecutorImagePullPolicy: options.ExecutorImagePullPolicy,
			Images:                  images,
			ArtifactDrivers:         artifactDrivers(current),
			Agent:                   podspec.AgentSettings{Workers: options.AgentWorkers, Limits: options.AgentLimits},
			NoRegistries:            options.NoRegistries,
		},
		Collection:      collectionOf(current),
		Archives:        current.Archives,
		InitialDelay:    current.InitialDelay.Duration,
		DefaultsUnknown: defaultsUnknown,
	}
}

func collectionOf(current *config.Config) pods.Collection {
	return pods.Collection{Delay: current.PodGCDeleteDelayDuration.Duration, GraceSeconds: current.PodGCGracePeriodSeconds, Keep: current.KeepsLogs()}
}
