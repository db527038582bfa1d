package events

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/semaphore"
)

// Config records what became of an edit. Every replica reports it, and again at each start; it is stored once.
func (r *Recorder) Config(report config.Report) {
	if report.ConfigMap == nil {
		return
	}
	r.Record(Event{
		Object:  ConfigMapReference(report.ConfigMap),
		Warning: report.EventType() == corev1.EventTypeWarning,
		Reason:  string(report.Outcome), Message: report.Message,
		Once: strings.ToLower(string(report.Outcome)) + "." + report.ConfigMap.ResourceVersion,
	})
}

// BackupFailed warns that the last good version of a ConfigMap would not survive a restart.
func (r *Recorder) BackupFailed(configMap *corev1.ConfigMap, message string) {
	r.Record(Event{
		Object: ConfigMapReference(configMap), Warning: true, Reason: "ConfigNotSaved", Message: message,
		Once: "confignotsaved." + configMap.ResourceVersion,
	})
}

// LimitUnreadable warns that a lock's limit cannot be read, and why. The ConfigMap is nil if it does not exist.
func (r *Recorder) LimitUnreadable(lock semaphore.Name, configMap *corev1.ConfigMap, cause string) {
	_, key, _ := lock.Source()
	r.Record(Event{
		Object: limitReference(lock, configMap), Warning: true,
		Reason: "LimitUnreadable", Message: fmt.Sprintf("The limit of %q cannot be read: %s", key, cause),
	})
}

// NamespaceLimitUnreadable warns that a namespace's own parallelism cannot be read. The Event is kept in that namespace.
func (r *Recorder) NamespaceLimitUnreadable(namespace *corev1.Namespace, cause error) {
	r.Record(Event{
		Object:  corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: namespace.Name, Name: namespace.Name, UID: namespace.UID},
		Warning: true, Reason: "LimitUnreadable", Message: fmt.Sprintf("The label %s cannot be read: %v", v1alpha1.LabelParallelismLimit, cause),
	})
}

// LimitChanged records a new limit of a lock in use, on its ConfigMap. That is nil if it has been deleted.
func (r *Recorder) LimitChanged(resize semaphore.Resize, configMap *corev1.ConfigMap) {
	_, key, _ := resize.Lock.Source()
	r.Record(Event{
		Object: limitReference(resize.Lock, configMap), Warning: resize.To == "unusable",
		Reason: "LimitChanged", Message: fmt.Sprintf("The limit of %q went from %s to %s", key, resize.From, resize.To),
	})
}

func limitReference(lock semaphore.Name, configMap *corev1.ConfigMap) corev1.ObjectReference {
	if configMap == nil {
		source, _, _ := lock.Source()
		configMap = &corev1.ConfigMap{}
		configMap.Namespace, configMap.Name = source.Namespace, source.Name
	}
	return ConfigMapReference(configMap)
}
