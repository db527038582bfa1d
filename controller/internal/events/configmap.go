package events

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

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

// LimitChanged records a new limit of a lock in use, on its ConfigMap. That is nil if it has been deleted.
func (r *Recorder) LimitChanged(resize semaphore.Resize, configMap *corev1.ConfigMap) {
	source, key, _ := resize.Lock.Source()
	if configMap == nil {
		configMap = &corev1.ConfigMap{}
		configMap.Namespace, configMap.Name = source.Namespace, source.Name
	}
	r.Record(Event{
		Object: ConfigMapReference(configMap), Warning: resize.To == "unusable",
		Reason: "LimitChanged", Message: fmt.Sprintf("The limit of %q went from %s to %s", key, resize.From, resize.To),
	})
}
