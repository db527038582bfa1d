package sources

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/store"
	"sluice.dev/sluice/internal/artifact"
	"sluice.dev/sluice/internal/validate"
)

// Repositories reads ConfigMaps of artifact repositories, and keeps the last good value of each key.
type Repositories struct {
	standIns[goodRepositories]

	controllerNamespace string
	report              func(config.Report)

	mu     sync.Mutex
	parsed map[informers.Key]*repositories
}

// repositories is one version of a ConfigMap. It is immutable.
type repositories struct {
	goodRepositories

	uid     types.UID
	version string
	// problems says what is wrong with the keys that are invalid.
	problems map[string]string
	// saved means that the next leader is left a copy.
	saved bool
}

// goodRepositories has the last good value of each key, and of the annotation that names the default.
type goodRepositories struct {
	DefaultKey string                          `json:"defaultKey"`
	Good       map[string]*artifact.Repository `json:"repositories"`
}

// NewRepositories returns an empty cache, whose Observe must be subscribed to KindArtifactRepositories.
// It reports each edit that is wrong.
func NewRepositories(controllerNamespace string, report func(config.Report)) *Repositories {
	return &Repositories{controllerNamespace: controllerNamespace, report: report, parsed: map[informers.Key]*repositories{}}
}

// Observe reads each version as it comes, so that there is a good one to fall back on.
func (r *Repositories) Observe(event informers.Event) {
	switch event.Presence {
	case informers.Present:
		r.read(event.Key, event.ConfigMap)
	case informers.Absent:
		r.mu.Lock()
		defer r.mu.Unlock()
		if last := r.parsed[event.Key]; last != nil && last.saved {
			r.backup.Delete(event.Key)
		}
		delete(r.parsed, event.Key)
	}
}

func (r *Repositories) read(key informers.Key, configMap *corev1.ConfigMap) *repositories {
	r.mu.Lock()
	defer r.mu.Unlock()
	last, known := r.parsed[key]
	if !known || last.uid != configMap.UID {
		last = &repositories{saved: known && last.saved}
	} else if !store.Newer(configMap.ResourceVersion, last.version) {
		return last
	}
	next, refused, warnings := last.next(configMap)
	// One of another name is watched only while it is waited for, so nobody would delete its copy.
	switch next.saved = len(refused) > 0 && key.Name == artifact.RepositoriesConfigMap; {
	case next.saved && known:
		r.save(configMap, next.goodRepositories)
	case next.saved:
		if restored, found := r.restore(configMap); found {
			next.goodRepositories = restored
		}
	case last.saved:
		r.backup.Delete(key)
	}
	if len(refused) > 0 {
		r.report(config.Report{Outcome: config.Refused, ConfigMap: configMap, Message: "Artifact repository refused; its last good value stays, if it has one: " + refused.Error()})
	}
	if len(warnings) > 0 {
		r.report(config.Report{Outcome: config.Warned, ConfigMap: configMap, Message: warnings.Error()})
	}
	r.parsed[key] = next
	return next
}

func (last *repositories) next(configMap *corev1.ConfigMap) (next *repositories, refused, warnings validate.Problems) {
	next = &repositories{
		goodRepositories: goodRepositories{configMap.Annotations[artifact.DefaultRepositoryAnnotation], map[string]*artifact.Repository{}},
		uid:              configMap.UID, version: configMap.ResourceVersion, problems: map[string]string{},
	}
	for _, key := range slices.Sorted(maps.Keys(configMap.Data)) {
		repository, doubts, err := validate.Repository("data."+key, []byte(configMap.Data[key]))
		if warnings = append(warnings, doubts...); err != nil {
			refused = append(refused, validate.Problem{Cause: err.Error()})
			next.problems[key] = fmt.Sprintf("ConfigMap %s/%s is invalid: %v", configMap.Namespace, configMap.Name, err)
		}
		next.Good[key] = cmp.Or(repository, last.Good[key])
	}
	if _, exists := configMap.Data[next.DefaultKey]; !exists && next.DefaultKey != "" {
		refused = append(refused, validate.Problem{
			Field: "metadata.annotations[" + artifact.DefaultRepositoryAnnotation + "]", Cause: fmt.Sprintf("there is no key %q", next.DefaultKey),
		})
		if next.Good[last.DefaultKey] != nil {
			next.DefaultKey = last.DefaultKey
		}
	}
	return next, refused, warnings
}

// Repository implements [pass.Sources].
func (l *Lookup) Repository(query pass.RepositoryQuery) (pass.RepositorySource, error) {
	r, key := l.sources.Repositories, informers.Key{Namespace: l.workflow.Namespace, Name: query.ConfigMap}
	if query.InController {
		key.Namespace = r.controllerNamespace
	}
	var source pass.RepositorySource
	var state informers.State
	if key.Name == artifact.RepositoriesConfigMap {
		state = l.sources.Parameters.configMaps.Get(informers.KindArtifactRepositories, key)
		source = r.answer(key, query.Key, state)
	}
	if source.Status != nil || !query.Await {
		return source, nil
	}
	state, err := l.confirm(key)
	return r.answer(key, query.Key, state), err
}

func (r *Repositories) answer(configMap informers.Key, key string, state informers.State) pass.RepositorySource {
	switch state.Presence {
	case informers.Absent:
		return pass.RepositorySource{}
	case informers.Unknown, informers.Unreadable:
		return pass.RepositorySource{Problem: fmt.Sprintf("ConfigMap %s cannot be read", configMap)}
	}
	parsed := r.read(configMap, state.ConfigMap)
	if key = cmp.Or(key, parsed.DefaultKey); parsed.Good[key] == nil {
		return pass.RepositorySource{Problem: parsed.problems[key]}
	}
	return pass.RepositorySource{Status: &artifact.RepositoryStatus{
		RepositoryRef: artifact.RepositoryRef{ConfigMap: configMap.Name, Key: key},
		Namespace:     configMap.Namespace, ArtifactRepository: parsed.Good[key],
	}}
}
