package engine_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/podspec"
	"sluice.dev/sluice/controller/internal/podstate"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/artifact"
)

// sources are the objects that workflows refer to. It implements [locks.ConfigMaps].
type sources struct {
	configMaps map[string]map[string]string
	templates  map[string]*v1alpha1.WorkflowSpec
	cache      map[string]pass.CacheSource
	baseline   pass.Baseline
	// down makes every look-up fail for now.
	down bool
}

func newSources() sources {
	return sources{configMaps: map[string]map[string]string{}, templates: map[string]*v1alpha1.WorkflowSpec{}, cache: map[string]pass.CacheSource{}}
}

func (*sources) Follow(informers.Key) func() { return func() {} }

func (s *sources) Followed(key informers.Key) informers.State {
	data, found := s.configMaps[key.Name]
	if !found {
		return informers.State{Presence: informers.Absent}
	}
	metadata := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, ResourceVersion: compact(data)}
	return informers.State{Presence: informers.Present, ConfigMap: &corev1.ConfigMap{ObjectMeta: metadata, Data: data}}
}

func (s *sources) outage() error {
	if s.down {
		return errors.New("the API server is away")
	}
	return nil
}

// lookup implements [reconcile.Lookup]. Its watch of the executors' reports always lags, so each is asked for.
type lookup struct{ *run }

func (lookup) WatchedResult(string) *v1alpha1.WorkflowTaskResult { return nil }
func (lookup) Close() error                                      { return nil }
func (l lookup) Baseline() pass.Baseline                         { return l.baseline }

func (l lookup) Template(name string, _ bool) (pass.TemplateSource, error) {
	return pass.TemplateSource{Spec: l.templates[name], Problem: "no template " + name}, l.outage()
}

func (l lookup) Parameter(configMap, key string) (pass.ParameterSource, error) {
	value, found := l.configMaps[configMap][key]
	return pass.ParameterSource{Found: found, Value: value, Problem: "no " + key + " in " + configMap}, l.outage()
}

// Repository reads a ConfigMap's keys as the names of buckets. Those of the controller's namespace start with "own-".
func (l lookup) Repository(query pass.RepositoryQuery) (source pass.RepositorySource, _ error) {
	name := query.ConfigMap
	if query.InController {
		name = "own-" + name
	}
	key := cmp.Or(query.Key, "default")
	switch bucket := l.configMaps[name][key]; bucket {
	case "":
	case "invalid":
		source.Problem = name + " is invalid"
	default:
		source.Status = &artifact.RepositoryStatus{
			RepositoryRef:      artifact.RepositoryRef{ConfigMap: query.ConfigMap, Key: key},
			ArtifactRepository: &artifact.Repository{GCS: &artifact.GCSRepository{GCSBucket: artifact.GCSBucket{Bucket: bucket}}},
		}
	}
	return source, l.outage()
}

func (l lookup) Cached(cache, key string) (pass.CacheSource, error) {
	return l.cache[cache+"/"+key], l.outage()
}

func (l lookup) Result(id string) (*v1alpha1.WorkflowTaskResult, error) {
	return l.reports[id], l.outage()
}

// reporter implements [reconcile.Reporter].
type reporter struct{ *world }

func (w reporter) Memoize(_ *v1alpha1.Workflow, results []pass.CacheSave) {
	for _, result := range results {
		w.cache[result.Cache+"/"+result.Key] = pass.CacheSource{Found: true, Outputs: result.Outputs, Created: w.now}
	}
}

func (w reporter) Stored(before *v1alpha1.Workflow, plan pass.Plan, _ map[string]podstate.Pod) {
	r := w.find(before.Name)
	r.plan = plan
	for _, change := range plan.Changes {
		if id := change.After.ID; w.unchecked && change.Before == nil || !w.unchecked && change.EnteredPhase() && !slices.Contains(r.order, id) {
			r.order = append(r.order, id)
		}
	}
	for _, sample := range plan.Metrics {
		if sample.RunningSince.IsZero() {
			r.metrics = append(r.metrics, sample)
		}
	}
}

func (w reporter) Warn(workflow *store.Record, reason, message string) {
	r := w.find(workflow.Name)
	r.warnings = append(r.warnings, reason+" "+quoted(message))
}

func (w reporter) HeldUp(workflow *store.Record, cause error) {
	w.Warn(workflow, "WorkflowHeldUp", cause.Error())
}

func (reporter) PodRestarted(*corev1.Pod)   {}
func (reporter) PodThrottled(time.Duration) {}
func (w reporter) Panicked()                { w.t.Error("a pass panicked") }

type noPrerequisites struct{}

func (noPrerequisites) Create(context.Context, *v1alpha1.Workflow, podspec.Prerequisites) error {
	return nil
}

func (noPrerequisites) Remove(_ context.Context, wf *v1alpha1.Workflow) ([]corev1.Volume, error) {
	return wf.Status.PersistentVolumeClaims, nil
}
