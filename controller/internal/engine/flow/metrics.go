package flow

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/internal/engine/nodes"
	"sluice.dev/sluice/controller/internal/engine/pass"
	"sluice.dev/sluice/controller/internal/engine/scope"
	"sluice.dev/sluice/internal/template"
)

// emitMetrics samples all the metrics of an owner that has just finished, or the real-time ones of one that runs.
// The latter are listed on every pass, so that a new leader learns of them.
func emitMetrics(w *walk, metrics *v1alpha1.Metrics, s scope.Scope, owner *v1alpha1.NodeStatus) {
	w.Stir()
	s = s.Strict().With(metricVariables(w, owner))
	for _, metric := range metrics.Prometheus {
		if realtime := metric.Gauge != nil && ptr.Deref(metric.Gauge.Realtime, false); !realtime && !owner.Phase.Finished() {
			continue
		}
		if err := sample(w, metric, s, owner); err != nil {
			w.SetCondition(v1alpha1.ConditionMetricsError, true, fmt.Sprintf("metric %q: %v", metric.Name, err))
		}
	}
}

func sample(w *walk, metric v1alpha1.Prometheus, s scope.Scope, owner *v1alpha1.NodeStatus) error {
	if due, _, err := s.When(metric.When); err != nil || !due {
		return err
	}
	resolved, err := scope.Apply(s, metric)
	if err != nil {
		return err
	}
	sample := pass.MetricSample{Metric: resolved}
	if !owner.Phase.Finished() {
		sample.RunningSince, err = clockOf(w, metric.Gauge.Value, owner)
	} else if sample.Value, err = strconv.ParseFloat(strings.TrimSpace(metricValue(resolved)), 64); err != nil {
		err = errors.New("its value is not a number")
	}
	if err == nil {
		w.Plan.Metrics = append(w.Plan.Metrics, sample)
	}
	return err
}

// clockOf returns when the duration began that a real-time gauge follows.
func clockOf(w *walk, value string, owner *v1alpha1.NodeStatus) (time.Time, error) {
	switch name, _ := scope.WholeTag(value); name {
	case "duration":
		return owner.StartedAt.Time, nil
	case "workflow.duration":
		return w.Next.Status.StartedAt.Time, nil
	}
	return time.Time{}, errors.New("a real-time gauge's value must be {{duration}} or {{workflow.duration}}")
}

func metricValue(metric v1alpha1.Prometheus) string {
	switch {
	case metric.Gauge != nil:
		return metric.Gauge.Value
	case metric.Counter != nil:
		return metric.Counter.Value
	case metric.Histogram != nil:
		return metric.Histogram.Value
	}
	return ""
}

func metricVariables(w *walk, owner *v1alpha1.NodeStatus) template.Map {
	variables := template.Map{
		"status":   string(owner.Phase),
		"duration": scope.Seconds(owner.StartedAt, owner.FinishedAt, w.Now),
		"retries":  strconv.Itoa(max(len(w.Nodes.Attempts(owner))-1, 0)),
	}
	for name, seconds := range nodes.AddUsage(v1alpha1.ResourcesDuration{corev1.ResourceCPU: 0, corev1.ResourceMemory: 0}, owner.ResourcesDuration) {
		variables["resourcesDuration."+string(name)] = strconv.FormatInt(seconds, 10)
	}
	if outputs := owner.Outputs; outputs != nil {
		if outputs.Result != nil {
			variables["outputs.result"] = *outputs.Result
		}
		if outputs.ExitCode != nil {
			variables["exitCode"] = *outputs.ExitCode
		}
		for _, output := range outputs.Parameters {
			variables["outputs.parameters."+output.Name] = output.Value.String()
		}
	}
	return variables
}
