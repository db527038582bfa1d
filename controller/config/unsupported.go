package config

import (
	"encoding/json"
	"maps"
	"slices"

	"sluice.dev/sluice/api/v1alpha1"
)

// unsupported holds the keys of Argo's controller that Sluice lacks.
type unsupported struct {
	KubeConfig      v1alpha1.Opaque `json:"kubeConfig"`
	TelemetryConfig v1alpha1.Opaque `json:"telemetryConfig"`
	InitlessPod     struct {
		Enabled bool `json:"enabled"`
	} `json:"initlessPod"`
	PodSpecLogStrategy struct {
		FailedPod bool `json:"failedPod"`
		AllPods   bool `json:"allPods"`
	} `json:"podSpecLogStrategy"`
}

// warnUnsupported names each setting that is not honoured, and what happens instead.
func (c *Config) warnUnsupported(r *findings) {
	for _, setting := range []struct {
		set           bool
		field, effect string
	}{
		{c.KubeConfig != nil, "kubeConfig", "the executor uses the pod's service account"},
		{c.TelemetryConfig != nil, "telemetryConfig", "all metrics are served as metricsConfig says"},
		{c.InitlessPod.Enabled, "initlessPod", "a step that reports outputs gets an init container, and no other does"},
		{c.PodSpecLogStrategy.FailedPod || c.PodSpecLogStrategy.AllPods, "podSpecLogStrategy", "pod specs hold parameters' values, and are never logged"},
		{c.Metrics.Temporality == "Delta", "metricsConfig.temporality", "Prometheus metrics are cumulative"},
		{c.Metrics.DisableLegacy, "metricsConfig.disableLegacy", "there are no legacy metrics"},
	} {
		if setting.set {
			r.lacks(setting.field, setting.effect)
		}
	}
	for _, field := range otherFields(c.Executor, "name", "image", "imagePullPolicy", "resources", "securityContext", "env") {
		r.lacks("executor."+field, "the executor is copied in by an init container, and has no container of its own")
	}
}

// otherFields returns the JSON names of the fields that a struct sets, apart from the known ones.
func otherFields(object any, known ...string) []string {
	var fields map[string]json.RawMessage
	if data, err := json.Marshal(object); err != nil || json.Unmarshal(data, &fields) != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(name string) bool { return slices.Contains(known, name) })
}
