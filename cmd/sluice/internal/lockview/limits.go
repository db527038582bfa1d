package lockview

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/lock"
)

// limitReader gives the limits in force, and reads each ConfigMap once.
type limitReader struct {
	observation Observation
	labelled    map[lock.ConfigMap]*corev1.ConfigMap
	read        map[lock.ConfigMap]*limitSource
	shared      sharedReader
}

// limitSource is one ConfigMap of limits.
type limitSource struct {
	limits semaphore.Limits
	// mistakes says, by key or annotation, which invalid value a last good one stands in for.
	mistakes map[string]string
	closed   lock.ClosedLimits
	shared   bool
	// hidden means that the controller may know limits that the user cannot see.
	hidden bool
}

func newLimitReader(o Observation) *limitReader {
	r := &limitReader{observation: o, labelled: map[lock.ConfigMap]*corev1.ConfigMap{}, read: map[lock.ConfigMap]*limitSource{}}
	r.shared = newSharedReader(o.Database)
	for _, configMap := range o.Limits {
		r.labelled[lock.ConfigMap{Namespace: configMap.Namespace, Name: configMap.Name}] = configMap
	}
	return r
}

func (r *limitReader) source(ref lock.ConfigMap) *limitSource {
	if source := r.read[ref]; source != nil {
		return source
	}
	configMap, source := r.labelled[ref], &limitSource{limits: semaphore.MissingLimits()}
	if configMap == nil {
		var err error
		if configMap, err = r.observation.ConfigMap(ref); err != nil {
			source = &limitSource{limits: semaphore.UnreadableLimits(err), hidden: true}
		}
	}
	if configMap != nil {
		source = r.inForce(ref, configMap)
	}
	r.read[ref] = source
	return source
}

// inForce puts the last good values that a controller has saved in place of mistyped ones.
func (r *limitReader) inForce(ref lock.ConfigMap, configMap *corev1.ConfigMap) *limitSource {
	var good map[string]string
	seesSaved := false
	for _, in := range r.observation.Installations {
		if seesSaved = seesSaved || in.saved != nil; in.saved != nil && in.saved.Limits[ref.String()].UID == string(configMap.UID) {
			good = in.saved.Limits[ref.String()].Values
		}
	}
	source := &limitSource{mistakes: map[string]string{}}
	source.closed, _ = lock.ParseClosedLimits(configMap.Annotations[lock.AnnotationClosed]) // If damaged, it tells nothing.
	mend := func(settings map[string]string, name string) {
		err := lock.CheckSetting(name, settings[name])
		if last, known := good[name]; err != nil && known {
			settings[name] = last
			source.mistakes[name] = fmt.Sprintf("ConfigMap %s has an invalid %s: %v; the last good value, %s, stays in force", ref, name, err, last)
		} else if err != nil && !seesSaved {
			source.hidden = true
		}
	}
	values, annotations := maps.Clone(configMap.Data), maps.Clone(configMap.Annotations)
	for key := range values {
		mend(values, key)
	}
	for _, name := range lock.ConfigMapAnnotations() {
		if _, set := annotations[name]; set {
			mend(annotations, name)
		}
	}
	source.shared, _ = lock.ParseShared(annotations[lock.AnnotationShared]) // An absent or invalid one is false.
	source.limits = semaphore.ReadLimits(values, annotations)
	return source
}

// hides reports whether the controller may have a limit for a lock that has none here.
func (r *limitReader) hides(name lock.Name, in *Installation) bool {
	if name.InDatabase() {
		_, err := r.shared.limit(in, name)
		return err != nil
	}
	ref, _, isSemaphore := name.Source()
	return isSemaphore && r.source(ref).hidden
}

// describe returns a lock without its users.
func (r *limitReader) describe(view semaphore.Lock, in *Installation) *Lock {
	l := &Lock{Name: view.Lock, FairShare: view.FairShare.String(), Rate: view.Rate.String(), Holders: []Holder{}, Waiters: []Waiter{}}
	if view.HasLimit {
		l.Limit = new(view.Limit)
	}
	ref, key, isSemaphore := view.Lock.Source()
	if !isSemaphore {
		if l.Shared = l.Name.InDatabase(); !l.Name.IsMutex() {
			r.setDatabaseLimit(l, in)
		}
		return l
	}
	source := r.source(ref)
	l.Shared = source.shared
	for _, setting := range append(lock.ConfigMapAnnotations(), key) {
		if mistake := source.mistakes[setting]; mistake != "" {
			l.Problem = mistake
		}
	}
	if !view.HasLimit {
		l.Problem = fmt.Sprintf("ConfigMap %s %s", ref, view.Problem)
	}
	if l.Closed() {
		l.ReopensTo = source.closed[key]
	}
	return l
}

func (r *limitReader) setDatabaseLimit(l *Lock, in *Installation) {
	limit, err := r.shared.limit(in, l.Name)
	if l.Limit = nil; limit.Listed {
		l.Limit = &limit.Slots
	} else if err == nil {
		l.Problem = "The database has no limit for it"
	}
	if l.Closed() && limit.Earlier > 0 {
		l.ReopensTo = &limit.Earlier
	}
}

// unused describes a lock that no ledger knows.
func (r *limitReader) unused(name lock.Name, in *Installation) *Lock {
	if ref, _, isSemaphore := name.Source(); isSemaphore {
		return r.describe(r.source(ref).limits.Idle(name), in)
	}
	return r.describe(semaphore.Lock{Usage: semaphore.Usage{Lock: name, Limit: 1, HasLimit: true}}, in)
}

// idle returns the locks to show beside those that the cluster's workflows use, and why the database's are missing.
func (r *limitReader) idle(inUse []*Lock) (idle []*Lock, err error) {
	listed := make(map[lock.Name]bool, len(inUse))
	for _, l := range inUse {
		listed[l.Name] = true
	}
	add := func(name lock.Name) {
		if !listed[name] {
			listed[name], idle = true, append(idle, r.unused(name, nil))
		}
	}
	for _, name := range r.observation.Named {
		add(name)
	}
	if r.observation.OnlyUsed {
		return idle, nil
	}
	for ref, configMap := range r.labelled {
		for key := range configMap.Data {
			add(lock.SemaphoreName(ref.Namespace, ref.Name, key))
		}
	}
	if r.shared.database == nil {
		return idle, nil
	}
	others, err := r.shared.others(inUse)
	for _, name := range others {
		// A ConfigMap that only other clusters share is no lock of this one.
		if ref, _, inConfigMap := name.Source(); !inConfigMap || r.source(ref).shared {
			add(name)
		}
	}
	return idle, err
}
