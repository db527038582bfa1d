package locks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/semaphore"
	"sluice.dev/sluice/internal/lock"
)

// forgetAfter is how long the last good values of a ConfigMap that is no longer watched are kept. Its deletion
// would go unseen, so nothing else would ever remove them.
const forgetAfter = 30 * 24 * time.Hour

// limitHistory remembers the last good value of each setting (a key or an annotation) of the ConfigMaps of limits,
// so that a mistyped edit changes nothing. It logs each change, and warns of each mistake.
type limitHistory struct {
	log          *logrus.Entry
	onUnreadable func(lock.Name, *corev1.ConfigMap, string)
	// onChanged is called when there is something new to save.
	onChanged func()

	good    map[string]lock.GoodLimits
	watched map[lock.ConfigMap]*watchedLimits
}

// watchedLimits is the latest version of a ConfigMap that is labelled or in use.
type watchedLimits struct {
	configMap *corev1.ConfigMap
	// limits has the last good values in place of invalid ones.
	limits semaphore.Limits
	// invalid gives the cause for each setting that cannot be read. warned is those that users have been told of.
	invalid, warned map[string]string
}

func (w *watchedLimits) labelled() bool {
	return w.configMap.Labels[v1alpha1.LabelConfigMapType] == v1alpha1.ConfigMapTypeSemaphore
}

// observe takes a version of a ConfigMap, and returns the limits in force. Two watches may carry the same
// ConfigMap, so a version that is older than one already seen is ignored.
func (h *limitHistory) observe(configMap *corev1.ConfigMap) semaphore.Limits {
	ref := lock.ConfigMap{Namespace: configMap.Namespace, Name: configMap.Name}
	previous := h.watched[ref]
	if previous != nil {
		order, err := resourceversion.CompareResourceVersion(configMap.ResourceVersion, previous.configMap.ResourceVersion)
		if err == nil && order <= 0 {
			return previous.limits
		}
	}
	before, known := h.good[ref.String()]
	good := lock.GoodLimits{UID: string(configMap.UID), Values: map[string]string{}, Seen: time.Now()}
	current := &watchedLimits{configMap: configMap, invalid: map[string]string{}, warned: map[string]string{}}
	inForce := settingsOf(configMap)
	for name, text := range inForce {
		if err := lock.CheckSetting(name, text); err == nil {
			good.Values[name] = strings.TrimSpace(text)
		} else if last, ok := before.Values[name]; ok && before.UID == good.UID {
			good.Values[name], inForce[name] = last, last
			current.invalid[name] = fmt.Sprintf("%v; the last good value, %s, stays in force", err, last)
		} else {
			current.invalid[name] = fmt.Sprintf("%v; no earlier value is known, so new work waits", err)
		}
	}
	if before.UID == good.UID {
		for name, cause := range newConflicts(before.Values, inForce) {
			current.invalid[name] = cause
			delete(inForce, name)
			delete(good.Values, name)
		}
	}
	annotations := map[string]string{}
	for _, name := range lock.ConfigMapAnnotations() {
		if text, ok := inForce[name]; ok {
			annotations[name] = text
			delete(inForce, name)
		}
	}
	current.limits = semaphore.ReadLimits(inForce, annotations)
	for _, key := range current.limits.UnusedRates() {
		if current.invalid[lock.AnnotationRate] == "" {
			current.invalid[lock.AnnotationRate] = fmt.Sprintf("it gives a rate to key %q, which the ConfigMap does not have", key)
		}
	}
	h.good[ref.String()], h.watched[ref] = good, current

	if known {
		h.logChanges(ref, before.Values, good.Values)
	}
	if before.UID != good.UID || !maps.Equal(before.Values, good.Values) {
		h.onChanged()
	}
	h.reportMistakes(ref, previous, current)
	return current.limits
}

// newConflicts returns, with the cause, the annotations that an edit has added although they do not work with those
// in force.
func newConflicts(before, after map[string]string) map[string]string {
	names, conflicts := lock.Unshareable(after), map[string]string{}
	if wasShared, _ := lock.ParseShared(before[lock.AnnotationShared]); !wasShared && len(names) > 0 {
		conflicts[lock.AnnotationShared] = fmt.Sprintf("it does not work with %s, so the limits stay unshared", names[0])
	} else if len(lock.Unshareable(before)) == 0 {
		for _, name := range names {
			conflicts[name] = fmt.Sprintf("it does not work with %s, and is not applied", lock.AnnotationShared)
		}
	}
	return conflicts
}

func settingsOf(configMap *corev1.ConfigMap) map[string]string {
	settings := make(map[string]string, len(configMap.Data))
	maps.Copy(settings, configMap.Data)
	for _, name := range lock.ConfigMapAnnotations() {
		if text, ok := configMap.Annotations[name]; ok {
			settings[name] = text
		}
	}
	return settings
}

func isAnnotation(setting string) bool { return strings.Contains(setting, "/") }

func (h *limitHistory) logFor(ref lock.ConfigMap, setting string) *logrus.Entry {
	return h.log.WithFields(logrus.Fields{"configMap": ref.String(), "key": setting})
}

func (h *limitHistory) logChanges(ref lock.ConfigMap, before, after map[string]string) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if before[name] != after[name] {
			h.logFor(ref, name).WithFields(logrus.Fields{"from": cmp.Or(before[name], "none"), "to": cmp.Or(after[name], "none")}).Info("A limit changed")
		}
	}
}

// reportMistakes warns of new mistakes, and logs those that were mended. A ConfigMap without the label may hold
// other data too, so one of its keys that has never been a limit is left alone until somebody waits for it.
func (h *limitHistory) reportMistakes(ref lock.ConfigMap, previous, current *watchedLimits) {
	if previous != nil {
		for name, cause := range previous.warned {
			if _, still := current.invalid[name]; still {
				current.warned[name] = cause
			} else {
				h.logFor(ref, name).Info("An unreadable limit was mended")
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(current.invalid)) {
		_, wasLimit := h.good[ref.String()].Values[name]
		if wasLimit || current.labelled() || isAnnotation(name) || current.warned[name] != "" {
			h.warnOnce(ref, name)
		}
	}
}

// warnOnce tells users of an invalid setting, unless they have been told of the same cause.
func (h *limitHistory) warnOnce(ref lock.ConfigMap, setting string) {
	if w := h.watched[ref]; w != nil && w.invalid[setting] != w.warned[setting] {
		w.warned[setting] = w.invalid[setting]
		h.warn(ref, setting, w.configMap, w.invalid[setting])
	}
}

func (h *limitHistory) warn(ref lock.ConfigMap, setting string, configMap *corev1.ConfigMap, cause string) {
	h.logFor(ref, setting).WithField("cause", cause).Warn("A limit cannot be read")
	h.onUnreadable(lock.SemaphoreName(ref.Namespace, ref.Name, setting), configMap, cause)
}

// repeatWarnings keeps each warning visible, since Events expire.
func (h *limitHistory) repeatWarnings() {
	for ref, w := range h.watched {
		for setting, cause := range w.warned {
			h.warn(ref, setting, w.configMap, cause)
		}
	}
}

// unreadable returns the keys that users have been warned of. An annotation counts as a key.
func (h *limitHistory) unreadable() map[lock.Name]bool {
	names := map[lock.Name]bool{}
	for ref, w := range h.watched {
		for setting := range w.warned {
			names[lock.SemaphoreName(ref.Namespace, ref.Name, setting)] = true
		}
	}
	return names
}

// deleted forgets a ConfigMap that is known not to exist. That is a deliberate state, and not a mistake.
func (h *limitHistory) deleted(ref lock.ConfigMap) {
	delete(h.watched, ref)
	if before, known := h.good[ref.String()]; known {
		delete(h.good, ref.String())
		h.logChanges(ref, before.Values, nil)
		h.onChanged()
	}
}

// denied notes that the controller may not read a ConfigMap. That counts as a mistake in a key named "*".
func (h *limitHistory) denied(ref lock.ConfigMap, cause error) {
	const allKeys = "*"
	current := &watchedLimits{
		configMap: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}},
		invalid:   map[string]string{allKeys: cause.Error()}, warned: map[string]string{},
	}
	if previous := h.watched[ref]; previous != nil {
		current.warned[allKeys] = previous.warned[allKeys]
	}
	h.watched[ref] = current
	h.warnOnce(ref, allKeys)
}

// toSave returns the last good values, without those that are too old to keep.
func (h *limitHistory) toSave(now time.Time) map[string]lock.GoodLimits {
	for ref := range h.watched {
		if good, known := h.good[ref.String()]; known {
			good.Seen = now
			h.good[ref.String()] = good
		}
	}
	maps.DeleteFunc(h.good, func(_ string, good lock.GoodLimits) bool { return now.Sub(good.Seen) > forgetAfter })
	return maps.Clone(h.good)
}
