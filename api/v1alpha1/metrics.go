package v1alpha1

import "encoding/json"

// Metrics are defined by a workflow or a template.
type Metrics struct {
	Prometheus []Prometheus `json:"prometheus,omitempty"`
}

// Prometheus is one metric. Exactly one of Gauge, Histogram and Counter is set.
type Prometheus struct {
	Name      string        `json:"name"`
	Labels    []MetricLabel `json:"labels,omitempty"`
	Help      string        `json:"help"`
	When      string        `json:"when,omitempty"`
	Gauge     *Gauge        `json:"gauge,omitempty"`
	Histogram *Histogram    `json:"histogram,omitempty"`
	Counter   *Counter      `json:"counter,omitempty"`
}

// MetricLabel is one label of a metric.
type MetricLabel struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Gauge is a value that goes up and down. A real-time one follows a duration while its owner runs.
type Gauge struct {
	Value     string         `json:"value"`
	Realtime  *bool          `json:"realtime,omitempty"`
	Operation GaugeOperation `json:"operation,omitempty"`
}

// GaugeOperation says how a value changes a gauge. Empty means Set.
type GaugeOperation string

// The gauge operations.
const (
	GaugeSet GaugeOperation = "Set"
	GaugeAdd GaugeOperation = "Add"
	GaugeSub GaugeOperation = "Sub"
)

// Histogram counts values in buckets.
type Histogram struct {
	Value   string        `json:"value"`
	Buckets []json.Number `json:"buckets"`
}

// Counter only goes up.
type Counter struct {
	Value string `json:"value"`
}
