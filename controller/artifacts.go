package controller

import (
	"cmp"
	"encoding/json"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/internal/artifactgc"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/controller/internal/queue"
	"sluice.dev/sluice/controller/internal/report"
	"sluice.dev/sluice/internal/artifact"
)

func newArtifactCollector(env environment, w *watches, workQueue *queue.Queue, reporter *report.Reporter) *artifactgc.Collector {
	return artifactgc.New(artifactgc.Options{
		Client: env.kube.CoreV1(), Workflows: w.workflows, Results: w.sources.Results,
		Namespaces: env.scope.namespaces, Selector: env.scope.selector(), Monitor: env.monitor,
		Settings:         func(namespace string) podspec.Settings { return settingsOf(env, w, namespace).Pod },
		MaxWorkflowBytes: env.options.MaxWorkflowBytes, Disabled: env.options.NoArtifactGC, Wake: workQueue.Add, Warn: reporter.Warn,
	})
}

// defaultRepository returns the config's repository, or else the options'. It may be nil.
func defaultRepository(current *config.Config, options Options) (repository *artifact.Repository, problem string) {
	text, err := current.Repository()
	if err != nil {
		return nil, err.Error()
	}
	// Both were checked when they were read.
	repository, _ = artifact.Decode[artifact.Repository](text)
	if options.ArtifactRepository == nil || repository.Location().Kind() != "" {
		return repository, ""
	}
	fallback, _ := artifact.Decode[artifact.Repository](options.ArtifactRepository)
	fallback.ArchiveLogs = cmp.Or(repository.Location().ArchiveLogs, fallback.ArchiveLogs)
	return fallback, ""
}

func artifactDrivers(current *config.Config) []artifact.Driver {
	drivers := make([]artifact.Driver, len(current.ArtifactDrivers))
	for i, text := range current.ArtifactDrivers {
		_ = json.Unmarshal(text, &drivers[i]) // It was checked when it was read.
	}
	return drivers
}
