package config

import (
	"strings"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
)

// Outcome is what became of an edit. It serves as the reason of an Event, and as a metric's label.
type Outcome string

// The outcomes of an edit.
const (
	Applied Outcome = "ConfigApplied"
	Refused Outcome = "ConfigRefused"
	Deleted Outcome = "ConfigDeleted"
	// Warned follows Applied if a setting is not honoured as written, or may do harm.
	Warned Outcome = "ConfigWarning"
)

// Report tells of one edit, for Events and metrics. It has been logged already.
type Report struct {
	Outcome Outcome
	// ConfigMap is the edited object, or the last version of a deleted one.
	ConfigMap *corev1.ConfigMap
	// Message quotes no parameter's value.
	Message string
}

// EventType is Normal or Warning.
func (r Report) EventType() string {
	if r.Outcome == Applied {
		return corev1.EventTypeNormal
	}
	return corev1.EventTypeWarning
}

type reporter struct {
	log  *logrus.Entry
	hook func(Report)
}

func newReporter(log *logrus.Entry, hook func(Report)) reporter {
	if log == nil {
		log = logrus.NewEntry(logrus.StandardLogger())
	}
	return reporter{log, hook}
}

func (r reporter) report(outcome Outcome, configMap *corev1.ConfigMap, message string) {
	level := logrus.WarnLevel
	switch outcome {
	case Applied:
		level = logrus.InfoLevel
	case Refused:
		level = logrus.ErrorLevel
	}
	r.log.WithFields(logrus.Fields{
		"namespace": configMap.Namespace, "configmap": configMap.Name, "resourceVersion": configMap.ResourceVersion, "reason": outcome,
	}).Log(level, message)
	if r.hook != nil {
		r.hook(Report{Outcome: outcome, ConfigMap: configMap, Message: message})
	}
}

func (r reporter) warn(configMap *corev1.ConfigMap, warnings []Problem) {
	if len(warnings) == 0 {
		return
	}
	texts := make([]string, len(warnings))
	for i, warning := range warnings {
		texts[i] = warning.String()
	}
	r.report(Warned, configMap, strings.Join(texts, "; "))
}
