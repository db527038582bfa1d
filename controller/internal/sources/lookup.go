// Package sources answers the engine's questions about what a workflow refers to. Answers come from caches;
// the API server is asked only to confirm an absence.
package sources

import (
	"context"

	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/store"
)

// Sources are the caches that look-ups draw on.
type Sources struct {
	Templates, ClusterTemplates *Templates
	Parameters                  *Parameters
	Repositories                *Repositories
	Plugins                     *Plugins
	Results                     *Results
	Baselines                   *Baselines
	// Cached finds a memoization entry. After an error it wakes the workflow when the answer is known.
	Cached func(workflow cache.ObjectName, name, key string) (pass.CacheSource, error)
}

// Lookup implements [pass.Sources] for one pass, within which it reads no object twice.
type Lookup struct {
	ctx      context.Context
	sources  *Sources
	workflow cache.ObjectName
	record   *store.Record

	confirmed map[informers.Key]informers.State
	results   map[string]*v1alpha1.WorkflowTaskResult
	err       error
}

// For begins the look-ups of one pass.
func (s *Sources) For(ctx context.Context, record *store.Record) *Lookup {
	return &Lookup{ctx: ctx, sources: s, workflow: record.Key(), record: record}
}

// Close ends the waits that this pass did not renew. It returns the error of a read that should be tried again.
func (l *Lookup) Close() error {
	l.sources.Parameters.keepOnly(l.workflow, l.confirmed)
	return l.err
}

// WatchedResult implements [pass.Sources].
func (l *Lookup) WatchedResult(node string) *v1alpha1.WorkflowTaskResult {
	if result, found := l.sources.Results.Get(l.workflow.Namespace, node); found && workflowOf(result) == l.workflow && ownedBy(result, l.record.UID) {
		return result
	}
	return nil
}

// Baseline returns how long the newest successful run of the workflow's template or schedule took.
func (l *Lookup) Baseline() pass.Baseline { return l.sources.Baselines.of(l.ctx, l.record) }

// Template implements [pass.Sources].
func (l *Lookup) Template(name string, cluster bool) (pass.TemplateSource, error) {
	templates, key := l.sources.Templates, cache.NewObjectName(l.workflow.Namespace, name)
	if cluster {
		templates, key.Namespace = l.sources.ClusterTemplates, ""
	}
	source, err := templates.lookUp(l.ctx, key)
	return source, l.note(err)
}

// Parameter implements [pass.Sources].
func (l *Lookup) Parameter(name, key string) (pass.ParameterSource, error) {
	parameters, configMap := l.sources.Parameters, informers.Key{Namespace: l.workflow.Namespace, Name: name}
	if source := parameterIn(parameters.configMaps.Get(informers.KindParameter, configMap), name, key); source.Found {
		return source, nil
	}
	state, err := l.confirm(configMap)
	if err != nil {
		return pass.ParameterSource{}, err
	}
	return parameterIn(state, name, key), nil
}

// confirm returns the true state of a ConfigMap, whose next change wakes the workflow.
func (l *Lookup) confirm(configMap informers.Key) (informers.State, error) {
	if state, known := l.confirmed[configMap]; known {
		return state, nil
	}
	if l.err != nil {
		return informers.State{}, l.err
	}
	state, err := l.sources.Parameters.confirm(l.ctx, l.workflow, configMap)
	if err != nil {
		return state, l.note(err)
	}
	if l.confirmed == nil {
		l.confirmed = map[informers.Key]informers.State{}
	}
	l.confirmed[configMap] = state
	return state, nil
}

// Cached implements [pass.Sources].
func (l *Lookup) Cached(name, key string) (pass.CacheSource, error) {
	return l.sources.Cached(l.workflow, name, key)
}

// Result implements [pass.Sources].
func (l *Lookup) Result(node string) (*v1alpha1.WorkflowTaskResult, error) {
	if result, ok := l.results[node]; ok {
		return result, nil
	}
	result, err := l.sources.Results.read(l.ctx, l.workflow.Namespace, node, l.record.UID)
	if err != nil {
		return nil, l.note(err)
	}
	if l.results == nil {
		l.results = map[string]*v1alpha1.WorkflowTaskResult{}
	}
	l.results[node] = result
	return result, nil
}

func (l *Lookup) note(err error) error {
	if l.err == nil {
		l.err = err
	}
	return err
}
