// Package sources answers the engine's questions about what a workflow refers to. Answers come from caches;
// the API server is asked only to confirm an absence.
package sources

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/engine"
)

// Sources are the caches that look-ups draw on.
type Sources struct {
	Templates, ClusterTemplates *Templates
	Parameters                  *Parameters
	Results                     *Results
	// Cached finds a memoization entry. After an error it wakes the workflow when the answer is known.
	Cached func(workflow cache.ObjectName, name, key string) (engine.CacheSource, error)
}

// Lookup implements [engine.Sources] for one pass, within which it reads no object twice.
type Lookup struct {
	ctx      context.Context
	sources  *Sources
	workflow cache.ObjectName
	uid      types.UID

	confirmed map[informers.Key]informers.State
	results   map[string]*v1alpha1.WorkflowTaskResult
	err       error
}

// For begins the look-ups of one pass.
func (s *Sources) For(ctx context.Context, workflow cache.ObjectName, uid types.UID) *Lookup {
	return &Lookup{ctx: ctx, sources: s, workflow: workflow, uid: uid}
}

// Close ends the waits that this pass did not renew. It returns the error of a read that should be tried again.
func (l *Lookup) Close() error {
	l.sources.Parameters.keepOnly(l.workflow, l.confirmed)
	return l.err
}

// Template implements [engine.Sources].
func (l *Lookup) Template(name string, cluster bool) (engine.TemplateSource, error) {
	templates, key := l.sources.Templates, cache.NewObjectName(l.workflow.Namespace, name)
	if cluster {
		templates, key.Namespace = l.sources.ClusterTemplates, ""
	}
	source, err := templates.lookUp(l.ctx, key)
	return source, l.note(err)
}

// Parameter implements [engine.Sources].
func (l *Lookup) Parameter(name, key string) (engine.ParameterSource, error) {
	parameters, configMap := l.sources.Parameters, informers.Key{Namespace: l.workflow.Namespace, Name: name}
	if source := parameterIn(parameters.configMaps.Get(informers.KindParameter, configMap), name, key); source.Found {
		return source, nil
	}
	state, ok := l.confirmed[configMap]
	if !ok {
		if l.err != nil {
			return engine.ParameterSource{}, l.err
		}
		var err error
		if state, err = parameters.confirm(l.ctx, l.workflow, configMap); err != nil {
			return engine.ParameterSource{}, l.note(err)
		}
		if l.confirmed == nil {
			l.confirmed = map[informers.Key]informers.State{}
		}
		l.confirmed[configMap] = state
	}
	return parameterIn(state, name, key), nil
}

// Cached implements [engine.Sources].
func (l *Lookup) Cached(name, key string) (engine.CacheSource, error) {
	return l.sources.Cached(l.workflow, name, key)
}

// Result implements [engine.Sources].
func (l *Lookup) Result(node string) (*v1alpha1.WorkflowTaskResult, error) {
	if result, ok := l.results[node]; ok {
		return result, nil
	}
	result, err := l.sources.Results.read(l.ctx, l.workflow.Namespace, node, l.uid)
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
